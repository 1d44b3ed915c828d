//! A reply that is lost or late says nothing about whether the request took effect.

use leasehold::{ErrorKind, Owner};
use leasehold_testkit::{Direction, Scope, soon};

use crate::support::{BRIEF, LONG, Primitive, Rig, assert_fails, start};

#[tokio::test]
async fn an_acquire_that_is_sent_twice_makes_one_hold() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    for primitive in Primitive::ALL {
        let dropped = rig.proxy.drop_reply_to("job");
        let request = primitive.request(&client, "job").lease(LONG);
        let guard = soon("the resend succeeds", request).await.unwrap();
        assert!(dropped.is_sprung());
        let holds = Vec::from_iter(rig.holds("job").into_values());
        assert_eq!(holds.len(), 1);
        assert!(holds[0].starts_with(&format!("token={}", guard.token_for("job").unwrap())));
        guard.release().await.unwrap();
        rig.until_holds("job", 0).await;
    }
}

#[tokio::test]
async fn an_attempt_that_is_sent_twice_is_not_kept_out_by_itself() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let dropped = rig.proxy.drop_reply_to("job");
    assert!(client.mutex("job").try_lock().await.unwrap().is_some());
    assert!(dropped.is_sprung());
}

#[tokio::test]
async fn a_wait_that_is_sent_twice_takes_one_place() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.proxied_client().await);
    let holder = a.mutex("job").lock().await.unwrap();
    let dropped = rig.proxy.drop_reply_to("job");
    let waiter = start(b.mutex("job").lock().lease(LONG));
    dropped.wait();
    assert!(b.mutex("job").try_lock().await.unwrap().is_none());
    rig.until_queued(1).await;
    holder.release().await.unwrap();
    waiter.outcome().await.unwrap().release().await.unwrap();
    rig.until_holds("job", 0).await;
}

#[tokio::test]
async fn a_release_that_is_sent_twice_succeeds_and_spares_the_successor() {
    let rig = Rig::start();
    let (a, b) = (rig.proxied_client().await, rig.client().await);
    for primitive in Primitive::ALL {
        let holder = primitive.request(&a, "job").await.unwrap();
        let waiter = start(primitive.rival().request(&b, "job"));
        rig.until_queued(1).await;
        let dropped = rig.proxy.drop_reply_to("job");
        holder.release().await.unwrap();
        assert!(dropped.is_sprung());
        waiter.outcome().await.unwrap().release().await.unwrap();
    }
}

#[tokio::test]
async fn a_release_that_is_sent_twice_returns_its_permits_once() {
    let rig = Rig::start();
    let pool = rig.proxied_client().await.semaphore("pool", 3);
    let (_kept, returned) = (pool.acquire(2).await.unwrap(), pool.acquire(1).await);
    let dropped = rig.proxy.drop_reply_to("pool");
    returned.unwrap().release().await.unwrap();
    assert!(dropped.is_sprung());
    assert!(pool.try_acquire(2).await.unwrap().is_none());
    assert!(pool.try_acquire(1).await.unwrap().is_some());
}

#[tokio::test]
async fn a_broken_connection_does_not_change_the_depth_of_a_hold() {
    let rig = Rig::start();
    let (job, owner) = (rig.proxied_client().await.mutex("job"), Owner::new());
    let outer = job.lock().owner(&owner).await.unwrap();
    let inner = job.lock().owner(&owner).await.unwrap();
    rig.proxy.cut();
    inner.release().await.unwrap();
    outer.confirm().await.unwrap();
    outer.release().await.unwrap();
    assert!(rig.holds("job").is_empty());
}

#[tokio::test]
async fn a_grant_that_expired_on_its_way_is_never_handed_out() {
    let rig = Rig::start();
    let (a, b) = (rig.proxied_client().await, rig.client().await);
    let reply = rig.proxy.hold_reply_to("job");
    let slow = start(a.mutex("job").lock().lease(BRIEF).timeout(LONG));
    reply.wait();
    let successor = soon("the grant expires", b.mutex("job").lock()).await;
    let successor = successor.unwrap();

    reply.deliver();
    rig.until_queued(1).await;
    assert!(slow.is_pending().await);
    let token = successor.token();
    successor.release().await.unwrap();
    assert!(slow.outcome().await.unwrap().token() > token);
}

#[tokio::test]
async fn validity_counts_from_before_the_request_was_sent() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    rig.proxy.delay(Direction::Replies, BRIEF);
    let guard = client.mutex("job").lock().fixed_lease(LONG).await.unwrap();
    let on_server = rig.ttl("job");
    assert!(guard.remaining() < on_server.min(LONG - BRIEF));
}

#[tokio::test]
async fn a_confirmation_without_an_answer_is_no_success() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().lease(BRIEF).await.unwrap();
    rig.proxy.black_hole(Scope::All);
    assert_fails(soon("it gives up", guard.confirm()).await, ErrorKind::Lost);
}

#[tokio::test]
async fn hold_at_least_binds_a_request_that_was_sent_twice_and_not_one_that_was_cancelled() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let lock = |name| client.mutex(name).lock().hold_at_least(LONG);
    let _dropped = [(); 2].map(|()| rig.proxy.drop_reply_to("resent"));
    lock("resent").await.unwrap().release().await.unwrap();
    assert!(rig.ttl("resent") > LONG / 2);

    let reply = rig.proxy.hold_reply_to("cancelled");
    let request = start(lock("cancelled"));
    reply.wait();
    request.cancel().await;
    reply.deliver();
    rig.until_holds("cancelled", 0).await;
}

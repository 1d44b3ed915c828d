//! A future may be dropped at any point. The leases here are long, so only an undo cleans up.

use std::time::Duration;

use futures_util::future::join_all;
use leasehold::{ErrorKind, Owner};
use leasehold_testkit::{Direction, eventually, soon};
use tokio::time::{sleep, timeout};

use crate::support::{LONG, Primitive, RENEWED, Rig, assert_fails, ms, start};

#[tokio::test]
async fn a_request_that_is_never_awaited_sends_nothing() {
    let rig = Rig::start();
    let client = rig.client().await;
    let monitor = rig.monitor();
    for primitive in Primitive::ALL {
        drop(primitive.request(&client, "job"));
    }
    client.close().await;
    assert_eq!(monitor.commands_naming("job"), [""; 0]);
}

#[tokio::test]
async fn a_request_cancelled_on_its_way_is_undone() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    for primitive in Primitive::ALL {
        let held = rig.proxy.hold_request("job");
        let request = start(primitive.request(&client, "job").lease(LONG));
        held.wait();
        request.cancel().await;
        held.deliver();
        let next = primitive.rival().request(&client, "job");
        let next = soon("the name is free", next).await.unwrap();
        next.release().await.unwrap();
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn a_request_cancelled_while_its_grant_is_on_its_way_is_undone() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    for primitive in Primitive::ALL {
        let reply = rig.proxy.hold_reply_to("job");
        let request = start(primitive.request(&client, "job").lease(LONG));
        reply.wait();
        assert_eq!(rig.holds("job").len(), 1);
        request.cancel().await;
        reply.deliver();
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn an_undo_outlasts_an_outage_for_as_long_as_its_hold_would() {
    let rig = Rig::start();
    let (direct, proxied) = (rig.client().await, rig.proxied_client().await);
    let reply = rig.proxy.hold_reply_to("job");
    let request = start(proxied.mutex("job").lock().lease(ms(1000)).hold_at_least(LONG));
    reply.wait();
    rig.proxy.refuse();
    request.cancel().await;

    // Longer than the undo of a plain hold is tried.
    let outage = direct.mutex("outage").lock().fixed_lease(ms(6000)).await.unwrap();
    outage.lost().await;
    assert_eq!(rig.holds("job").len(), 1);
    rig.proxy.heal();
    eventually("the hold is undone", || rig.holds("job").is_empty());
}

#[tokio::test]
async fn a_waiter_cancelled_during_the_handover_passes_the_lock_on() {
    let rig = Rig::start();
    let (direct, proxied) = (rig.client().await, rig.proxied_client().await);
    for primitive in Primitive::ALL {
        let rival = || primitive.rival().request(&direct, "job");
        let holder = rival().await.unwrap();
        let cancelled = start(primitive.request(&proxied, "job").lease(LONG));
        rig.until_queued(1).await;
        let next = start(rival());
        rig.until_queued(2).await;

        rig.proxy.hold(Direction::Replies);
        holder.release().await.unwrap();
        cancelled.cancel().await;
        rig.proxy.heal();
        next.outcome().await.unwrap().release().await.unwrap();
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn a_grant_that_nobody_collects_is_released() {
    let rig = Rig::start();
    let client = rig.client().await;
    let mut request = Box::pin(client.mutex("job").lock().lease(LONG).into_future());
    let _ = timeout(Duration::ZERO, &mut request).await;
    drop(client.mutex("later").lock().await.unwrap());
    drop(request);
    rig.until_clean().await;
}

#[tokio::test]
async fn a_request_that_times_out_and_then_arrives_is_undone() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let held = rig.proxy.hold_request("job");
    let outcome = client.mutex("job").lock().lease(LONG).timeout(ms(300));
    assert_fails(outcome.await, ErrorKind::Unreachable);
    held.deliver();
    let next = client.mutex("job").lock();
    drop(soon("the name is free", next).await.unwrap());
    rig.until_clean().await;
}

#[tokio::test]
async fn a_request_that_arrives_after_its_own_undo_takes_nothing() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let held = rig.proxy.hold_request("job");
    let request = start(client.mutex("job").lock().lease(LONG));
    held.wait();
    request.cancel().await;

    // The client gives up on the stuck connection, and sends the undo on a new one.
    let other = soon("the client reconnects", client.mutex("other").lock()).await;
    other.unwrap().release().await.unwrap();
    let open = rig.proxy.open_connections();
    held.deliver();
    eventually("the old connection is drained", || rig.proxy.open_connections() < open);
    let next = client.mutex("job").lock();
    drop(soon("the name is free", next).await.unwrap());
}

#[tokio::test]
async fn a_cancelled_release_is_finished_in_the_background() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let lock = || client.mutex("job").lock().lease(LONG);

    drop(lock().await.unwrap().release());
    rig.until_clean().await;

    let guard = lock().await.unwrap();
    let held = rig.proxy.hold_request("job");
    let release = start(guard.release());
    held.wait();
    release.cancel().await;
    held.deliver();
    rig.until_clean().await;
}

#[tokio::test]
async fn a_cancelled_confirmation_or_watch_leaves_the_hold_alone() {
    let rig = Rig::start();
    let guard = rig.client().await.mutex("job").lock().await.unwrap();
    let _ = timeout(Duration::ZERO, guard.confirm()).await;
    assert!(timeout(Duration::ZERO, guard.lost()).await.is_err());
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_holder_that_panics_releases() {
    let rig = Rig::start();
    let client = rig.client().await;
    let guard = client.mutex("job").lock().lease(LONG).await.unwrap();
    let task = tokio::spawn(async move {
        let _guard = guard;
        panic!("on purpose");
    });
    assert!(task.await.is_err());
    rig.until_clean().await;
}

#[tokio::test]
async fn cancelling_at_random_leaves_no_key_subscription_or_renewal() {
    let rig = Rig::start();
    let clients = [rig.proxied_client().await, rig.proxied_client().await];
    let channels = rig.channels();
    rig.proxy.set_round_trip(ms(2));

    let churn = async |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (client, owner) = (&clients[random.usize(..2)], Owner::new());
        for _ in 0..120 {
            let primitive = random.choice(Primitive::ALL).unwrap();
            let name = format!("job{}", random.u8(..8));
            let request = || primitive.request(client, &name).lease(RENEWED);
            let nests = random.bool();
            let cycle = async {
                let outer = request().owner(&owner).await.unwrap();
                if nests {
                    drop(request().owner(&owner).await.unwrap());
                }
                outer.release().await.unwrap();
            };
            let _ = timeout(ms(random.u64(..12)), cycle).await;
        }
    };
    join_all((0..16).map(churn)).await;

    // A hold that was still being renewed would keep its key.
    rig.until_clean().await;
    let monitor = rig.monitor();
    sleep(RENEWED / 2).await;
    assert_eq!(monitor.commands_naming("job"), [""; 0]);
    assert_eq!(rig.channels(), channels);
}

//! Holds that have moved to another process, when things go wrong.

use std::time::Duration;

use leasehold::{ErrorKind, Loss, Owner};
use leasehold_testkit::soon;

use crate::support::{
    LONG, Primitive, Rig, assert_fails, assert_fails_saying, assert_lost, connect, secs, start,
    with_query,
};

#[tokio::test]
async fn a_handle_from_a_hand_over_has_its_whole_lease() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.client().await);
    let holder = a.mutex("job").lock().await.unwrap();
    let waiter = start(async move {
        let handle = b.mutex("job").lock().lease(LONG).await?.into_handle().await;
        b.close().await;
        handle
    });
    rig.until_queued(1).await;
    holder.release().await.unwrap();
    let _handle = waiter.outcome().await.unwrap();
    assert!(rig.ttl("job") > LONG / 2);
}

#[tokio::test]
async fn a_renewal_prolongs_and_never_shortens() {
    let rig = Rig::start();
    let client = rig.client().await;
    for primitive in Primitive::ALL {
        let guard = primitive.request(&client, "job").fixed_lease(secs(60)).await.unwrap();
        let handle = guard.into_handle().await.unwrap();
        client.renew(&handle, LONG).await.unwrap();
        client.renew(&handle, secs(1)).await.unwrap();
        for status in client.list("*").await.unwrap() {
            assert!(status.holders[0].left > LONG / 2, "{status:?}");
        }
        for lease in [Duration::ZERO, Duration::MAX] {
            assert_fails(client.renew(&handle, lease).await, ErrorKind::Invalid);
        }
        client.release(&handle).await.unwrap();
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn a_downgraded_guard_becomes_a_readers_handle() {
    let rig = Rig::start();
    let client = rig.client().await;
    let mut guard = client.rwlock("job").write().await.unwrap();
    drop(guard.downgrade());
    let handle = guard.into_handle().await.unwrap();
    let reader = client.rwlock("job").try_read().await.unwrap().unwrap();
    client.renew(&handle, LONG).await.unwrap();
    reader.release().await.unwrap();
    assert!(rig.ttl("job") > LONG / 2);
}

#[tokio::test]
async fn hold_at_least_outlasts_the_release_of_a_handle() {
    let rig = Rig::start();
    let client = rig.client().await;
    let guard = client.mutex("job").lock().hold_at_least(LONG).await.unwrap();
    let handle = guard.into_handle().await.unwrap();
    client.release(&handle).await.unwrap();
    assert!(client.status("job").await.unwrap().holders[0].finished);
    assert_lost(client.renew(&handle, LONG).await, Loss::Gone);
}

#[tokio::test]
async fn a_revoked_handle_cannot_be_renewed_and_its_release_frees_the_name() {
    let rig = Rig::start();
    let client = rig.client().await;
    for primitive in Primitive::ALL {
        let handle = primitive.request(&client, "job").await.unwrap().into_handle().await.unwrap();
        client.revoke("job").await.unwrap();
        assert_lost(client.renew(&handle, LONG).await, Loss::Revoked);
        assert_lost(client.release(&handle).await, Loss::Revoked);
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn a_release_by_handle_that_is_sent_twice_succeeds() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let handle = client.mutex("job").lock().await.unwrap().into_handle().await.unwrap();
    let dropped = rig.proxy.drop_reply_to("job");
    soon("the resend succeeds", client.release(&handle)).await.unwrap();
    assert!(dropped.is_sprung());
}

#[tokio::test]
async fn a_guard_that_does_not_become_a_handle_leaves_nothing() {
    let rig = Rig::start();
    let client = rig.client().await;
    let lock = || client.mutex("job").lock().lease(LONG);

    drop(lock().await.unwrap().into_handle());
    rig.until_clean().await;

    let owned = lock().owner(&Owner::new()).await.unwrap();
    assert_fails_saying(owned.into_handle().await, ErrorKind::Invalid, &["owner"]);
    rig.until_clean().await;

    let lost = lock().await.unwrap();
    rig.server.run(&["DEL", "job"]);
    assert_lost(lost.into_handle().await, Loss::Gone);
}

#[tokio::test]
async fn a_client_with_another_prefix_says_so() {
    let rig = Rig::start();
    let shop = connect(&with_query(&rig.url(), "prefix=shop:")).await;
    let handle = shop.mutex("job").lock().await.unwrap().into_handle().await.unwrap();
    let refusal = rig.client().await.release(&handle).await;
    assert_fails_saying(refusal, ErrorKind::Invalid, &["prefix", "shop:"]);
    shop.release(&handle).await.unwrap();
}

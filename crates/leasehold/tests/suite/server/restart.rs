//! Servers that forget: restarts, old snapshots and flushes.

use std::time::Instant;

use leasehold::Loss;
use leasehold_testkit::{Scope, eventually, soon};
use tokio::time::sleep;

use crate::support::{LONG, Primitive, RENEWED, Rig, assert_lost, connect, ms, secs, start};

#[tokio::test]
async fn after_an_empty_restart_holders_hear_before_anyone_else_enters() {
    let mut rig = Rig::start();
    let url = rig.server.url();
    let (a, b) = (connect(&url).await, connect(&url).await);
    let mut pairs = Vec::new();
    for primitive in Primitive::ALL {
        let name = format!("{primitive:?}");
        let holder = primitive.request(&a, &name).lease(LONG).await.unwrap();
        let (lease, rival) = (holder.lease(), primitive.rival().request(&b, &name));
        pairs.push((holder, start(async move { (rival.await, lease.check()) })));
    }
    rig.server.restart_empty();
    for (holder, waiter) in pairs {
        let (successor, holders_view) = waiter.outcome().await;
        assert_lost(holders_view, Loss::Gone);
        assert!(successor.unwrap().token() > holder.token());
        assert_lost(holder.release().await, Loss::Gone);
    }
}

#[tokio::test]
async fn after_a_restart_from_an_old_snapshot_the_holder_hears_first() {
    let mut rig = Rig::start();
    let url = rig.server.url();
    let a = connect(&url).await;
    a.mutex("job").lock().await.unwrap().release().await.unwrap();
    rig.server.snapshot();
    let holder = a.mutex("job").lock().lease(LONG).await.unwrap();

    rig.server.restart_from_snapshot();
    let successor = connect(&url).await.mutex("job").lock().await.unwrap();
    assert_lost(holder.check(), Loss::Gone);
    assert!(successor.token() > holder.token());
}

#[tokio::test]
async fn an_attempt_waits_out_the_grace() {
    let mut rig = Rig::start();
    let url = format!("{}?restart_grace=3s", rig.server.url());
    let client = connect(&url).await;
    let restarted = Instant::now();
    rig.server.restart_empty();
    assert!(client.mutex("job").try_lock().await.unwrap().is_some());
    assert!(restarted.elapsed() >= secs(3) - ms(1));
}

#[tokio::test]
async fn a_hold_that_the_snapshot_has_survives_and_gets_its_deadline_back() {
    let mut rig = Rig::start();
    let client = rig.client().await;
    let guard = client.mutex("job").lock().lease(LONG).await.unwrap();
    // As if the snapshot had been taken many renewals ago.
    rig.server.run(&["PEXPIRE", "job", "60000"]);
    rig.server.snapshot();
    rig.server.restart_from_snapshot();
    eventually("the deadline is rewritten", || rig.ttl("job") > secs(60));
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_released_hold_that_a_snapshot_revives_ends_with_its_lease() {
    let mut rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let first = job.lock().lease(secs(4)).await.unwrap();
    rig.server.snapshot();
    first.release().await.unwrap();
    let second = job.lock().lease(LONG).await.unwrap();

    rig.server.restart_from_snapshot();
    assert_eq!(soon("it is told", second.lost()).await, Loss::Gone);
    let third = soon("the revived hold ends", job.lock()).await.unwrap();
    assert!(third.token() > second.token());
}

#[tokio::test]
async fn a_hold_taken_after_a_restart_is_renewed() {
    let mut rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let before = job.lock().lease(RENEWED).await.unwrap();
    rig.server.restart_empty();
    let after = job.lock().lease(RENEWED).await.unwrap();
    sleep(RENEWED + ms(200)).await;
    assert!(before.release().await.is_err());
    after.release().await.unwrap();
}

#[tokio::test]
async fn after_a_flush_the_holder_is_told_and_tokens_still_rise() {
    let rig = Rig::start();
    let url = rig.server.url();
    let (a, b) = (connect(&url).await, connect(&url).await);
    // One flush must not look like the one before it.
    for _ in 0..4 {
        let holder = a.mutex("job").lock().lease(LONG).await.unwrap();
        rig.server.run(&["FLUSHALL"]);
        let successor = b.mutex("job").lock().await.unwrap();
        assert!(successor.token() > holder.token());
        assert_eq!(soon("it is told", holder.lost()).await, Loss::Gone);
    }
}

#[tokio::test]
async fn tokens_rise_after_the_servers_clock_went_back() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let ahead = u64::from(job.lock().await.unwrap().token()) + 3_600_000_000;
    rig.server.run(&["HSET", "leasehold__server", "token", &ahead.to_string()]);
    assert!(u64::from(job.lock().await.unwrap().token()) > ahead);
}

#[tokio::test]
async fn a_flushed_script_cache_disturbs_nothing() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let flush = || rig.server.run(&["SCRIPT", "FLUSH"]);
    flush();
    let holder = job.lock().lease(RENEWED).await.unwrap();
    let waiter = start(job.lock());
    flush();
    sleep(RENEWED + ms(200)).await;
    flush();
    holder.release().await.unwrap();
    waiter.outcome().await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_holder_whose_connection_just_goes_silent_in_the_restart_hears_first() {
    for is_renewing in [false, true] {
        let mut rig = Rig::start();
        let client = rig.proxied_client().await;
        let holder = client.mutex("job").lock().lease(LONG).await.unwrap();
        rig.proxy.black_hole(Scope::Existing);
        let _renewal = is_renewing.then(|| holder.confirm());
        rig.server.restart_empty();
        let _successor = connect(&rig.server.url()).await.mutex("job").lock().await.unwrap();
        assert_lost(holder.check(), Loss::Gone);
    }
}

#[tokio::test]
async fn waiters_keep_their_order_across_a_restart() {
    let mut rig = Rig::start();
    let _holder = connect(&rig.server.url()).await.mutex("job").lock().await.unwrap();
    let mut waiters = Vec::new();
    for _ in 0..4 {
        waiters.push(start(connect(&rig.server.url()).await.mutex("job").lock()));
        rig.until_queued(waiters.len()).await;
    }
    rig.server.restart_empty();
    for waiter in waiters {
        let guard = waiter.outcome().await.unwrap();
        guard.release().await.unwrap();
    }
}

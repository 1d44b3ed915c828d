//! Permits that are leases.

use std::cell::Cell;

use futures_util::future::join_all;
use leasehold::{ErrorKind, Loss, Owner};
use leasehold_testkit::soon;
use tokio::time::sleep;

use crate::support::{BRIEF, Rig, assert_fails, assert_fails_saying, assert_lost, ms, start};

#[tokio::test]
async fn it_needs_no_setting_up_and_leaves_no_key() {
    let rig = Rig::start();
    let pool = rig.client().await.semaphore("pool", 10);
    let guards = [pool.acquire(3).await, pool.acquire(7).await];
    assert!(pool.try_acquire(1).await.unwrap().is_none());
    for guard in guards {
        guard.unwrap().release().await.unwrap();
    }
    assert_eq!(rig.server.keys(), ["leasehold__server"]);
}

#[tokio::test]
async fn holders_reach_the_limit_and_never_exceed_it() {
    let rig = Rig::start();
    let clients = [rig.client().await, rig.client().await];
    let (used, most) = (Cell::new(0), Cell::new(0));
    join_all((0..12_u32).map(async |task| {
        let pool = clients[task as usize % 2].semaphore("pool", 5);
        for round in 0..25 {
            let permits = 1 + (task + round) % 3;
            let guard = pool.acquire(permits).await.unwrap();
            used.set(used.get() + permits);
            most.set(most.get().max(used.get()));
            sleep(ms(2)).await;
            used.set(used.get() - permits);
            guard.release().await.unwrap();
        }
    }))
    .await;
    assert_eq!(most.get(), 5);
}

#[tokio::test]
async fn a_large_request_waits_for_enough_and_is_not_overtaken() {
    let rig = Rig::start();
    let pool = rig.client().await.semaphore("pool", 4);
    let holders = [pool.acquire(1).await, pool.acquire(1).await];
    let large = start(pool.acquire(4));
    rig.until_queued(1).await;
    let small = start(pool.acquire(1));
    rig.until_queued(2).await;

    for holder in holders {
        assert!(pool.try_acquire(1).await.unwrap().is_none());
        assert!(large.is_pending().await);
        holder.unwrap().release().await.unwrap();
    }
    let large = large.outcome().await.unwrap();
    assert!(small.is_pending().await);
    large.release().await.unwrap();
    drop(small.outcome().await.unwrap());
}

#[tokio::test]
async fn an_expired_permit_returns_once() {
    let rig = Rig::start();
    let pool = rig.client().await.semaphore("pool", 2);
    let _kept = pool.acquire(1).await.unwrap();
    let expired = pool.acquire(1).fixed_lease(BRIEF).await.unwrap();
    let _successor = soon("the permit returns", pool.acquire(1)).await.unwrap();
    assert_lost(expired.confirm().await, Loss::Expired);
    assert_lost(expired.release().await, Loss::Expired);
    assert!(pool.try_acquire(1).await.unwrap().is_none());
}

#[tokio::test]
async fn the_permits_of_a_dead_holder_return_while_others_are_renewed() {
    let rig = Rig::start();
    let pool = rig.client().await.semaphore("pool", 3);
    let doomed = rig.proxied_client().await.semaphore("pool", 3);
    let living = pool.acquire(1).await.unwrap();
    let dead = doomed.acquire(2).lease(BRIEF).await.unwrap();
    rig.proxy.refuse();
    drop(soon("the permits return", pool.acquire(2)).await.unwrap());
    assert_lost(dead.check(), Loss::Expired);
    living.release().await.unwrap();
}

#[tokio::test]
async fn another_limit_is_an_error_that_says_both_until_the_holders_have_left() {
    let rig = Rig::start();
    let client = rig.client().await;
    let holder = client.semaphore("pool", 10).acquire(10).await.unwrap();
    let other = client.semaphore("pool", 15);
    assert_fails_saying(other.acquire(1).await, ErrorKind::Clash, &["10", "15"]);
    assert_fails(other.try_acquire(1).await, ErrorKind::Clash);
    holder.release().await.unwrap();
    drop(other.acquire(15).await.unwrap());
}

#[tokio::test]
async fn a_busy_semaphore_can_grow() {
    let rig = Rig::start();
    let client = rig.client().await;
    let (old, new) = (client.semaphore("pool", 2), client.semaphore("pool", 3));
    let holder = old.acquire(2).await.unwrap();
    let outdated = start(old.acquire(1));
    rig.until_queued(1).await;
    new.resize().await.unwrap();

    assert_fails(outdated.outcome().await, ErrorKind::Clash);
    let _third = soon("the new permit is free", new.acquire(1)).await.unwrap();
    assert!(new.try_acquire(1).await.unwrap().is_none());
    holder.release().await.unwrap();
}

#[tokio::test]
async fn a_shrunk_semaphore_keeps_its_holders_and_admits_nobody_until_there_is_room() {
    let rig = Rig::start();
    let client = rig.client().await;
    let (old, new) = (client.semaphore("pool", 3), client.semaphore("pool", 2));
    let mut holders = join_all([(); 3].map(|()| old.acquire(1).into_future())).await;
    new.resize().await.unwrap();
    for _ in 0..2 {
        assert!(new.try_acquire(1).await.unwrap().is_none());
        holders.pop().unwrap().unwrap().release().await.unwrap();
    }
    assert!(new.try_acquire(1).await.unwrap().is_some());
}

#[tokio::test]
async fn resizing_an_idle_semaphore_writes_nothing() {
    let rig = Rig::start();
    rig.client().await.semaphore("pool", 3).resize().await.unwrap();
    assert_eq!(rig.server.keys(), ["leasehold__server"]);
}

#[tokio::test]
async fn the_largest_limit_counts_exactly() {
    let rig = Rig::start();
    let pool = rig.client().await.semaphore("pool", u32::MAX);
    let _most = pool.acquire(u32::MAX - 1).await.unwrap();
    assert!(pool.try_acquire(2).await.unwrap().is_none());
    assert!(pool.try_acquire(1).await.unwrap().is_some());
}

#[tokio::test]
async fn re_entry_never_yields_more_permits_than_the_owner_holds() {
    let rig = Rig::start();
    let (pool, owner) = (rig.client().await.semaphore("pool", 3), Owner::new());
    let _one = pool.acquire(1).owner(&owner).await.unwrap();
    assert_fails(pool.acquire(2).owner(&owner).await, ErrorKind::Invalid);
}

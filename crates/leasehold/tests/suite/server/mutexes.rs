//! Several names at once.

use std::cell::RefCell;
use std::collections::HashSet;

use futures_util::future::join_all;
use leasehold::{ErrorKind, Loss, Owner};
use leasehold_testkit::soon;
use tokio::time::sleep;

use crate::support::{BRIEF, LONG, RENEWED, Rig, assert_fails, assert_lost, ms, start};

#[tokio::test]
async fn every_name_is_held_and_renewed_with_a_token_of_its_own() {
    let rig = Rig::start();
    let client = rig.client().await;
    let earlier = client.mutex("b").lock().await.unwrap().token();
    let guard = client.mutexes(["b", "a", "b"]).lock().lease(RENEWED).await;
    let guard = guard.unwrap();
    sleep(RENEWED + ms(200)).await;

    for name in ["a", "b"] {
        let token = guard.token_for(name).unwrap();
        assert!(token > earlier);
        let holds = Vec::from_iter(rig.holds(name).into_values());
        assert_eq!(holds, [format!("token={token}")]);
    }
    assert_eq!(guard.token_for("c"), None);
    guard.release().await.unwrap();
    assert_eq!(rig.server.keys(), ["leasehold__server"]);
}

#[tokio::test]
async fn a_request_that_fails_keeps_none_of_its_names() {
    let rig = Rig::start();
    let client = rig.client().await;
    let all = client.mutexes(["a", "b", "c"]);
    for taken in ["a", "b", "c"] {
        let holder = client.mutex(taken).lock().await.unwrap();
        assert!(all.try_lock().lease(LONG).await.unwrap().is_none());
        assert_fails(all.lock().lease(LONG).timeout(BRIEF).await, ErrorKind::Busy);
        let cancelled = start(all.lock().lease(LONG));
        rig.until_queued(1).await;
        cancelled.cancel().await;
        holder.release().await.unwrap();
        rig.until_clean().await;

        rig.server.run(&["RPUSH", taken, "data"]);
        assert_fails(all.lock().lease(LONG).await, ErrorKind::Clash);
        rig.server.run(&["DEL", taken]);
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn hold_at_least_does_not_bind_a_request_that_failed() {
    let rig = Rig::start();
    let client = rig.client().await;
    let _holder = client.mutex("b").lock().await.unwrap();
    let attempt = client.mutexes(["a", "b"]).try_lock().hold_at_least(LONG);
    assert!(attempt.await.unwrap().is_none());
    rig.until_holds("a", 0).await;
}

#[tokio::test]
async fn of_ten_clients_that_try_at_once_exactly_one_wins() {
    let rig = Rig::start();
    let clients = join_all((0..10).map(|_| rig.client())).await;
    let attempts = clients
        .iter()
        .map(async |client| client.mutexes(["a", "b", "c"]).try_lock().await.unwrap());
    assert_eq!(join_all(attempts).await.iter().flatten().count(), 1);
}

#[tokio::test]
async fn callers_that_give_names_in_any_order_do_not_deadlock() {
    let rig = Rig::start();
    let clients = [rig.client().await, rig.client().await];
    let busy = RefCell::new(HashSet::new());
    let transfer = async |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..30 {
            let mut names = ["a", "b", "c", "d"];
            random.shuffle(&mut names);
            let names = &names[..random.usize(1..=3)];
            let request = clients[random.usize(..2)].mutexes(names).lock();
            let _guard = soon("it enters", request).await.unwrap();
            assert!(names.iter().all(|name| busy.borrow_mut().insert(*name)));
            sleep(ms(1)).await;
            busy.borrow_mut().retain(|name| !names.contains(name));
        }
    };
    join_all((0..8).map(transfer)).await;
    rig.until_clean().await;
}

#[tokio::test]
async fn losing_one_name_loses_the_guard() {
    let rig = Rig::start();
    let both = rig.client().await.mutexes(["a", "b"]);
    for lost in ["a", "b"] {
        let guard = both.lock().lease(RENEWED).await.unwrap();
        rig.server.run(&["DEL", lost]);
        assert_eq!(soon("it is told", guard.lost()).await, Loss::Gone);
        assert_lost(guard.release().await, Loss::Gone);
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn a_name_that_is_lost_during_the_wait_for_another_is_taken_again() {
    let rig = Rig::start();
    let client = rig.client().await;
    let holder = client.mutex("b").lock().await.unwrap();
    let waiter = start(client.mutexes(["a", "b"]).lock().fixed_lease(RENEWED));
    sleep(RENEWED + ms(200)).await;
    holder.release().await.unwrap();
    let guard = waiter.outcome().await.unwrap();
    guard.confirm().await.unwrap();
    assert_eq!((rig.holds("a").len(), rig.holds("b").len()), (1, 1));
}

#[tokio::test]
async fn max_hold_and_hold_at_least_count_from_when_all_names_are_held() {
    let rig = Rig::start();
    let client = rig.client().await;
    let holder = client.mutex("b").lock().await.unwrap();
    let request = client.mutexes(["a", "b"]).lock();
    let waiter = start(request.max_hold(RENEWED).hold_at_least(RENEWED));
    sleep(RENEWED + ms(200)).await;
    holder.release().await.unwrap();
    waiter.outcome().await.unwrap().release().await.unwrap();
    assert_eq!((rig.holds("a").len(), rig.holds("b").len()), (1, 1));
}

#[tokio::test]
async fn an_owner_shares_the_names_that_it_already_holds() {
    let rig = Rig::start();
    let (client, owner) = (rig.client().await, Owner::new());
    let one = client.mutex("b").lock().owner(&owner).await.unwrap();
    let both = client.mutexes(["a", "b"]).lock().owner(&owner);
    let both = soon("it re-enters", both).await.unwrap();
    assert_eq!(both.token_for("b"), Some(one.token()));
    both.release().await.unwrap();
    assert_eq!((rig.holds("a").len(), rig.holds("b").len()), (0, 1));
    one.release().await.unwrap();
}

#[tokio::test]
async fn a_fixed_lease_is_whole_when_only_the_first_name_was_handed_over() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.proxied_client().await);
    rig.proxy.set_round_trip(ms(10));
    let holder = a.mutex("a").lock().await.unwrap();
    let waiter = start(async move {
        b.mutexes(["a", "b"]).lock().fixed_lease(LONG).await.map(|guard| guard.remaining())
    });
    rig.until_queued(1).await;
    holder.release().await.unwrap();
    assert!(waiter.outcome().await.unwrap() > LONG / 2);
}

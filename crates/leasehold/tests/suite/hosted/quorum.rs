//! Independent servers, of which a majority decides.

use std::cell::Cell;

use futures_util::future::join_all;
use leasehold::{Client, ErrorKind, Loss};
use leasehold_testkit::{Scope, eventually_async, soon};
use tokio::time::sleep;

use crate::support::{
    BRIEF, LONG, Primitive, Quorum, RENEWED, assert_fails, assert_fails_saying, assert_lost,
    connect, ms, start,
};

#[tokio::test]
async fn a_stopped_member_is_not_waited_for_and_its_late_grants_are_removed() {
    let quorum = Quorum::start();
    let client = quorum.client().await;
    client.mutex("warm-up").lock().await.unwrap().release().await.unwrap();
    let stopped = &quorum.members[0];
    stopped.until_clean().await;
    stopped.server.pause();

    // Waiting out its silence each time would take three minutes.
    let cycles = async |client: &Client| {
        for round in 0..25 {
            let guard =
                client.mutex(format!("job{}", round % 10)).lock().lease(LONG).await.unwrap();
            guard.release().await.unwrap();
        }
    };
    soon("the old client is done", cycles(&client)).await;
    let newcomer = quorum.client().await;
    soon("a new client is done", cycles(&newcomer)).await;

    stopped.server.resume();
    stopped.until_clean().await;
}

#[tokio::test]
async fn a_hold_is_renewed_with_one_member_dead_and_is_lost_with_two() {
    let mut quorum = Quorum::start();
    let guard = quorum.client().await.mutex("job").lock().lease(RENEWED).await.unwrap();
    quorum.until_adopted(2, "job", guard.token()).await;
    quorum.until_adopted(1, "job", guard.token()).await;
    quorum.members[0].server.kill();
    sleep(RENEWED + BRIEF).await;
    guard.confirm().await.unwrap();
    assert!(quorum.client().await.mutex("job").try_lock().await.unwrap().is_none());

    quorum.members[1].server.kill();
    assert_eq!(soon("the holder is told", guard.lost()).await, Loss::Expired);
}

#[tokio::test]
async fn a_minority_grants_nothing_and_its_vote_is_undone() {
    let mut quorum = Quorum::start();
    let client = quorum.client().await;
    quorum.members[0].server.kill();
    quorum.members[1].server.kill();
    let outcome = client.mutex("job").lock().lease(LONG).timeout(RENEWED).await;
    assert_fails_saying(outcome, ErrorKind::Unreachable, &["majority"]);
    quorum.members[2].until_holds("job", 0).await;
}

#[tokio::test]
async fn a_partial_grant_is_undone_and_the_lock_is_busy() {
    let quorum = Quorum::start();
    for member in &quorum.members[..2] {
        member.server.run(&["SET", "job", "somebody", "EX", "600"]);
    }
    let client = quorum.client().await;
    let attempt = client.mutex("job").try_lock().lease(LONG).await.unwrap();
    assert!(attempt.is_none());
    let free = &quorum.members[2];
    let has_voted = async || free.server.query(&["HEXISTS", "leasehold__server", "token"]);
    eventually_async("the free member has voted", has_voted).await;
    free.until_clean().await;
}

#[tokio::test]
async fn only_a_majority_that_lacks_the_hold_ends_it() {
    let quorum = Quorum::start();
    let guard = quorum.client().await.mutex("job").lock().lease(LONG).await.unwrap();
    for member in 0..3 {
        quorum.until_adopted(member, "job", guard.token()).await;
    }
    quorum.members[0].server.run(&["DEL", "job"]);
    guard.confirm().await.unwrap();
    quorum.until_adopted(0, "job", guard.token()).await;

    for member in &quorum.members[..2] {
        member.server.run(&["SET", "job", "somebody", "EX", "600"]);
    }
    assert_lost(guard.confirm().await, Loss::Gone);
}

#[tokio::test]
async fn a_hold_survives_the_empty_restart_of_each_member_in_turn() {
    let mut quorum = Quorum::start();
    let url = quorum.url_through(&[]);
    let guard = connect(&url).await.mutex("job").lock().lease(LONG).await.unwrap();
    let rival = start(connect(&url).await.mutex("job").lock());
    for member in 0..3 {
        quorum.until_adopted(member, "job", guard.token()).await;
    }
    for member in 0..3 {
        quorum.members[member].server.restart_empty();
        // No renewal is due for minutes, so this shows that the holder has noticed.
        quorum.until_adopted(member, "job", guard.token()).await;
    }
    guard.confirm().await.unwrap();
    assert!(rival.is_pending().await);
    let token = guard.token();
    guard.release().await.unwrap();
    assert!(rival.outcome().await.unwrap().token() > token);
}

#[tokio::test]
async fn a_member_that_was_down_at_the_grant_is_given_the_hold() {
    let mut quorum = Quorum::start();
    quorum.members[0].server.kill();
    let guard = quorum.client().await.mutex("job").lock().lease(LONG).await.unwrap();
    quorum.members[0].server.restart_empty();
    quorum.until_adopted(0, "job", guard.token()).await;
    quorum.members[1].server.kill();
    guard.confirm().await.unwrap();
}

#[tokio::test]
async fn after_a_majority_restarts_empty_the_holder_hears_before_anyone_enters() {
    let mut quorum = Quorum::start();
    let url = quorum.url_through(&[]);
    let guard = connect(&url).await.mutex("job").lock().lease(LONG).await.unwrap();
    let rival = start(connect(&url).await.mutex("job").lock());
    quorum.members[..2].iter_mut().for_each(|member| member.server.kill());
    quorum.members[..2].iter_mut().for_each(|member| member.server.restart_empty());
    let successor = rival.outcome().await.unwrap();
    assert_lost(guard.check(), Loss::Gone);
    assert!(successor.token() > guard.token());
}

#[tokio::test]
async fn a_holder_that_is_left_with_a_minority_hears_before_the_next_one_enters() {
    let quorum = Quorum::start();
    let holder = quorum.client_through(&[0, 1]).await;
    let guard = holder.mutex("job").lock().lease(RENEWED).await.unwrap();
    quorum.members[..2].iter().for_each(|member| member.proxy.black_hole(Scope::All));
    let _successor =
        soon("the rival enters", quorum.client().await.mutex("job").lock()).await.unwrap();
    assert_lost(guard.check(), Loss::Expired);
}

#[tokio::test]
async fn tokens_rise_across_majorities_when_one_members_clock_is_far_ahead() {
    let quorum = Quorum::start();
    let mut last = 4_000_000_000_000_000_u64;
    let clients = [quorum.client_through(&[2]).await, quorum.client_through(&[0]).await];
    quorum.members[0].server.run(&["HSET", "leasehold__server", "token", &last.to_string()]);
    quorum.members[2].proxy.refuse();
    quorum.members[0].proxy.refuse();
    for client in clients.iter().cycle().take(6) {
        let guard = client.mutex("job").lock().await.unwrap();
        assert!(std::mem::replace(&mut last, guard.token().into()) < last);
        guard.release().await.unwrap();
    }
}

#[tokio::test]
async fn a_grant_whose_reply_is_lost_in_either_round_makes_one_hold() {
    for round in ["vote 1 ", "adopt 1 "] {
        let quorum = Quorum::start();
        let client = quorum.client_through(&[0, 1, 2]).await;
        let traps = [0, 1].map(|member| quorum.members[member].proxy.drop_reply_to(round));
        let guard = client.mutex("job").lock().lease(LONG).await.unwrap();
        assert!(traps.iter().all(|trap| trap.is_sprung()));
        guard.confirm().await.unwrap();
        assert!(quorum.client().await.mutex("job").try_lock().await.unwrap().is_none());
        guard.release().await.unwrap();
        for member in &quorum.members {
            member.until_holds("job", 0).await;
        }
    }
}

#[tokio::test]
async fn of_three_clients_that_split_the_vote_exactly_one_wins() {
    let quorum = Quorum::start();
    let mut clients = Vec::new();
    for far in [[1, 2], [0, 2], [0, 1]] {
        clients.push(quorum.client_through(&far).await);
    }
    quorum.members.iter().for_each(|member| member.proxy.set_round_trip(ms(20)));
    for round in 0..5 {
        let attempt =
            |client: &Client| client.mutex(format!("job{round}")).try_lock().into_future();
        let attempts = join_all(clients.iter().map(attempt)).await;
        assert_eq!(
            attempts.iter().filter(|attempt| attempt.as_ref().unwrap().is_some()).count(),
            1
        );
    }
}

#[tokio::test]
async fn contenders_never_overlap_while_members_are_cut_off_in_turn() {
    let quorum = Quorum::start();
    let (inside, last, grants) = (Cell::new(false), Cell::new(None), Cell::new(0));
    let contend = async |_| {
        let job = quorum.client_through(&[0, 1, 2]).await.mutex("job");
        for _ in 0..15 {
            let guard = job.lock().lease(LONG).await.unwrap();
            assert!(!inside.replace(true));
            assert!(last.replace(Some(guard.token())) < Some(guard.token()));
            grants.set(grants.get() + 1);
            quorum.members[grants.get() % 3].proxy.cut();
            sleep(ms(1)).await;
            guard.check().unwrap();
            inside.set(false);
        }
    };
    join_all((0..4).map(contend)).await;
}

#[tokio::test]
async fn closing_finishes_a_release_that_one_member_has_missed() {
    let quorum = Quorum::start();
    let client = quorum.client_through(&[0]).await;
    let guard = client.mutex("job").lock().lease(LONG).await.unwrap();
    quorum.until_adopted(0, "job", guard.token()).await;
    quorum.members[0].proxy.refuse();
    guard.release().await.unwrap();
    let closing = client.close();
    sleep(ms(100)).await;
    quorum.members[0].proxy.heal();
    closing.await;
    assert!(quorum.members[0].holds("job").is_empty());
}

#[tokio::test]
async fn a_holder_can_be_seen_and_revoked() {
    let quorum = Quorum::start();
    let (client, operator) = (quorum.client().await, quorum.client().await);
    let guard = client.mutex("job").lock().lease(LONG).label("nightly").await.unwrap();
    let holder = operator.status("job").await.unwrap().holders.remove(0);
    assert_eq!((holder.token, holder.label.as_deref()), (Some(guard.token()), Some("nightly")));
    assert_eq!(operator.revoke("job").await.unwrap().len(), 1);
    assert_lost(guard.confirm().await, Loss::Revoked);
}

#[tokio::test]
async fn what_a_quorum_cannot_do_is_refused() {
    let quorum = Quorum::start();
    let client = quorum.client().await;
    for primitive in [Primitive::Read, Primitive::Semaphore, Primitive::Election] {
        let outcome = primitive.request(&client, "job").await;
        assert_fails_saying(outcome, ErrorKind::Unsupported, &["quorum", "mutexes only"]);
    }
    assert_fails_saying(client.list("*").await, ErrorKind::Unsupported, &["quorum"]);
    #[cfg(feature = "cache")]
    {
        let outcome = client.cache::<u8>("numbers", LONG).get("one").await;
        assert_fails_saying(outcome, ErrorKind::Unsupported, &["quorum"]);
    }
}

#[tokio::test]
async fn members_that_can_evict_any_key_do_not_count() {
    let quorum = Quorum::start();
    let evict = ["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"];
    for member in &quorum.members[..2] {
        member.server.run(&evict);
        member.server.run(&["CONFIG", "SET", "maxmemory", "100mb"]);
    }
    let outcome = quorum.client().await.mutex("job").lock().await;
    assert_fails_saying(outcome, ErrorKind::Unsafe, &["allkeys-lru"]);
}

#[test]
fn too_few_or_repeated_members_are_refused() {
    let hosts = ["", "127.0.0.1:1,127.0.0.1:2", "localhost:1,127.0.0.1:2,LOCALHOST:1"];
    for hosts in hosts {
        let outcome = Client::connect_lazy(format!("redis+quorum://:hunter2@{hosts}"));
        let message = assert_fails(outcome, ErrorKind::Invalid);
        assert!(message.contains("quorum") && !message.contains("hunter2"), "{message}");
    }
}

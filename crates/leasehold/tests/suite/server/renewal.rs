//! A hold lasts while its holder lives, and the holder hears first when it does not.

use std::thread;
use std::time::Duration;

use futures_util::future::join_all;
use leasehold::{Guard, Loss};
use leasehold_testkit::{Scope, Server, eventually, soon};
use tokio::time::sleep;

use crate::support::{BRIEF, LONG, Primitive, RENEWED, Rig, assert_lost, ms, secs, start};

/// Long enough to outlast a short outage, on a loaded machine too.
const STURDY: Duration = secs(4);

async fn assert_outlives_its_lease(guard: Guard) {
    sleep(STURDY).await;
    guard.release().await.unwrap();
}

#[tokio::test(flavor = "current_thread")]
async fn renewal_goes_on_while_the_callers_runtime_is_blocked() {
    let rig = Rig::start();
    let client = rig.client().await;
    let guard = client.mutex("job").lock().lease(RENEWED).await.unwrap();
    thread::sleep(2 * RENEWED);
    guard.release().await.unwrap();
}

#[tokio::test]
async fn renewal_survives_a_reset_connection() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().lease(STURDY).await.unwrap();
    rig.proxy.drop_reply_to("job").wait();
    assert_outlives_its_lease(guard).await;
}

#[tokio::test]
async fn renewal_survives_a_connection_that_goes_silent() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().lease(STURDY).await.unwrap();
    rig.proxy.black_hole(Scope::Existing);
    assert_outlives_its_lease(guard).await;
}

#[tokio::test]
async fn renewal_survives_an_outage_shorter_than_the_lease() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().lease(STURDY).await.unwrap();
    rig.proxy.refuse();
    eventually("a renewal is overdue", || rig.ttl("job") < STURDY / 2);
    rig.proxy.heal();
    assert_outlives_its_lease(guard).await;
}

#[tokio::test]
async fn renewal_survives_a_server_that_is_busy_with_a_script() {
    let rig = Rig::on(Server::with_args(["--lua-time-limit", "50"]));
    let client = rig.client().await;
    let guard = client.mutex("job").lock().lease(STURDY).await.unwrap();
    let spin_for_two_seconds = "local function now() \
            local time = redis.call('TIME') return time[1] + time[2] / 1e6 end \
        local stop = now() + 2 while now() < stop do end";
    rig.server.run(&["EVAL", spin_for_two_seconds, "0"]);
    assert!(rig.server.info("errorstat_BUSY").is_some());
    assert_outlives_its_lease(guard).await;
}

#[tokio::test]
async fn a_holder_that_is_cut_off_hears_before_the_next_one_enters() {
    let rig = Rig::start();
    let (a, b) = (rig.proxied_client().await, rig.client().await);
    let cut_off = async |primitive: Primitive| {
        let name = format!("{primitive:?}");
        let guard = primitive.request(&a, &name).lease(RENEWED).await.unwrap();
        (guard, primitive.rival().request(&b, &name))
    };
    let pairs = join_all(Primitive::ALL.map(cut_off)).await;
    rig.proxy.black_hole(Scope::All);

    let guards = join_all(pairs.into_iter().map(|(guard, rival)| async move {
        let successor = soon("the lease ends", rival).await.unwrap();
        assert_lost(guard.check(), Loss::Expired);
        assert_eq!(soon("it is told", guard.lost()).await, Loss::Expired);
        (guard, successor)
    }));
    let guards = guards.await;
    rig.proxy.heal();
    for (guard, successor) in guards {
        assert_lost(guard.release().await, Loss::Expired);
        successor.release().await.unwrap();
    }
}

#[tokio::test]
async fn a_watcher_is_woken_when_the_server_freezes() {
    let rig = Rig::start();
    let client = rig.client().await;
    let guard = client.mutex("job").lock().lease(RENEWED).await.unwrap();
    rig.server.pause();
    assert_eq!(soon("it is told", guard.lost()).await, Loss::Expired);
    assert!(guard.remaining().is_zero());
}

#[tokio::test]
async fn loss_is_final_even_if_a_renewal_succeeds_late() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().lease(RENEWED).await.unwrap();
    rig.server.run(&["PEXPIRE", "job", "600000"]);
    rig.proxy.black_hole(Scope::All);
    soon("it is told", guard.lost()).await;
    rig.proxy.heal();

    assert!(client.mutex("job").try_lock().await.unwrap().is_none());
    assert_lost(guard.confirm().await, Loss::Expired);
    assert_lost(guard.release().await, Loss::Expired);
    rig.until_clean().await;
}

#[tokio::test]
async fn a_deleted_key_is_noticed_and_not_recreated() {
    let rig = Rig::start();
    let client = rig.client().await;
    for primitive in Primitive::ALL {
        let guard = primitive.request(&client, "job").lease(RENEWED).await;
        let guard = guard.unwrap();
        rig.server.run(&["DEL", "job"]);
        assert_eq!(soon("it is told", guard.lost()).await, Loss::Gone);
        assert!(rig.holds("job").is_empty());
    }
}

#[tokio::test]
async fn confirming_or_releasing_a_deleted_hold_is_an_error() {
    let rig = Rig::start();
    let client = rig.client().await;
    for primitive in Primitive::ALL {
        let request = || primitive.request(&client, "job").lease(LONG);
        let guard = request().await.unwrap();
        rig.server.run(&["DEL", "job"]);
        assert_lost(guard.confirm().await, Loss::Gone);
        assert_lost(guard.release().await, Loss::Gone);

        let guard = request().await.unwrap();
        rig.server.run(&["DEL", "job"]);
        assert_lost(guard.release().await, Loss::Gone);
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn a_ruined_key_costs_only_its_own_hold() {
    let rig = Rig::start();
    let client = rig.client().await;
    let lock = |name| client.mutex(name).lock().lease(RENEWED).into_future();
    let guards = join_all(["first", "ruined", "last"].map(lock)).await;
    rig.server.run(&["SET", "ruined", "data"]);
    sleep(RENEWED + ms(200)).await;

    let [first, ruined, last] = guards.try_into().unwrap();
    first.unwrap().release().await.unwrap();
    last.unwrap().release().await.unwrap();
    assert_lost(ruined.unwrap().release().await, Loss::Gone);
    assert_eq!(rig.server.query::<String>(&["GET", "ruined"]), "data");
    assert_eq!(rig.server.query::<i64>(&["PTTL", "ruined"]), -1);
}

#[tokio::test]
async fn one_tasks_release_never_stops_anothers_renewal() {
    let rig = Rig::start();
    let client = rig.client().await;
    let unrelated = client.mutex("other").lock().lease(RENEWED).await.unwrap();
    join_all((0..50).map(async |task| {
        for round in 0..4 {
            let guard = client.mutex("job").lock().lease(RENEWED).await.unwrap();
            if (task, round) == (25, 2) {
                sleep(2 * RENEWED).await;
            }
            guard.release().await.unwrap();
        }
    }))
    .await;
    unrelated.release().await.unwrap();
}

#[tokio::test]
async fn a_release_just_as_a_renewal_is_due_is_no_loss() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    rig.proxy.set_round_trip(ms(10));
    join_all((0..600).map(async |task| {
        let job = client.mutex(format!("job{}", task / 2));
        let guard = job.lock().lease(secs(3)).await.unwrap();
        let lease = guard.lease();
        sleep(ms(850 + task / 3)).await;
        guard.release().await.unwrap();
        assert_eq!(lease.lost().await, Loss::Released);
    }))
    .await;
    rig.until_clean().await;
}

#[tokio::test]
async fn a_lease_counts_from_the_grant_and_not_from_the_start_of_the_wait() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.client().await);
    let holder = a.mutex("job").lock().await.unwrap();
    let waiter = start(b.mutex("job").lock().lease(RENEWED));
    sleep(RENEWED + BRIEF).await;
    holder.release().await.unwrap();
    let guard = waiter.outcome().await.unwrap();
    sleep(RENEWED).await;
    guard.release().await.unwrap();
}

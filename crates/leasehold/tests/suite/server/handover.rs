//! How a lock gets from its holder to the next waiter.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use leasehold::Client;
use leasehold_testkit::{Direction, Scope, Worker, eventually, eventually_async, soon};

use crate::support::{BRIEF, LONG, Primitive, Rig, leftovers, ms, secs, start};

#[tokio::test]
async fn the_release_itself_grants_the_lock_to_the_next_waiter() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.proxied_client().await);
    let holder = a.mutex("job").lock().await.unwrap();
    let waiter = start(b.mutex("job").lock().lease(LONG));
    rig.until_queued(1).await;

    // The waiter can send nothing, so only the published grant can let it in.
    rig.proxy.hold(Direction::Requests);
    holder.release().await.unwrap();
    let guard = waiter.outcome().await.unwrap();
    let on_server = rig.ttl("job");
    assert!(guard.remaining() < on_server && on_server <= secs(3));

    rig.proxy.heal();
    eventually("the grant becomes a whole lease", || guard.remaining() > LONG / 2);
    assert!(rig.ttl("job") > LONG / 2);
}

#[tokio::test]
async fn a_fixed_lease_is_whole_when_it_is_handed_over() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.proxied_client().await);
    rig.proxy.set_round_trip(ms(50));
    for primitive in Primitive::ALL {
        let last_name = if matches!(primitive, Primitive::Mutexes) { "job+" } else { "job" };
        let holder = a.mutex(last_name).lock().await.unwrap();
        let waiter = start(primitive.request(&b, "job").fixed_lease(LONG));
        rig.until_queued(1).await;
        holder.release().await.unwrap();
        let guard = waiter.outcome().await.unwrap();
        assert!(guard.remaining() > LONG / 2 && rig.ttl("job") > LONG / 2, "{primitive:?}");
    }
}

#[tokio::test]
async fn a_release_before_the_waiter_has_subscribed_is_not_missed() {
    let rig = Rig::start();
    let holder = rig.client().await.mutex("job").lock().lease(LONG).await;
    let subscription = rig.proxy.hold_request("SUBSCRIBE");
    let client = Client::connect_lazy(rig.proxy_url()).unwrap();
    let waiter = start(client.mutex("job").lock());
    subscription.wait();
    holder.unwrap().release().await.unwrap();
    subscription.deliver();
    drop(waiter.outcome().await.unwrap());
}

#[tokio::test]
async fn a_waiter_whose_messages_are_lost_still_enters_and_listens_anew() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.proxied_client().await);
    let holder = a.mutex("job").lock().lease(LONG).await.unwrap();
    let waiter = start(b.mutex("job").lock());
    rig.until_queued(1).await;
    eventually("both clients listen", || !rig.channels().is_empty());

    let connections = rig.proxy.connections();
    rig.proxy.black_hole(Scope::ExistingSubscribers);
    holder.release().await.unwrap();
    let _guard = waiter.outcome().await.unwrap();
    let _next = start(b.mutex("job").lock());
    eventually("the silent connection is replaced", || rig.proxy.connections() > connections);
}

#[tokio::test]
async fn a_waiter_keeps_its_place_across_an_outage() {
    let rig = Rig::start();
    let (direct, proxied) = (rig.client().await, rig.proxied_client().await);
    let holder = direct.mutex("job").lock().await.unwrap();
    let first = start(proxied.mutex("job").lock());
    rig.until_queued(1).await;
    assert!(proxied.mutex("job").try_lock().await.unwrap().is_none());

    rig.proxy.refuse();
    rig.until_queued(0).await;
    let second = start(direct.mutex("job").lock());
    rig.until_queued(1).await;
    rig.proxy.heal();
    rig.until_queued(2).await;

    holder.release().await.unwrap();
    let guard = first.outcome().await.unwrap();
    assert!(second.is_pending().await);
    guard.release().await.unwrap();
    drop(second.outcome().await.unwrap());
}

#[tokio::test]
async fn a_grant_that_is_heard_after_it_ended_is_not_believed() {
    let rig = Rig::start();
    let (direct, proxied) = (rig.client().await, rig.proxied_client().await);
    let holder = direct.mutex("job").lock().await.unwrap();
    let cut_off = start(proxied.mutex("job").lock().lease(LONG));
    rig.until_queued(1).await;
    let next = start(direct.mutex("job").lock());
    rig.until_queued(2).await;

    rig.proxy.black_hole(Scope::All);
    holder.release().await.unwrap();
    let successor = next.outcome().await.unwrap();
    rig.proxy.heal();
    rig.until_queued(1).await;
    assert!(cut_off.is_pending().await);

    let token = successor.token();
    successor.release().await.unwrap();
    assert!(cut_off.outcome().await.unwrap().token() > token);
}

#[tokio::test]
async fn many_dead_waiters_cost_one_short_wait_in_all() {
    if let Some([url]) = Worker::args() {
        let job = Client::connect(&url).await.unwrap().mutex("job");
        join_all((0..500).map(|_| job.lock().lease(LONG).into_future())).await;
        return;
    }
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let holder = job.lock().await.unwrap();
    let mut waiters = Worker::spawn([&rig.url()]);
    rig.until_queued(500).await;
    let survivor = start(job.lock());
    rig.until_queued(501).await;

    waiters.process.kill();
    holder.release().await.unwrap();
    survivor.outcome().await.unwrap().release().await.unwrap();
    rig.until_clean().await;
}

#[tokio::test]
async fn the_queue_of_a_dead_waiter_goes_away_by_itself() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.proxied_client().await);
    let _holder = a.mutex("job").lock().lease(LONG).await.unwrap();
    let _waiter = start(b.mutex("job").lock().lease(LONG));
    rig.until_queued(1).await;
    rig.proxy.refuse();
    let only_the_lock = async || leftovers(&rig.server, "") == ["job"];
    eventually_async("the queue is gone", only_the_lock).await;
}

#[tokio::test]
async fn holders_that_never_release_are_followed_in_order() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let holder = job.lock().await.unwrap();
    let mut waiters = Vec::new();
    for _ in 0..4 {
        waiters.push(start(job.lock().fixed_lease(BRIEF)));
        rig.until_queued(waiters.len()).await;
    }
    holder.release().await.unwrap();
    let mut guards = Vec::new();
    for waiter in waiters {
        guards.push(waiter.outcome().await.unwrap());
    }
    assert!(guards.is_sorted_by(|a, b| a.token() < b.token()));
}

#[tokio::test]
async fn after_a_waiter_times_out_a_newcomer_need_not_wait() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let holder = job.lock().await.unwrap();
    assert!(job.lock().timeout(BRIEF).await.is_err());
    holder.release().await.unwrap();
    assert!(job.try_lock().await.unwrap().is_some());
}

#[tokio::test]
async fn a_distant_waiter_is_not_starved_by_a_near_loop() {
    let rig = Rig::start();
    let (near, far) = (rig.client().await, rig.proxied_client().await);
    rig.proxy.set_round_trip(BRIEF / 10);
    let hog = async {
        loop {
            drop(near.mutex("job").lock().await.unwrap());
        }
    };
    tokio::select! {
        biased;
        never = hog => never,
        guard = soon("the distant waiter enters", far.mutex("job").lock()) => drop(guard.unwrap()),
    }
}

#[tokio::test]
async fn sixteen_clients_all_finish_their_rounds_on_one_name() {
    let rig = Rig::start();
    let tokens = join_all((0..16).map(async |_| {
        let job = rig.client().await.mutex("job");
        let mut tokens = Vec::new();
        for _ in 0..100 {
            let guard = job.lock().await.unwrap();
            tokens.push(guard.token());
            guard.release().await.unwrap();
        }
        tokens
    }));
    let tokens = BTreeSet::from_iter(tokens.await.concat());
    assert_eq!(tokens.len(), 1600);
    rig.until_clean().await;
}

#[tokio::test]
async fn an_attempt_is_not_kept_out_by_what_its_own_client_has_just_dropped() {
    let rig = Rig::start();
    let client = rig.client().await;
    for primitive in Primitive::ALL.repeat(40) {
        let guard =
            primitive.attempt(&client, "job").await.unwrap().expect("a guard is in the way");
        drop(guard);
        start(primitive.request(&client, "job")).cancel().await;
    }
}

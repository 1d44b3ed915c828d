//! What locks cost in round trips, connections and keys.

use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use leasehold::{Client, ErrorKind, Guard};
use leasehold_testkit::eventually_async;
use tokio::time::sleep;

use crate::support::{
    BRIEF, LONG, Primitive, RENEWED, Rig, assert_fails, leftovers, ms, secs, start,
};

async fn lock_many(client: &Client, count: usize, lease: Duration) -> Vec<Guard> {
    let lock = |number| client.mutex(format!("job{number}")).lock().lease(lease);
    let requests = (0..count).map(|number| lock(number).into_future());
    try_join_all(requests).await.unwrap()
}

#[tokio::test]
async fn an_uncontended_acquire_is_one_round_trip_token_included() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    for primitive in Primitive::ALL {
        // A ping may fall into any one measurement, but not into all.
        let mut round_trips = Vec::new();
        for _ in 0..5 {
            let before = rig.proxy.round_trips();
            let guard = primitive.request(&client, "job").await.unwrap();
            round_trips.push(rig.proxy.round_trips() - before);
            assert!(u64::from(guard.token()) > 0);
            guard.release().await.unwrap();
        }
        // Of several names, the first decides between rivals, and the rest go together.
        let expected = if matches!(primitive, Primitive::Mutexes) { 2 } else { 1 };
        assert_eq!(round_trips.iter().min(), Some(&expected), "{primitive:?}");
    }
}

#[tokio::test]
async fn thousands_of_holds_are_renewed_on_the_connections_of_one() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    rig.proxy.set_round_trip(ms(5));
    let guards = lock_many(&client, 3000, secs(5)).await;
    sleep(secs(6)).await;
    assert!(rig.proxy.open_connections() <= 2);
    try_join_all(guards.into_iter().map(Guard::release)).await.unwrap();
    assert_eq!(rig.server.keys(), ["leasehold__server"]);
}

#[tokio::test]
async fn waits_on_a_thousand_names_need_no_more_connections_or_channels() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.proxied_client().await);
    let holders = lock_many(&a, 1000, LONG).await;
    let waiters = start(async move { lock_many(&b, 1000, LONG).await });
    let all_wait = async || leftovers(&rig.server, "").len() == 2000;
    eventually_async("every name has a queue", all_wait).await;
    assert!(rig.proxy.open_connections() <= 2);
    assert!(rig.channels().len() <= 2);
    drop(holders);
    drop(waiters.outcome().await);
    rig.until_clean().await;
}

#[tokio::test]
async fn waits_for_foreign_holders_leave_no_subscription() {
    let rig = Rig::start();
    let client = rig.client().await;
    let java_thread = "0f8fad5b-d9cb-469f-a165-70867728950e:1";
    join_all((0..30).map(async |number| {
        let name = format!("job{number}");
        rig.server.run(&["HSET", &name, java_thread, "1"]);
        rig.server.run(&["EXPIRE", &name, "600"]);
        let request = client.mutex(&name).lock();
        match number % 3 {
            0 => drop(assert_fails(request.timeout(2 * BRIEF).await, ErrorKind::Busy)),
            1 => assert!(tokio::time::timeout(BRIEF, request).await.is_err()),
            _ => {
                rig.server.run(&["PEXPIRE", &name, "700"]);
                drop(request.await.unwrap());
            }
        }
    }))
    .await;
    let unsubscribed = async || rig.channels().iter().all(|name| !name.contains("job"));
    eventually_async("no name's channel is left", unsubscribed).await;
}

#[tokio::test]
async fn parked_waiters_cost_a_few_calls_a_second() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let _holder = job.lock().await.unwrap();
    let _waiters: Vec<_> = (0..100).map(|_| start(job.lock())).collect();
    rig.until_queued(100).await;

    let (began, monitor) = (Instant::now(), rig.monitor());
    sleep(secs(3)).await;
    let calls = monitor.commands_naming("").len() as f64;
    assert!(calls / began.elapsed().as_secs_f64() < 15.0, "{calls} calls");
}

#[tokio::test]
async fn idle_names_cost_no_keys_and_their_tokens_still_rise() {
    let rig = Rig::start();
    let client = rig.client().await;
    let first = client.mutex("job0").lock().await.unwrap().token();
    try_join_all((1..2000).map(async |number| {
        let request =
            Primitive::ALL[number % Primitive::ALL.len()].request(&client, &format!("job{number}"));
        request.await?.release().await
    }))
    .await
    .unwrap();
    assert_eq!(rig.server.keys(), ["leasehold__server"]);
    assert!(client.mutex("job0").lock().await.unwrap().token() > first);
}

#[tokio::test]
async fn requests_behind_a_backlog_do_not_blame_a_server_that_is_answering() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    rig.proxy.set_round_trip(ms(600));
    // Each round trip takes 512, so the last ones go out after more than a lease.
    let lock =
        async |number| client.mutex(format!("job{number}")).lock().lease(RENEWED).await.map(drop);
    try_join_all((0..1600).map(lock)).await.unwrap();
}

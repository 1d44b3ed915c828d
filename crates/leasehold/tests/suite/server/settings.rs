//! The settings of a request and of a client.

use std::time::{Duration, Instant};

use leasehold::{Client, Loss};
use leasehold_testkit::{eventually, soon};
use tokio::time::sleep;

use crate::support::{BRIEF, LONG, Primitive, RENEWED, Rig, connect, ms, secs, start, with_query};

/// Allows for the time since the key's deadline was set.
#[track_caller]
fn assert_about(ttl: Duration, expected: Duration) {
    assert!(ttl <= expected && ttl + secs(15) > expected, "{ttl:?}");
}

#[tokio::test]
async fn a_lease_is_thirty_seconds_unless_the_client_or_the_request_says_otherwise() {
    let rig = Rig::start();
    let plain = rig.client().await;
    let by_url = connect(&with_query(&rig.url(), "lease=2m")).await;
    let by_builder = Client::builder(rig.url()).lease(secs(180)).connect().await;
    let requests = [
        (plain.mutex("job").lock().fixed_lease(secs(3600)), 3600),
        (plain.mutex("job").lock(), 30),
        (by_url.mutex("job").lock(), 120),
        (by_url.mutex("job").lock().lease(secs(60)), 60),
        (by_builder.unwrap().mutex("job").lock(), 180),
        (plain.mutex("job").lock().lease(secs(90 * 86_400)), 90 * 86_400),
    ];
    for (request, seconds) in requests {
        let guard = request.await.unwrap();
        let on_server = rig.ttl("job");
        assert_about(on_server, secs(seconds));
        assert!(guard.remaining() < on_server);
        guard.release().await.unwrap();
    }
}

#[tokio::test]
async fn a_fixed_lease_is_never_prolonged() {
    let rig = Rig::start();
    let job = rig.proxied_client().await.mutex("job");
    let guard = job.lock().fixed_lease(LONG).await.unwrap();
    sleep(BRIEF).await;
    rig.proxy.cut();
    guard.confirm().await.unwrap();
    assert!(guard.remaining() <= LONG - BRIEF);
}

#[tokio::test]
async fn max_hold_lets_renewal_go_on_until_it_is_reached() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let asked = Instant::now();
    let guard = job.lock().lease(RENEWED).max_hold(2 * RENEWED).await;
    let guard = guard.unwrap();
    assert_eq!(soon("it ends", guard.lost()).await, Loss::MaxHold);
    assert!(asked.elapsed() > RENEWED * 3 / 2);
    rig.until_clean().await;
}

#[tokio::test]
async fn max_hold_counts_from_the_grant() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let holder = job.lock().await.unwrap();
    let waiter = start(job.lock().max_hold(RENEWED));
    sleep(RENEWED).await;
    holder.release().await.unwrap();
    waiter.outcome().await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn hold_at_least_outlasts_release_drop_close_and_crash() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let lock = async |name| {
        let request = client.mutex(name).lock().lease(RENEWED);
        request.hold_at_least(LONG).await.unwrap()
    };
    let _crashed = lock("crashed").await;
    assert_about(rig.ttl("crashed"), LONG);
    lock("released").await.release().await.unwrap();
    drop(lock("dropped").await);
    let _closed = lock("closed").await;
    client.close().await;

    let other = rig.client().await;
    for name in ["released", "dropped", "closed"] {
        assert_about(rig.ttl(name), LONG);
        assert!(other.mutex(name).try_lock().await.unwrap().is_none());
    }
}

#[tokio::test]
async fn hold_at_least_is_written_before_a_waiter_gets_its_guard() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let holder = job.lock().await.unwrap();
    let waiter = start(job.lock().hold_at_least(LONG));
    rig.until_queued(1).await;
    holder.release().await.unwrap();
    waiter.outcome().await.unwrap().release().await.unwrap();
    assert_about(rig.ttl("job"), LONG);
}

#[tokio::test]
async fn hold_at_least_costs_nothing_once_it_has_passed() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let guard = job.lock().hold_at_least(BRIEF).await.unwrap();
    sleep(BRIEF + ms(10)).await;
    guard.release().await.unwrap();
    assert!(rig.holds("job").is_empty());
}

#[tokio::test]
async fn a_hold_names_its_process_token_and_label() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let guard = job.lock().label("nightly").await.unwrap();
    let (id, value) = rig.holds("job").into_iter().next().unwrap();
    assert!(id.contains(&format!(":{}:", std::process::id())), "{id}");
    assert_eq!(value, format!("token={} label=nightly", guard.token()));
    assert_eq!(rig.server.query::<String>(&["HGET", "job", "mode"]), "write");
}

#[tokio::test]
async fn a_label_is_only_text() {
    let rig = Rig::start();
    let client = rig.client().await;
    let label = "x finished revoked until=99999999999999 permits=3 value=\n100% 库存";
    for primitive in Primitive::ALL {
        let holder = primitive.rival().request(&client, "job").label(label);
        let holder = holder.await.unwrap();
        let waiter = start(primitive.request(&client, "job").label(label));
        rig.until_queued(1).await;
        holder.release().await.unwrap();
        let guard = waiter.outcome().await.unwrap();
        guard.confirm().await.unwrap();
        guard.release().await.unwrap();
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn a_prefix_goes_before_every_key_and_channel() {
    let rig = Rig::start();
    let by_url = connect(&with_query(&rig.url(), "prefix=app:")).await;
    let by_builder = Client::builder(rig.url()).prefix("app:").connect().await;
    let _holder = by_url.rwlock("job").read().await.unwrap();
    let _waiter = start(by_builder.unwrap().mutex("job").lock());
    rig.until_queued(1).await;
    eventually("a client listens", || !rig.channels().is_empty());

    let names = [rig.server.keys(), rig.channels()].concat();
    assert!(names.iter().all(|name| name.starts_with("app:")), "{names:?}");
    let unprefixed = rig.client().await.mutex("job").try_lock().await;
    assert!(unprefixed.unwrap().is_some());
}

#[tokio::test]
async fn databases_keep_their_locks_apart() {
    let rig = Rig::start();
    let second = connect(&format!("{}/1?restart_grace=0", rig.proxy.url())).await;
    let guard = second.mutex("job").lock().await.unwrap();
    let first = rig.client().await.mutex("job").try_lock().await;
    assert!(first.unwrap().is_some());
    rig.proxy.cut();
    guard.confirm().await.unwrap();
}

#[tokio::test]
async fn leases_reach_the_server_to_the_millisecond() {
    let rig = Rig::start();
    let client = rig.client().await;
    for (lease, sent) in [(ms(100), 100), (ms(500), 500), (Duration::from_micros(1_234_500), 1235)]
    {
        let monitor = rig.monitor();
        drop(client.mutex("job").lock().lease(lease).await.unwrap());
        assert!(!monitor.commands_naming(&format!("write 0 0 {sent} ")).is_empty(), "{lease:?}");
    }
}

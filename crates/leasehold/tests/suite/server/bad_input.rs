//! Bad input gets an error that names the cause, before anything is sent.

use std::time::Duration;

use leasehold::{Client, ErrorKind, Guard, Request};
use leasehold_testkit::{Port, Server};

use crate::support::{LONG, Primitive, Rig, assert_fails_saying, connect, ms, secs};

/// A client with no server, so that a request that is sent ends as unreachable.
fn offline() -> (Client, Port) {
    let port = Port::reserve();
    let url = format!("redis://{}?lease=1s", port.addr());
    (Client::connect_lazy(&url).unwrap(), port)
}

#[track_caller]
fn assert_refused<T>(result: Result<T, leasehold::Error>, words: &[&str]) {
    assert_fails_saying(result, ErrorKind::Invalid, words);
}

#[tokio::test]
async fn bad_names_are_refused() {
    let (client, _port) = offline();
    let too_long = "n".repeat(4097);
    let names = [("", "empty"), (&too_long, "4096"), ("leasehold__server", "leasehold__")];
    for primitive in Primitive::ALL {
        for (name, cause) in names {
            assert_refused(primitive.request(&client, name).await, &[cause]);
            assert_refused(primitive.attempt(&client, name).await, &[cause]);
        }
    }
}

#[test]
fn zero_tiny_and_huge_durations_are_refused() {
    type Setting = fn(Request<Guard>, Duration) -> Request<Guard>;
    let (client, _port) = offline();
    let tiny = [Duration::ZERO, Duration::from_micros(500), ms(99)];
    let huge = [secs(365 * 86_400), Duration::MAX];
    let settings: [(Setting, &str, &[Duration]); 7] = [
        (Request::lease, "lease", &tiny),
        (Request::lease, "lease", &huge),
        (Request::fixed_lease, "lease", &tiny),
        (Request::fixed_lease, "lease", &huge),
        (Request::max_hold, "max_hold", &tiny),
        (Request::max_hold, "max_hold", &[Duration::MAX]),
        (Request::hold_at_least, "hold_at_least", &huge),
    ];
    for (set, name, durations) in settings {
        for duration in durations {
            assert_refused(set(client.mutex("job").lock(), *duration).wait(), &[name]);
        }
    }
}

#[tokio::test]
async fn any_timeout_is_accepted() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    for timeout in [Duration::ZERO, LONG, secs(365 * 86_400), Duration::MAX] {
        let guard = job.lock().timeout(timeout).await.unwrap();
        guard.release().await.unwrap();
    }
}

#[test]
fn a_huge_label_is_refused() {
    let (client, _port) = offline();
    let request = client.mutex("job").lock().label("x".repeat(1 << 20));
    assert_refused(request.wait(), &["label"]);
}

#[test]
fn impossible_numbers_of_permits_are_refused() {
    let (client, _port) = offline();
    assert_refused(client.semaphore("pool", 3).acquire(0).wait(), &["permit"]);
    assert_refused(client.semaphore("pool", 3).acquire(4).wait(), &["3", "4"]);
    assert_refused(client.semaphore("pool", 3).try_acquire(4).wait(), &["3", "4"]);
    assert_refused(client.semaphore("pool", 0).acquire(1).wait(), &["limit"]);
    assert_refused(client.semaphore("pool", 0).resize().wait(), &["limit"]);
}

#[test]
fn no_names_or_too_many_are_refused() {
    let (client, _port) = offline();
    assert_refused(client.mutexes([""; 0]).lock().wait(), &["name"]);
    let names = (0..100_000).map(|number| number.to_string());
    assert_refused(client.mutexes(names).lock().wait(), &["names"]);
}

#[test]
fn malformed_urls_are_refused() {
    let urls = [
        ("", "URL"),
        ("127.0.0.1:1", "redis://"),
        ("http://127.0.0.1:1", "http"),
        ("redis://", "host"),
        ("redis://127.0.0.1:99999", "port"),
        ("redis://127.0.0.1:1/first", "database"),
        ("redis://127.0.0.1:1?leese=1s", "leese"),
        ("redis://127.0.0.1:1?lease=soon", "lease"),
        ("redis://127.0.0.1:1?lease=0", "lease"),
        ("redis://127.0.0.1:1?restart_grace=-1", "restart_grace"),
        ("redis://127.0.0.1:1?allow_eviction=perhaps", "allow_eviction"),
    ];
    for (url, cause) in urls {
        assert_refused(Client::connect_lazy(url), &[cause]);
        assert_refused(Client::connect(url).wait(), &[cause]);
    }
}

#[tokio::test]
async fn other_spellings_of_a_url_reach_the_same_lock() {
    let rig = Rig::start();
    let _holder = rig.client().await.mutex("job").lock().await.unwrap();
    let address = rig.server.addr();
    for url in [
        format!("redis://{address}/"),
        format!("redis://{address}/0"),
        format!("redis://{address}/0/"),
        format!("REDIS://{address}"),
        format!("valkey://{address}"),
        format!(" redis://{address}\n"),
        format!("redis://{address}?"),
    ] {
        let attempt = connect(&url).await.mutex("job").try_lock().await;
        assert!(attempt.unwrap().is_none(), "{url:?}");
    }
}

#[tokio::test]
async fn a_unix_socket_reaches_the_same_lock() {
    let rig = Rig::on(Server::with_args(["--unixsocket", "socket"]));
    let _holder = rig.client().await.mutex("job").lock().await.unwrap();
    let url = format!("unix://{}", rig.server.dir().join("socket").display());
    let attempt = connect(&url).await.mutex("job").try_lock().await;
    assert!(attempt.unwrap().is_none());
}

#[test]
fn a_database_that_does_not_exist_is_named() {
    let rig = Rig::start();
    let outcome = Client::connect(format!("{}/99", rig.server.url())).wait();
    assert_refused(outcome, &["database"]);
}

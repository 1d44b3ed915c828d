//! Locks that are plain strings with an expiry: redis-py's, and the hand-made recipe.

use std::time::Duration;

use leasehold::ErrorKind;
use leasehold_testkit::{Server, eventually};

use crate::counter;
use crate::peer::{Peer, client, waiter};

#[test]
fn redis_py_is_waited_for_and_not_harmed() {
    let server = Server::start();
    let (mut python, lock) = (Peer::redis_py(&server.url()), client(&server.url()).mutex("shared"));
    python.run("lock lock shared");
    let value: String = server.query(&["GET", "shared"]);

    let busy = lock.lock().timeout(Duration::from_secs(1)).wait().unwrap_err();
    assert_eq!(busy.kind(), ErrorKind::Busy);
    assert!(busy.to_string().contains("expiring string"), "{busy}");
    assert_eq!(server.query::<String>(&["GET", "shared"]), value);
    assert!(server.query::<i64>(&["TTL", "shared"]) > 3000);

    let next = waiter(lock.lock());
    eventually("our waiter to queue", || server.query(&["EXISTS", "leasehold__queue:{shared}"]));
    python.run("unlock lock shared");
    next.join().unwrap().release().wait().unwrap();
}

#[test]
fn redis_py_and_the_recipe_are_refused_while_we_hold() {
    let server = Server::start();
    let (mut python, ours) = (Peer::redis_py(&server.url()), client(&server.url()));
    for request in [ours.mutex("shared").lock(), ours.rwlock("shared").read()] {
        let guard = request.wait().unwrap();
        assert_eq!(python.ask("try lock shared"), "busy");
        assert_eq!(
            server.query::<Option<String>>(&["SET", "shared", "me", "NX", "EX", "60"]),
            None
        );
        guard.release().wait().unwrap();
    }
    python.run("try lock shared");
}

#[test]
fn many_waiters_for_a_string_poll_as_one() {
    let server = Server::start();
    let lock = client(&server.url()).mutex("shared");
    server.run(&["SET", "shared", "me", "NX", "EX", "3600"]);
    let waiters: Vec<_> = (0..20)
        .map(|_| lock.lock())
        .map(|request| std::thread::spawn(|| request.wait().map(drop)))
        .collect();
    // Each waiter has an entry and a mark.
    eventually("all to queue", || {
        server.query::<u32>(&["ZCARD", "leasehold__queue:{shared}"]) == 40
    });

    server.run(&["CONFIG", "SET", "slowlog-log-slower-than", "0"]);
    let mut polls = Vec::new();
    eventually("ten polls", || {
        let log = format!("{:?}", server.query::<redis::Value>(&["SLOWLOG", "GET", "128"]));
        server.run(&["SLOWLOG", "RESET"]);
        let places = log.split("acquire 1 2 ").skip(1).filter_map(|rest| rest.split(' ').next());
        polls.extend(places.map(str::to_owned));
        polls.len() >= 10
    });
    // A waiter whose entry was refreshed too late asks once, so only repeats count.
    polls.sort();
    let pollers = polls.chunk_by(|a, b| a == b).filter(|same| same.len() > 2).count();
    assert_eq!(pollers, 1, "{polls:?}");

    server.run(&["DEL", "shared"]);
    waiters.into_iter().for_each(|waiter| waiter.join().unwrap().unwrap());
}

#[test]
fn redis_py_and_we_lose_no_update() {
    let server = Server::start();
    let mut python = Peer::redis_py(&server.url());
    counter::loses_no_update(
        &mut python,
        &[client(&server.url())],
        server.dir(),
        Duration::from_millis(5),
    );
}

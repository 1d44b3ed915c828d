//! Separate processes add to one counter, by reading it and then writing it.

use std::thread;

use leasehold::Client;
use leasehold_testkit::Worker;
use redis::Commands;

use crate::support::{Rig, ms};

const PROCESSES: usize = 4;
const ROUNDS: usize = 100;

fn add(server_url: &str, lock_url: &str, locked: bool) {
    let client = Client::connect(lock_url).wait().unwrap();
    let server = redis::Client::open(server_url).unwrap();
    let mut connection = server.get_connection().unwrap();
    Worker::say("ready");
    Worker::listen();
    for _ in 0..ROUNDS {
        let _guard = locked.then(|| client.mutex("lock:counter").lock().wait().unwrap());
        let count: usize = connection.get("counter").unwrap();
        thread::sleep(ms(1));
        connection.set::<_, _, ()>("counter", count + 1).unwrap();
    }
}

/// The final count, or `None` in a worker.
fn count(locked: bool) -> Option<usize> {
    if let Some([server_url, lock_url]) = Worker::args() {
        add(&server_url, &lock_url, locked);
        return None;
    }
    let rig = Rig::start();
    rig.server.run(&["SET", "counter", "0"]);
    let mut workers = [(); PROCESSES].map(|()| Worker::spawn([&rig.server.url(), &rig.url()]));
    for worker in &workers {
        worker.hear();
    }
    for worker in &mut workers {
        worker.tell("go");
    }
    workers.into_iter().for_each(Worker::finish);
    Some(rig.server.query(&["GET", "counter"]))
}

#[test]
fn under_the_lock_no_update_is_lost() {
    if let Some(count) = count(true) {
        assert_eq!(count, PROCESSES * ROUNDS);
    }
}

#[test]
fn without_the_lock_updates_are_lost() {
    if let Some(count) = count(false) {
        assert!(count < PROCESSES * ROUNDS);
    }
}

//! Clients whose wall clocks are wrong, by way of libfaketime.

use std::thread;
use std::time::{Duration, SystemTime};

use leasehold::Client;
use leasehold_testkit::{PATIENCE, Server, Worker, eventually};

const LEASE: Duration = Duration::from_secs(2);
/// Five minutes ahead, five behind, and one that steps ten minutes whenever it is read.
const CLOCKS: [&str; 3] = ["+5m", "-5m", "@2001-01-01 00:00:00 i600"];

fn wall_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn work(url: &str) {
    Worker::say(&wall_clock().to_string());
    let client = Client::builder(url).lease(LEASE).connect().wait().unwrap();
    let permit = client.semaphore("seats", 3).acquire(1).wait().unwrap();
    let turn = client.mutex("job").lock().wait().unwrap();
    turn.release().wait().unwrap();
    permit.confirm().wait().unwrap();
    Worker::say("entered");
    Worker::listen();
    // It ends without a release.
    std::process::exit(0);
}

#[test]
fn wrong_clocks_end_no_hold_early_or_late_and_change_no_turn() {
    if let Some([url]) = Worker::args() {
        return work(&url);
    }
    let library = std::env::var("LEASEHOLD_TEST_FAKETIME").expect("run scripts/matrix");
    let server = Server::start();
    let url = format!("{}?restart_grace=0", server.url());
    let client = Client::connect(&url).wait().unwrap();
    let holder = client.mutex("job").lock().wait().unwrap();
    let waiters = || client.status("job").wait().unwrap().waiters;

    let mut workers = Vec::new();
    for clock in CLOCKS {
        let faking = [("LD_PRELOAD", &*library), ("FAKETIME", clock), ("DONT_FAKE_MONOTONIC", "1")];
        let worker = Worker::start(Worker::command([&url]).envs(faking));
        assert!(worker.hear().parse::<u64>().unwrap().abs_diff(wall_clock()) > 200);
        let earlier = workers.len();
        workers.push(worker);
        eventually("it waits", || waiters().len() > earlier);
    }
    let order = || waiters().into_iter().map(|waiter| waiter.process.pid).collect::<Vec<_>>();
    let first_seen = order();
    thread::sleep(2 * LEASE);
    assert_eq!(order(), first_seen);
    let seats = client.semaphore("seats", 3);
    assert!(seats.try_acquire(1).wait().unwrap().is_none());

    holder.release().wait().unwrap();
    for mut worker in workers {
        assert_eq!(worker.hear(), "entered");
        worker.tell("end");
        worker.finish();
    }
    drop(seats.acquire(3).timeout(PATIENCE).wait().unwrap());
}

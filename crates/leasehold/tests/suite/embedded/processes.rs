//! Processes that are killed or stopped in the middle of a call to a directory.

use std::fs::File;
use std::path::Path;
use std::thread;

use leasehold::{Client, ErrorKind, Loss};
use leasehold_testkit::{Worker, eventually, soon};
use tempfile::TempDir;

use super::file::{STATE, url};
use crate::support::{BRIEF, LONG, assert_fails_saying, connect, ms};

/// The worker's side: it makes calls without a pause, for as long as the test lives.
fn make_calls(url: &str) {
    let client = Client::connect(url).wait().unwrap();
    let name = format!("churn{}", std::process::id());
    thread::spawn(move || {
        Worker::say("started");
        // The long label makes snapshots frequent.
        while client.mutex(&name).lock().label("x".repeat(200)).wait().is_ok() {}
    });
    Worker::listen();
}

/// Returns a worker that is stopped while it has the file locked.
fn stop_a_worker_mid_call(directory: &Path) -> Worker {
    let worker = Worker::spawn([&url(directory)]);
    worker.hear();
    let is_locked = || File::open(directory.join(STATE)).unwrap().try_lock().is_err();
    eventually("the worker is caught in a call", || {
        worker.process.pause();
        // The test's own client has the lock for a moment at most.
        let is_caught = (0..10).all(|_| {
            thread::sleep(ms(2));
            is_locked()
        });
        if !is_caught {
            worker.process.resume();
        }
        is_caught
    });
    worker
}

#[tokio::test]
async fn kills_in_the_middle_of_calls_leave_the_state_whole() {
    if let Some([url]) = Worker::args() {
        return make_calls(&url);
    }
    let directory = TempDir::new().unwrap();
    let url = url(directory.path());
    let guard = connect(&url).await.mutex("kept").lock().await.unwrap();
    let mut token = guard.token();
    for _ in 0..15 {
        stop_a_worker_mid_call(directory.path()).process.kill();

        let newcomer = connect(&url).await;
        assert!(newcomer.mutex("kept").try_lock().await.unwrap().is_none());
        let next = newcomer.mutex("job").lock().await.unwrap();
        assert!(next.token() > token);
        token = next.token();
        next.release().await.unwrap();
    }
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_process_stopped_mid_call_costs_others_their_time_but_hangs_nobody() {
    if let Some([url]) = Worker::args() {
        return make_calls(&url);
    }
    let directory = TempDir::new().unwrap();
    let client = connect(&url(directory.path())).await;
    let lasting = client.mutex("lasting").lock().lease(LONG).await.unwrap();
    let brief = client.mutex("brief").lock().lease(BRIEF).await.unwrap();
    let worker = stop_a_worker_mid_call(directory.path());

    assert_eq!(soon("the lease ends", brief.lost()).await, Loss::Expired);
    let newcomer = Client::connect_lazy(url(directory.path())).unwrap();
    let refusal = soon("it gives up", newcomer.mutex("job").try_lock()).await;
    assert_fails_saying(refusal, ErrorKind::Unreachable, &["stopped process"]);
    soon("closing ends", newcomer.close()).await;

    worker.process.resume();
    let successor = soon("the store is back", client.mutex("brief").lock()).await.unwrap();
    assert!(successor.token() > brief.token());
    assert!(client.mutex("job").try_lock().await.unwrap().is_some(), "a late call took the lock");
    lasting.release().await.unwrap();
}

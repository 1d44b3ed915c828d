//! The library needs no particular runtime, or any.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use leasehold::{Client, Error, Loss, RunError};
use leasehold_testkit::eventually;

use crate::support::{BRIEF, Primitive, Rig, longest_queue, ms, secs};

fn connect(rig: &Rig) -> Client {
    Client::connect(rig.url()).wait().unwrap()
}

#[test]
fn everything_works_with_no_runtime() {
    let rig = Rig::start();
    let client = connect(&rig);
    for primitive in Primitive::ALL {
        let guard = primitive.request(&client, "job").wait().unwrap();
        assert!(client.mutex("job").try_lock().wait().unwrap().is_none());
        guard.confirm().wait().unwrap();
        guard.release().wait().unwrap();
    }
    let guard = client.mutex("job").lock().fixed_lease(BRIEF).wait();
    assert_eq!(guard.unwrap().lost().wait(), Loss::Expired);
    client.close().wait();
}

#[test]
fn futures_run_on_an_executor_that_is_not_tokio() {
    let rig = Rig::start();
    pollster::block_on(async {
        let job = Client::connect(rig.url()).await.unwrap().mutex("job");
        let _holder = job.lock().fixed_lease(BRIEF).await.unwrap();
        let work = job.lock().run(async |lease| lease.check());
        work.await.unwrap();
    });
}

#[tokio::test]
async fn blocking_inside_a_runtime_neither_panics_nor_deadlocks() {
    let rig = Rig::start();
    let guard = connect(&rig).mutex("job").lock().wait().unwrap();
    guard.release().wait().unwrap();
}

#[test]
fn a_guard_outlives_the_runtime_that_took_it() {
    let rig = Rig::start();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let guard = runtime.block_on(async { rig.client().await.mutex("job").lock().await });
    drop(runtime);
    guard.unwrap().release().wait().unwrap();
}

#[test]
fn a_hold_belongs_to_its_guard_and_not_to_a_thread() {
    let rig = Rig::start();
    let job = connect(&rig).mutex("job");
    let guard = job.lock().wait().unwrap();
    assert!(job.try_lock().wait().unwrap().is_none());
    let elsewhere = thread::spawn(move || guard.release().wait());
    elsewhere.join().unwrap().unwrap();
    assert!(job.try_lock().wait().unwrap().is_some());
}

#[test]
fn a_thread_that_is_woken_for_nothing_goes_on_waiting() {
    let rig = Rig::start();
    let job = connect(&rig).mutex("job");
    let (holder, request) = (job.lock().wait().unwrap(), job.lock());
    let waiter = thread::spawn(move || request.wait());
    eventually("it waits", || longest_queue(&rig.server, "") == 1);
    waiter.thread().unpark();
    holder.confirm().wait().unwrap();
    assert!(!waiter.is_finished());
    drop(holder);
    drop(waiter.join().unwrap().unwrap());
}

#[test]
fn ninety_nine_threads_are_all_served_one_at_a_time() {
    let rig = Rig::start();
    let (job, inside) = (connect(&rig).mutex("job"), AtomicUsize::new(0));
    thread::scope(|scope| {
        for _ in 0..99 {
            scope.spawn(|| {
                let _guard = job.lock().timeout(secs(60)).wait().unwrap();
                assert_eq!(inside.fetch_add(1, SeqCst), 0);
                thread::sleep(ms(1));
                inside.fetch_sub(1, SeqCst);
            });
        }
    });
}

#[test]
fn of_threads_that_try_at_once_exactly_one_wins() {
    let rig = Rig::start();
    let (job, ready) = (connect(&rig).mutex("job"), Barrier::new(10));
    let attempt = || {
        ready.wait();
        job.try_lock().wait().unwrap()
    };
    let guards = thread::scope(|scope| {
        let threads = [(); 10].map(|()| scope.spawn(attempt));
        threads.map(|thread| thread.join().unwrap())
    });
    assert_eq!(guards.iter().flatten().count(), 1);
}

#[test]
fn blocking_work_is_told_apart_from_work_that_outlived_its_lease() {
    let rig = Rig::start();
    let job = connect(&rig).mutex("job");
    let done = job.lock().run_blocking(|lease| lease.check().map(|()| 7));
    assert_eq!(done.unwrap(), 7);

    let late = job.lock().fixed_lease(BRIEF).run_blocking(|lease| {
        lease.lost().wait();
        Ok::<_, Error>(7)
    });
    let Err(RunError::FinishedAfterLoss { outcome, loss }) = late else {
        panic!("{late:?}");
    };
    assert_eq!((outcome.unwrap(), loss), (7, Loss::Expired));
}

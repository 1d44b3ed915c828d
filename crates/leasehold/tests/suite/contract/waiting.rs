//! Waiting for a holder.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use leasehold::ErrorKind;
use leasehold_testkit::{eventually, soon};
use tokio::time::sleep;

use super::Case;
use crate::support::{BRIEF, assert_fails, ms, start};

pub(super) async fn a_waiter_enters_when_the_holder_leaves(case: &Case) {
    let holder = case.rival().await.unwrap();
    let waiter = start(case.request());
    assert!(case.attempt().await.is_none());
    assert!(waiter.is_pending().await);

    let earlier = holder.token();
    holder.release().await.unwrap();
    let guard = waiter.outcome().await.unwrap();
    assert!(guard.token() > earlier);
    case.assert_rival_is_kept_out().await;
    guard.release().await.unwrap();
}

pub(super) async fn a_blocking_waiter_needs_no_runtime(case: &Case) {
    let holder = case.rival().await.unwrap();
    let request = case.request();
    let waiter = thread::spawn(move || request.wait()?.release().wait());
    assert!(case.attempt().await.is_none());
    assert!(!waiter.is_finished());
    holder.release().await.unwrap();
    eventually("the thread has had its turn", || waiter.is_finished());
    waiter.join().unwrap().unwrap();
}

pub(super) async fn a_wait_that_times_out_is_busy(case: &Case) {
    let holder = case.rival().await.unwrap();
    for timeout in [Duration::ZERO, BRIEF] {
        let asked = Instant::now();
        let outcome = soon("the wait ends", case.request().timeout(timeout)).await;
        assert_fails(outcome, ErrorKind::Busy);
        assert!(asked.elapsed() >= timeout);
    }
    holder.release().await.unwrap();
}

pub(super) async fn a_cancelled_waiter_takes_nothing(case: &Case) {
    let holder = case.rival().await.unwrap();
    let waiter = start(case.request());
    assert!(case.attempt().await.is_none());
    waiter.cancel().await;
    holder.release().await.unwrap();
    drop(soon("the rival enters again", case.rival()).await.unwrap());
}

pub(super) async fn closing_ends_a_wait(case: &Case) {
    let holder = case.rival().await.unwrap();
    let waiter = start(case.request());
    assert!(case.attempt().await.is_none());
    case.client.close().await;
    assert_fails(waiter.outcome().await, ErrorKind::Closed);
    holder.release().await.unwrap();
}

pub(super) async fn contenders_never_overlap(case: &Case) {
    let (ours, rivals, last_token) = (Cell::new(0), Cell::new(0), Cell::new(None));
    let contend = async |is_rival: bool| {
        for _ in 0..8 {
            let (request, inside) = match is_rival {
                true => (case.rival(), &rivals),
                false => (case.request(), &ours),
            };
            let guard = request.await.unwrap();
            assert_eq!(rivals.get(), 0);
            if is_rival {
                assert_eq!(ours.get(), 0);
                assert!(last_token.get() < Some(guard.token()));
            }
            last_token.set(last_token.get().max(Some(guard.token())));
            inside.set(inside.get() + 1);
            sleep(ms(1)).await;
            inside.set(inside.get() - 1);
            guard.release().await.unwrap();
        }
    };
    join_all([true, false, true, false].map(contend)).await;
}

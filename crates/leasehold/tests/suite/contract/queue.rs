//! First come, first served.

use leasehold_testkit::soon;

use super::Case;
use crate::support::start;

pub(super) async fn waiters_enter_in_order_of_arrival(case: &Case) {
    let mut holder = case.rival().await.unwrap();
    let mut waiters = Vec::new();
    for _ in 0..3 {
        for request in [case.request(), case.rival()] {
            waiters.push(start(request));
            case.until_queued(waiters.len()).await;
        }
    }
    // Whoever entered out of turn would keep the name, and the next in line out.
    for waiter in waiters {
        assert!(waiter.is_pending().await);
        holder.release().await.unwrap();
        holder = waiter.outcome().await.unwrap();
    }
}

pub(super) async fn a_holder_that_comes_straight_back_goes_last(case: &Case) {
    let holder = case.rival().await.unwrap();
    let waiter = start(case.request());
    case.until_queued(1).await;
    drop(holder);
    let again = start(case.rival());
    let guard = waiter.outcome().await.unwrap();
    assert!(again.is_pending().await);
    guard.release().await.unwrap();
    drop(again.outcome().await.unwrap());
}

pub(super) async fn a_waiter_that_leaves_holds_nobody_up(case: &Case) {
    let holder = case.rival().await.unwrap();
    let leaver = start(case.request());
    case.until_queued(1).await;
    let stayer = start(case.rival());
    case.until_queued(2).await;
    leaver.cancel().await;
    case.until_queued(1).await;

    holder.release().await.unwrap();
    stayer.outcome().await.unwrap().release().await.unwrap();
    drop(soon("a newcomer enters", case.request()).await.unwrap());
}

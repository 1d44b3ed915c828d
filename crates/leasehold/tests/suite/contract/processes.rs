//! Holders and waiters that die or freeze.

use leasehold::{Client, ErrorKind};
use leasehold_testkit::{Worker, soon};

use super::Case;
use super::case::NAME;
use crate::support::{Primitive, assert_fails, secs, start};

/// The worker's side of every case. It expects to have lost its hold when it is told to go on.
pub(super) fn hold_until_told(primitive: Primitive, url: &str) {
    let client = Client::connect(url).wait().unwrap();
    let guard = primitive.request(&client, NAME).lease(secs(1)).wait();
    let guard = guard.unwrap();
    Worker::say(&guard.token().to_string());
    Worker::listen();
    assert_fails(guard.check(), ErrorKind::Lost);
    assert_fails(guard.release().wait(), ErrorKind::Lost);
}

pub(super) async fn a_killed_holder_frees_the_name(case: &Case) {
    let mut holder = Worker::spawn([&case.url]);
    let token: u64 = holder.hear().parse().unwrap();
    holder.process.kill();
    let successor = soon("the lease ends", case.rival()).await.unwrap();
    assert!(u64::from(successor.token()) > token);
}

pub(super) async fn a_frozen_holder_wakes_to_its_loss(case: &Case) {
    let mut holder = Worker::spawn([&case.url]);
    holder.hear();
    holder.process.pause();
    let successor = soon("the lease ends", case.rival()).await.unwrap();
    holder.tell("go on");
    holder.process.resume();
    holder.finish();
    successor.release().await.unwrap();
}

pub(super) async fn a_killed_waiter_is_passed_over(case: &Case) {
    let holder = case.rival().await.unwrap();
    let mut first = Worker::spawn([&case.url]);
    case.until_queued(1).await;
    let second = start(case.rival());
    case.until_queued(2).await;
    first.process.kill();
    holder.release().await.unwrap();
    drop(second.outcome().await.unwrap());
}

//! Taking, keeping and ending a hold.

use std::time::Instant;

use leasehold::{ErrorKind, Loss, Owner};
use leasehold_testkit::soon;
use tokio::time::sleep;

use super::Case;
use super::case::NAME;
use crate::support::{BRIEF, RENEWED, assert_fails, assert_lost, ms};

pub(super) async fn excludes_a_rival_until_released(case: &Case) {
    let guard = case.attempt().await.expect("the name is free");
    case.assert_rival_is_kept_out().await;
    guard.check().unwrap();
    guard.confirm().await.unwrap();
    guard.release().await.unwrap();

    let rival = case.rival().await.unwrap();
    assert!(case.attempt().await.is_none());
    rival.release().await.unwrap();
}

pub(super) async fn dropping_the_guard_releases(case: &Case) {
    let guard = case.request().await.unwrap();
    let lease = guard.lease();
    drop(guard);
    assert_lost(lease.check(), Loss::Released);
    drop(soon("the rival enters", case.rival()).await.unwrap());
}

pub(super) async fn tokens_rise_with_every_grant(case: &Case) {
    let mut tokens = Vec::new();
    for _ in 0..5 {
        for request in [case.request(), case.request(), case.rival()] {
            let guard = request.await.unwrap();
            tokens.push(u64::from(guard.token()));
            guard.release().await.unwrap();
        }
    }
    assert!(tokens.is_sorted_by(|a, b| a < b), "{tokens:?}");
    assert!(tokens.iter().all(|token| *token < 1 << 53), "{tokens:?}");
}

pub(super) async fn is_renewed_past_its_lease(case: &Case) {
    let guard = case.request().lease(RENEWED).await.unwrap();
    sleep(RENEWED + ms(200)).await;
    case.assert_rival_is_kept_out().await;
    assert!(guard.remaining() <= RENEWED);
    guard.release().await.unwrap();
}

pub(super) async fn a_fixed_lease_ends_and_its_holder_hears_first(case: &Case) {
    let asked = Instant::now();
    let late = case.request().fixed_lease(BRIEF).await.unwrap();
    let successor = soon("the lease ends", case.rival()).await.unwrap();
    assert_lost(late.check(), Loss::Expired);
    assert!(asked.elapsed() >= BRIEF - ms(1));
    assert!(successor.token() > late.token());
    assert_eq!(late.lost().await, Loss::Expired);

    assert_lost(late.confirm().await, Loss::Expired);
    assert_lost(late.release().await, Loss::Expired);
    successor.confirm().await.unwrap();
}

pub(super) async fn max_hold_ends_a_renewed_hold(case: &Case) {
    let guard = case.request().max_hold(2 * BRIEF).await.unwrap();
    let _successor = soon("the hold ends", case.rival()).await.unwrap();
    assert_lost(guard.check(), Loss::MaxHold);
}

pub(super) async fn hold_at_least_outlasts_the_release(case: &Case) {
    let asked = Instant::now();
    let guard = case.request().hold_at_least(BRIEF).await.unwrap();
    guard.release().await.unwrap();
    drop(soon("the rival enters", case.rival()).await.unwrap());
    assert!(asked.elapsed() >= BRIEF - ms(1));
}

pub(super) async fn one_owner_shares_one_hold(case: &Case) {
    let owner = Owner::new();
    let outer = case.request().owner(&owner).await.unwrap();
    let inner = soon("the owner re-enters", case.request().owner(&owner)).await;
    let inner = inner.unwrap();
    assert_eq!(outer.token(), inner.token());

    outer.release().await.unwrap();
    inner.confirm().await.unwrap();
    case.assert_rival_is_kept_out().await;
    inner.release().await.unwrap();
    drop(soon("the rival enters", case.rival()).await.unwrap());
}

pub(super) async fn closing_tells_the_holder_and_frees_the_name(case: &Case) {
    let guard = case.request().await.unwrap();
    case.client.close().await;
    assert_eq!(guard.check().unwrap_err().loss(), Some(Loss::Closed));
    assert_fails(case.request().await, ErrorKind::Closed);
    drop(soon("the rival enters", case.rival()).await.unwrap());
}

pub(super) async fn run_holds_for_as_long_as_the_work_takes(case: &Case) {
    let work = case.request().run(|lease| async move {
        case.assert_rival_is_kept_out().await;
        lease.check().map(|()| lease.token())
    });
    let token = work.await.unwrap();
    let successor = soon("the rival enters", case.rival()).await.unwrap();
    assert!(successor.token() > token);
}

pub(super) async fn odd_names_work_and_do_not_collide(case: &Case) {
    let longest = "n".repeat(4000);
    let names = [
        NAME, "JOB", "job ", "{job}", "{t}:job", "job{", "a{}b", "}{", "库存 1", "a\r\n\0b", "*",
        "%s'\"]]", &longest,
    ];
    let (primitive, rival) = (case.primitive, case.primitive.rival());
    let mut guards = Vec::new();
    for name in names {
        let guard = primitive.attempt(&case.client, name).await.unwrap();
        guards.push(guard.unwrap_or_else(|| panic!("{name:?} collides")));
        let second = rival.attempt(&case.rivals_client, name).await.unwrap();
        assert!(second.is_none(), "{name:?} has two holders");
    }
    for guard in guards {
        guard.confirm().await.unwrap();
        guard.release().await.unwrap();
    }
}

//! Looking at a lock, and taking it from its holder.

use leasehold::{HolderKind, Loss};
use leasehold_testkit::soon;

use super::Case;
use super::case::NAME;
use crate::support::{LONG, assert_lost, start};

pub(super) async fn status_and_list_show_the_holder_and_the_waiters(case: &Case) {
    assert_eq!(case.client.status(NAME).await.unwrap().mode, None);
    let guard = case.request().label("a 100% revoked\njob").await.unwrap();
    let first = start(case.rival().label("first"));
    case.until_queued(1).await;
    let second = start(case.rival());
    case.until_queued(2).await;

    let listed = case.rivals_client.list("*").await.unwrap().remove(0);
    for status in [listed, case.rivals_client.status(NAME).await.unwrap()] {
        assert_eq!((&*status.name, status.holder_count, status.waiter_count), (NAME, 1, 2));
        let holder = &status.holders[0];
        assert_eq!((holder.kind, holder.token), (HolderKind::Leasehold, guard.token_for(NAME)));
        assert_eq!(holder.label.as_deref(), Some("a 100% revoked\njob"));
        assert!(!holder.revoked && !holder.finished && holder.left > LONG / 2);
        let process = holder.process.as_ref().unwrap();
        assert_eq!((&*process.client_id, process.pid), (case.client.id(), std::process::id()));
        assert_eq!(status.waiters[0].label.as_deref(), Some("first"));
        assert_eq!(status.waiters[1].process.client_id, case.rivals_client.id());
    }
    second.cancel().await;
    first.cancel().await;
}

pub(super) async fn a_revoked_holder_is_told_and_stays_until_it_lets_go(case: &Case) {
    let guard = case.request().hold_at_least(LONG).await.unwrap();
    let token = u64::from(guard.token_for(NAME).unwrap());
    assert!(case.rivals_client.revoke(NAME).if_token(token - 1).await.unwrap().is_empty());
    guard.confirm().await.unwrap();

    assert_eq!(case.rivals_client.revoke(NAME).if_token(token).await.unwrap().len(), 1);
    assert_eq!(case.loss_of(&guard).await, Loss::Revoked);
    assert!(case.client.status(NAME).await.unwrap().holders[0].revoked);
    case.assert_rival_is_kept_out().await;

    assert_lost(guard.release().await, Loss::Revoked);
    // Further names of the guard stay for their `hold_at_least`, and a revoke removes them.
    for status in case.client.list(format!("{NAME}?")).await.unwrap() {
        case.client.revoke(status.name).await.unwrap();
    }
    drop(soon("the rival enters", case.rival()).await.unwrap());
}

pub(super) async fn a_revoke_at_once_hands_the_name_on(case: &Case) {
    let guard = case.request().await.unwrap();
    let waiter = start(case.rival());
    case.until_queued(1).await;
    assert_eq!(case.rivals_client.revoke(NAME).now().await.unwrap().len(), 1);
    assert_eq!(case.loss_of(&guard).await, Loss::Gone);
    let held = case.client.status(NAME).await.unwrap();
    assert!(held.holders[0].token > guard.token_for(NAME));
    drop(guard);
    waiter.outcome().await.unwrap().release().await.unwrap();
}

//! Moving a hold to another client.

use leasehold::{Handle, Loss};
use leasehold_testkit::soon;

use super::Case;
use crate::support::{LONG, RENEWED, assert_lost, connect};

pub(super) async fn a_handle_outlives_its_client_and_works_in_another(case: &Case) {
    let guard = case.request().await.unwrap();
    let (token, lease) = (guard.token(), guard.lease());
    let text = guard.into_handle().await.unwrap().to_string();
    assert_lost(lease.check(), Loss::Released);
    case.client.close().await;

    let (handle, other) = (text.parse::<Handle>().unwrap(), connect(&case.url).await);
    assert_eq!(handle.token(), token);
    other.renew(&handle, LONG).await.unwrap();
    case.assert_rival_is_kept_out().await;
    other.release(&handle).await.unwrap();
    drop(case.rival_attempt().await.expect("the name is free"));
}

pub(super) async fn a_handle_is_not_renewed_and_spares_its_successor(case: &Case) {
    let guard = case.request().lease(RENEWED).await.unwrap();
    let handle = guard.into_handle().await.unwrap();
    let successor = soon("the lease ends", case.rival()).await.unwrap();
    assert_lost(case.client.renew(&handle, LONG).await, Loss::Gone);
    assert_lost(case.client.release(&handle).await, Loss::Gone);
    successor.release().await.unwrap();
}

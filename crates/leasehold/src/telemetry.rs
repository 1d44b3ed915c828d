//! What the library reports about holds.

use std::time::Duration;

use crate::error::{Error, Loss};
use crate::protocol::{Name, Obstacle};

pub(crate) fn waiting(name: &Name, obstacle: Obstacle) {
    tracing::debug!(target: "leasehold", name = name.as_str(), reason = %obstacle, "waiting");
}

/// The key may be no lock at all, so that the wait may never be worth it.
pub(crate) fn waiting_long_for_string(name: &Name, waited: Duration) {
    let reason = Obstacle::String;
    tracing::warn!(target: "leasehold", name = name.as_str(), ?waited, %reason, "still waiting");
}

pub(crate) fn granted(name: &Name, token: u64, waited: Duration) {
    tracing::debug!(target: "leasehold", name = name.as_str(), token, ?waited, "granted");
}

pub(crate) fn renewal_failed(name: &Name, error: &Error) {
    tracing::debug!(target: "leasehold", name = name.as_str(), %error, "renewal failed");
}

pub(crate) fn lost(name: &Name, token: u64, loss: Loss) {
    tracing::warn!(target: "leasehold", name = name.as_str(), token, reason = %loss, "lost");
}

pub(crate) fn released(name: &Name, token: u64, held: Duration) {
    tracing::debug!(target: "leasehold", name = name.as_str(), token, ?held, "released");
}

pub(crate) fn replicas_left_out(primary: &str, count: usize) {
    tracing::warn!(target: "leasehold", primary, count, "no longer waiting for missing replicas");
}

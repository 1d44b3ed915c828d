//! What the library reports: events for `tracing`, and figures for `metrics`.
//!
//! No figure has a lock's name as a label, since there is no limit to how many there are.

use std::time::Duration;

use crate::error::{Error, Loss};
use crate::protocol::{Name, Obstacle};

/// Records a figure, if the build has the feature `metrics`.
macro_rules! measure {
    ($kind:ident($name:literal $(, $label:literal => $value:expr)?).$method:ident($amount:expr)) => {
        #[cfg(feature = "metrics")]
        metrics::$kind!($name $(, $label => $value)?).$method($amount);
        #[cfg(not(feature = "metrics"))]
        let _ = ($amount $(, $value)?);
    };
}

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
    measure!(histogram("leasehold_wait_seconds").record(waited));
}

pub(crate) fn renewal_failed(name: &Name, error: &Error) {
    tracing::debug!(target: "leasehold", name = name.as_str(), %error, "renewal failed");
    measure!(counter("leasehold_renewal_failures_total").increment(1));
}

pub(crate) fn lost(name: &Name, token: u64, loss: Loss) {
    tracing::warn!(target: "leasehold", name = name.as_str(), token, reason = %loss, "lost");
    let reason = match loss {
        Loss::Expired => "expired",
        Loss::Gone => "gone",
        Loss::Revoked => "revoked",
        Loss::MaxHold => "max_hold",
        Loss::Closed => "closed",
        Loss::Released => "released",
    };
    measure!(counter("leasehold_losses_total", "reason" => reason).increment(1));
}

pub(crate) fn released(name: &Name, token: u64, held: Duration) {
    tracing::debug!(target: "leasehold", name = name.as_str(), token, ?held, "released");
    measure!(histogram("leasehold_hold_seconds").record(held));
}

pub(crate) fn stages_changed(holds: i8, waiters: i8) {
    if holds != 0 {
        measure!(gauge("leasehold_holds").increment(holds));
    }
    if waiters != 0 {
        measure!(gauge("leasehold_waiters").increment(waiters));
    }
}

pub(crate) fn replicas_left_out(primary: &str, count: usize) {
    tracing::warn!(target: "leasehold", primary, count, "no longer waiting for missing replicas");
}

pub(crate) fn settings_hidden(server: &str) {
    let what = "the server hides its settings, so its eviction policy and replicas are unverified";
    tracing::warn!(target: "leasehold", server, "{what}");
}

pub(crate) fn messages_missing() {
    let what = "messages do not arrive, so waiters poll, and holders hear of a revocation late";
    tracing::warn!(target: "leasehold", "{what}");
}

#[cfg(feature = "cache")]
pub(crate) fn cache_read(is_hit: bool) {
    let result = if is_hit { "hit" } else { "miss" };
    measure!(counter("leasehold_cache_reads_total", "result" => result).increment(1));
}

#[cfg(feature = "cache")]
pub(crate) fn cache_loaded(is_ok: bool) {
    let result = if is_ok { "ok" } else { "error" };
    measure!(counter("leasehold_cache_loads_total", "result" => result).increment(1));
}

//! Whether locks came back after each fault, and were kept through those that they should outlast.

use leasehold_faults_workload::protocol::{Hold, SECOND, State};

use super::{Check, Verdict, Violation, describe};
use crate::history::History;
use crate::tasks::LONG_LEASE;

/// After a fault has healed. It allows for a dead holder's short lease, dead waiters' entries, a
/// restart's grace and a call that times out.
pub(crate) const PROGRESS_WITHIN: i64 = 10 * SECOND;

/// A lease is renewed with two thirds left, so it rides out half of its length with time to spare.
const RIDDEN_OUT: i64 = LONG_LEASE / 2;

pub(super) fn check_progress(history: &History, verdict: &mut Verdict) {
    for fault in &history.faults {
        for name in &history.quick_names {
            let holds = history.holds.get(name).map_or(&[][..], Vec::as_slice);
            let later = &holds[holds.partition_point(|hold| hold.granted < fault.healed)..];
            // A grant that was already on its way shows nothing.
            let is_new =
                |hold: &Hold| hold.asked > fault.healed || hold.granted > fault.healed + SECOND;
            let next = later.iter().find(|hold| is_new(hold) && hold.valid_until.is_some());
            let wait = next.map(|hold| hold.granted - fault.healed);
            verdict.slowest_recovery = verdict.slowest_recovery.max(wait.unwrap_or(0));
            if wait.is_none_or(|wait| wait > PROGRESS_WITHIN) {
                verdict.violations.push(Violation {
                    check: Check::Stall,
                    place: Some((name.clone(), fault.healed)),
                    detail: format!("no grant within {} s", PROGRESS_WITHIN / SECOND),
                });
            }
        }
    }
}

pub(super) fn check_losses(history: &History, holds: &[Hold], verdict: &mut Verdict) {
    for hold in holds.iter().filter(|hold| hold.lease == LONG_LEASE) {
        let State::Lost { noticed } = hold.state else { continue };
        // A hand-over is good for a few seconds only, until its first renewal has come through.
        let settled = hold.granted + SECOND / 2;
        let has_cause = history.faults.iter().any(|fault| {
            let is_severe = fault.kind.erases() || fault.healed - fault.began > RIDDEN_OUT;
            fault.began < noticed
                && if is_severe {
                    fault.healed > hold.asked
                } else {
                    fault.began < settled && fault.healed > hold.granted - SECOND / 2
                }
        });
        if !has_cause {
            verdict.blame(Check::NeedlessLoss, hold, noticed, describe(history, hold));
        }
    }
}

//! Judging a history. No fault excuses a violation.

mod exclusion;
mod liveness;
#[cfg(test)]
mod tests;
mod updates;

use leasehold_faults_workload::protocol::Hold;

pub(crate) use self::liveness::PROGRESS_WITHIN;
use crate::history::History;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Check {
    /// Conflicting guards were valid together.
    TwoHolders,
    /// A semaphore's valid guards had more permits than its limit.
    OverLimit,
    /// A later grant's token was not greater.
    TokenOrder,
    /// A counter that checks tokens lost an update that it had acknowledged.
    LostUpdate,
    /// A name was not granted in time after a fault, or a request never ended.
    Stall,
    /// A hold was lost to a fault that it should have ridden out.
    NeedlessLoss,
    /// A key or a subscription stayed.
    Leftover,
    /// A crash, or an error that no fault explains.
    Surprise,
}

#[derive(Debug)]
pub(crate) struct Violation {
    pub(crate) check: Check,
    /// The name and the time, if it has them.
    pub(crate) place: Option<(String, i64)>,
    pub(crate) detail: String,
}

#[derive(Default)]
pub(crate) struct Verdict {
    pub(crate) grants: usize,
    /// Grants that waited for a conflicting holder. Those of permits are not counted.
    pub(crate) contended: usize,
    /// At the counters that ignore tokens: how many updates were acknowledged, and how many lost.
    pub(crate) unfenced: (usize, usize),
    /// The longest time from the end of a fault until every quick name had been granted again.
    pub(crate) slowest_recovery: i64,
    pub(crate) violations: Vec<Violation>,
}

impl Verdict {
    pub(crate) fn count(&self, check: Check) -> usize {
        self.violations.iter().filter(|violation| violation.check == check).count()
    }

    fn blame(&mut self, check: Check, hold: &Hold, time: i64, detail: String) {
        self.violations.push(Violation { check, place: Some((hold.name.clone(), time)), detail });
    }

    fn object(&mut self, check: Check, detail: String) {
        self.violations.push(Violation { check, place: None, detail });
    }
}

pub(crate) fn judge(history: &History) -> Verdict {
    let mut verdict = Verdict::default();
    for holds in history.holds.values() {
        exclusion::check_holders(history, holds, &mut verdict);
        exclusion::check_tokens(history, holds, &mut verdict);
        liveness::check_losses(history, holds, &mut verdict);
    }
    liveness::check_progress(history, &mut verdict);
    updates::check(history, &mut verdict);
    for (check, findings) in [
        (Check::Stall, &history.stuck),
        (Check::Leftover, &history.leftovers),
        (Check::Surprise, &history.surprises),
    ] {
        findings.iter().for_each(|finding| verdict.object(check, finding.clone()));
    }
    verdict
}

fn describe(history: &History, hold: &Hold) -> String {
    let Hold { host, share, token, .. } = hold;
    let [asked, granted, until] = [hold.asked, hold.granted, hold.valid_until.unwrap_or(0)]
        .map(|time| history.seconds(time.max(hold.asked)));
    let token = token.map(|token| format!(", token {token}")).unwrap_or_default();
    format!("host {host} ({share:?}{token}, asked {asked:.4}, valid {granted:.4} to {until:.4})")
}

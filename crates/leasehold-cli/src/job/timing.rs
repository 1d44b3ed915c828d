//! When a job must be stopped, counted back from the end of its lease.

use std::time::Duration;

use crate::exit::{Code, Failure};
use crate::text;

const LONGEST_DEFAULT_GRACE: Duration = Duration::from_secs(10);
const LONGEST_MARGIN: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    /// From TERM to KILL.
    pub(crate) grace: Duration,
    /// From KILL to the end of the lease: time for the kernel to finish the job off.
    margin: Duration,
    /// From the job's start to TERM.
    max_hold: Option<Duration>,
}

impl Timing {
    pub(crate) fn new(
        lease: Duration,
        kill_after: Option<Duration>,
        max_hold: Option<Duration>,
    ) -> Result<Self, Failure> {
        let grace = kill_after.unwrap_or((lease / 4).min(LONGEST_DEFAULT_GRACE));
        // Renewal begins a third of the way into the lease, and must be able to finish before TERM.
        if grace > lease / 2 {
            let message = format!(
                "--kill-after {} does not fit a lease of {}: it can be at most half of --lease",
                text::exact(grace),
                text::exact(lease),
            );
            return Err(Failure::new(Code::Usage, message));
        }
        let margin = (lease / 20).min(LONGEST_MARGIN);
        Ok(Self { grace, margin, max_hold })
    }

    /// When to KILL a job whose lease has `remaining` left at `now`.
    pub(super) fn kill_for_lease(&self, now: Duration, remaining: Duration) -> Duration {
        now + remaining.saturating_sub(self.margin)
    }

    /// When to KILL a job that began at `start` and never ends, however well renewal goes.
    pub(super) fn kill_for_max_hold(&self, start: Duration) -> Duration {
        let limit = self.max_hold.unwrap_or(Duration::MAX);
        start.saturating_add(limit).saturating_add(self.grace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    #[test]
    fn default_grace_shrinks_to_fit_a_short_lease() {
        let grace = |lease| Timing::new(ms(lease), None, None).unwrap().grace;
        assert_eq!(grace(3_600_000), ms(10_000));
        assert_eq!(grace(30_000), ms(7_500));
        assert_eq!(grace(100), ms(25));
    }

    #[test]
    fn longest_grace_leaves_time_to_renew_and_kills_inside_the_lease() {
        for lease in [100, 1_000, 30_000, 86_400_000].map(ms) {
            let timing = Timing::new(lease, Some(lease / 2), None).unwrap();
            let kill = timing.kill_for_lease(Duration::ZERO, lease);
            assert!(kill < lease);
            assert!(kill - timing.grace > lease * 2 / 5);
            assert!(Timing::new(lease, Some(lease / 2 + ms(1)), None).is_err());
        }
    }
}

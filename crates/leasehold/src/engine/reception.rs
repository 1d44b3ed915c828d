//! Noticing that messages do not arrive, whatever the server said to the subscription.

use std::time::Duration;

use crate::clock::Time;
use crate::telemetry;

/// One message can be late. Two hand-overs this far apart, with none between them, are no accident.
const PROOF: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Reception {
    /// When a waiter first found a hand-over by asking, since the last one that it was told of.
    first_miss: Option<Time>,
    pub(super) fails: bool,
    was_reported: bool,
}

impl Reception {
    pub(super) fn heard_grant(&mut self) {
        (self.first_miss, self.fails) = (None, false);
    }

    pub(super) fn missed_grant(&mut self, now: Time) {
        self.fails = now.since(*self.first_miss.get_or_insert(now)) >= PROOF;
        if self.fails && !std::mem::replace(&mut self.was_reported, true) {
            telemetry::messages_missing();
        }
    }
}

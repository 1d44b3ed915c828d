//! Everything that the engine means to do at a certain time.

use std::collections::{BTreeMap, BTreeSet};

use futures_channel::oneshot;

use crate::clock::Time;
use crate::protocol::Name;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    Job(u64),
    Watch(Name),
    Heartbeat,
}

#[derive(Default)]
pub(super) struct Timers {
    timers: BTreeSet<(Time, Timer)>,
    alarms: BTreeMap<(Time, u64), oneshot::Sender<()>>,
    /// How many alarms were left when the cancelled ones were last removed.
    live_alarms: usize,
}

impl Timers {
    /// Moves a timer from the time in `set`, where its owner keeps it, to `at`.
    pub(super) fn set(&mut self, set: &mut Time, at: Time, timer: impl Fn() -> Timer) {
        if *set == at {
            return;
        }
        if *set != Time::NEVER {
            self.timers.remove(&(*set, timer()));
        }
        if at != Time::NEVER {
            self.timers.insert((at, timer()));
        }
        *set = at;
    }

    pub(super) fn add_alarm(&mut self, serial: u64, at: Time, bell: oneshot::Sender<()>) {
        if self.alarms.len() > 2 * self.live_alarms + 64 {
            self.alarms.retain(|_, bell| !bell.is_canceled());
            self.live_alarms = self.alarms.len();
        }
        self.alarms.insert((at, serial), bell);
    }

    pub(super) fn next(&self) -> Time {
        let timer = self.timers.first().map_or(Time::NEVER, |(at, _)| *at);
        self.alarms.first_key_value().map_or(timer, |((at, _), _)| timer.min(*at))
    }

    /// Rings the alarms that are due, and takes out one timer that is.
    pub(super) fn pop_due(&mut self, now: Time) -> Option<Timer> {
        while let Some(alarm) = self.alarms.first_entry().filter(|alarm| alarm.key().0 <= now) {
            alarm.remove();
        }
        self.timers.first().filter(|(at, _)| *at <= now)?;
        self.timers.pop_first().map(|(_, timer)| timer)
    }
}

//! When the driver stays awake, and does not sleep until it is woken.
//!
//! Waking a thread takes about as long as a round trip on loopback, and a lock that is taken in a
//! tight loop or handed over pays it on every step. So the driver stays awake briefly, but only
//! after a kind of step that has lately been followed at once by another.

use std::pin::pin;
use std::sync::LazyLock;
use std::task::Context;
use std::time::Duration;

use crate::clock::Time;

const LONGEST: Duration = Duration::from_micros(150);
/// How many short gaps in a row make the next one worth staying awake for.
const STREAK: u8 = 4;

/// On a single core it would only be in the way.
static HAS_SPARE_CORE: LazyLock<bool> =
    LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

#[derive(Clone, Copy, Default)]
pub(super) enum Step {
    #[default]
    Command,
    Reply,
    Event,
}

#[derive(Default)]
pub(super) struct Spin {
    last: Step,
    until: Time,
    /// For each kind of step.
    short_gaps: [u8; 3],
}

impl Spin {
    pub(super) fn note(&mut self, step: Step, now: Time) {
        let short_gaps = &mut self.short_gaps[self.last as usize];
        *short_gaps = if now < self.until { short_gaps.saturating_add(1) } else { 0 };
        (self.last, self.until) = (step, now + LONGEST);
    }

    /// Has the task polled again, after other threads and the connections have had their turn.
    pub(super) fn stay_awake_if_useful(&self, now: Time, context: &mut Context<'_>) {
        if now < self.until && self.short_gaps[self.last as usize] >= STREAK && *HAS_SPARE_CORE {
            std::thread::yield_now();
            let _ = pin!(tokio::task::yield_now()).poll(context);
        }
    }
}

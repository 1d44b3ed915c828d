//! The clock that leases are measured on: monotonic, and running while the machine is suspended.

use std::ops::Add;
#[cfg(test)]
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};
use std::time::Duration;

/// An instant on a [`Clock`]. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(u64);

impl Time {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    /// Times that are rounded alike fall due together, and so share a call.
    pub(crate) fn round_down(self, step: Duration) -> Self {
        Self(self.0 - self.0 % nanos(step).max(1))
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanos(duration)))
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    #[cfg(test)]
    simulated: Option<Arc<AtomicU64>>,
}

impl Clock {
    /// A clock that shows these nanoseconds.
    #[cfg(all(test, feature = "cache", feature = "embedded"))]
    pub(crate) fn simulated(nanos: Arc<AtomicU64>) -> Self {
        Self { simulated: Some(nanos) }
    }

    pub(crate) fn now(&self) -> Time {
        #[cfg(test)]
        if let Some(nanos) = &self.simulated {
            return Time(nanos.load(Ordering::Relaxed));
        }
        Time::ZERO + uptime()
    }
}

#[cfg(unix)]
fn uptime() -> Duration {
    use rustix::time::{ClockId, clock_gettime};

    #[cfg(any(target_os = "linux", target_os = "android"))]
    const CLOCK: ClockId = ClockId::Boottime;
    // On macOS this one counts sleep, unlike the clock of `Instant`.
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    const CLOCK: ClockId = ClockId::Monotonic;

    clock_gettime(CLOCK).try_into().unwrap_or_default()
}

#[cfg(not(unix))]
fn uptime() -> Duration {
    use std::sync::LazyLock;
    use std::time::Instant;

    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

//! What the command needs from the operating system beyond `std`.

pub(crate) mod disposition;
pub(crate) mod platform;

use std::time::Duration;

/// The time on a clock that all processes of this host share, and that runs during suspend.
pub(crate) fn now() -> Duration {
    let time = rustix::time::clock_gettime(platform::CLOCK);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

//! What all processes of one host agree on: which boot this is, and how long ago it began.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::OnceLock;

use crate::store::embedded::{uptime_us, wall_clock_us};

#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) boot: u64,
    pub(super) uptime_us: u64,
    pub(super) wall_clock_us: u64,
}

impl Moment {
    pub(super) fn read() -> io::Result<Self> {
        static BOOT: OnceLock<(u64, i64)> = OnceLock::new();
        let (boot, shift_us) = match BOOT.get() {
            Some(known) => *known,
            None => {
                let found = (read_boot()?, container_shift_us().unwrap_or(0));
                *BOOT.get_or_init(|| found)
            }
        };
        let uptime_us = uptime_us().saturating_add_signed(-shift_us);
        Ok(Self { boot, uptime_us, wall_clock_us: wall_clock_us() })
    }
}

fn read_boot() -> io::Result<u64> {
    let text = if cfg!(any(target_os = "linux", target_os = "android")) {
        std::fs::read("/proc/sys/kernel/random/boot_id")
    } else {
        let mut sysctl = std::process::Command::new("/usr/sbin/sysctl");
        sysctl.args(["-n", "kern.bootsessionuuid"]).output().map(|output| output.stdout)
    };
    let text = text.unwrap_or_default();
    let digits = text.iter().filter_map(|byte| char::from(*byte).to_digit(16)).take(16);
    digits.map(u64::from).reduce(|boot, digit| boot << 4 | digit).ok_or_else(|| {
        io::Error::new(io::ErrorKind::Unsupported, "the system does not say which boot this is")
    })
}

/// How far a Linux time namespace has moved this process's uptime from the host's.
fn container_shift_us() -> Option<i64> {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let mut parts = offsets.split_once("boottime")?.1.split_whitespace().map(str::parse::<i64>);
    Some(parts.next()?.ok()? * 1_000_000 + parts.next()?.ok()? / 1000)
}

/// Seeded by the system, so that copies of one container differ.
pub(super) fn random() -> u64 {
    RandomState::new().hash_one(())
}

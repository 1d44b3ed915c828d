//! Workloads with no target, which show gaps that tuning for the targets would leave.

use leasehold_bench_driver::protocol::{Kind, MILLISECOND, Names, SECOND};

use super::REDISSON;
use crate::row::Row;

pub(super) fn rows() -> Vec<Row> {
    let wide = |name, title, kind, names| {
        Row::new(name, title)
            .tasks(1, 64)
            .runs(3, 0.3)
            .job(|job| (job.kind, job.limit, job.names) = (kind, 8, names))
            .with("leasehold")
    };
    let mutex = |name, title, names| wide(name, title, Kind::Mutex, names).with(REDISSON);
    let primitive =
        |name, title, kind, names| wide(name, title, kind, names).with("leasehold/blocking");
    vec![
        mutex("wide-long-names", "Names of 500 bytes: 64 tasks", Names::Own)
            .job(|job| job.prefix = "long:".repeat(96))
            .with("rslock"),
        mutex("wide-fresh-names", "Names used once: 64 tasks", Names::Fresh)
            .with("leasehold/blocking leasehold/drop rslock rlock/drop"),
        mutex("wide-skewed", "1,000 names, a few of them hot: 64 tasks", Names::Skewed)
            .with("rlock rueidislock"),
        mutex(
            "wide-holds",
            "1,000 names, a few of them hot, holds of 0 to 10 ms: 64 tasks",
            Names::Skewed,
        )
        .job(|job| job.hold_spread = 10 * MILLISECOND)
        .with("leasehold/blocking rueidislock"),
        wide("wide-own-5120", "5,120 tasks, own names", Kind::Mutex, Names::Own)
            .tasks(1, 5120)
            .runs(3, 0.5)
            .with("rslock redisson"),
        mutex("wide-hot-4x160", "One name, 4 processes x 160 tasks, loopback", Names::One)
            .tasks(4, 160)
            .job(|job| job.grace = 10 * SECOND),
        primitive(
            "wide-read-write",
            "Nine reads to a write on one name: 64 tasks",
            Kind::MostlyRead,
            Names::One,
        )
        .with(REDISSON),
        primitive("wide-semaphore", "8 permits, holds of 1 ms: 64 tasks", Kind::Permit, Names::One)
            .job(|job| job.hold = MILLISECOND)
            .with(REDISSON),
        primitive(
            "wide-several",
            "Three names at once: 64 tasks, own names",
            Kind::Several,
            Names::Own,
        )
        .with("rlock")
        .with(REDISSON),
        primitive("wide-election", "64 candidates take turns to lead", Kind::Election, Names::One),
    ]
}

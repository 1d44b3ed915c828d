//! The mutex on one server.

use leasehold_bench_driver::protocol::{MILLISECOND, Names, SECOND, Style};

use super::{FAIR_REDISSON, PEERS, REDISSON};
use crate::methods::{held, parked};
use crate::metric::Metric::*;
use crate::row::Row;
use crate::store::Place::{Delayed, Unused};
use crate::target::Bound::{AtLeast, AtMost, Exactly};
use crate::target::Target;

const CURRENT: &str = "leasehold/current rslock/current rlock/current recipe/current";
const DROPPED: &str = "leasehold/drop leasehold/current/drop rlock/drop rlock/current/drop";

pub(super) fn uncontended() -> Vec<Row> {
    let own = |name, title, tasks| {
        let current_peers =
            "rslock/current rlock/current rueidislock redsync redisson redisson/blocking";
        Row::new(name, title)
            .tasks(1, tasks)
            .with("leasehold recipe")
            .with(PEERS)
            .with(CURRENT)
            .must(Target::new("2x the best peer", Rate, AtLeast(2.0)).over(PEERS))
            .must(
                Target::new("current-thread: ahead of the best peer", Rate, AtLeast(1.0))
                    .of("leasehold/current")
                    .over(current_peers),
            )
            .must(Target::new("10x Redisson", Rate, AtLeast(10.0)).over(REDISSON))
            .must(Target::new("level with the recipe", Rate, AtLeast(1.0)).over("recipe"))
    };
    let distant = |name, title| {
        Row::new(name, title).on(Delayed).shows(&[Rate, TripsPerCycle, TripsPerAcquire, RoundTrip])
    };
    vec![
        own("own-64", "64 tasks, own names, loopback", 64)
            .must(Target::new("1.3x rslock and rlock", Rate, AtLeast(1.3)).over("rslock rlock")),
        own("own-512", "512 tasks, own names, loopback", 512),
        Row::new("own-64-drop", "64 tasks, own names, loopback, release on drop")
            .tasks(1, 64)
            .with(DROPPED),
        // Which cores the scheduler picks decides much here, so there are more and shorter rounds.
        Row::new("one-task", "One task, loopback")
            .runs(7, 0.15)
            .with("leasehold leasehold/blocking recipe")
            .with(PEERS)
            .with(CURRENT)
            .must(Target::new("1.25x Redisson", Rate, AtLeast(1.25)).over(REDISSON)),
        Row::new("one-task-drop", "One task, loopback: release on drop beside awaited release")
            .runs(7, 0.15)
            .with(DROPPED)
            .with(PEERS)
            .must(
                Target::new("level with the best peer's awaited rate", Rate, AtLeast(1.0))
                    .of("leasehold/drop")
                    .over(PEERS),
            ),
        distant("one-task-1ms", "One task, 1 ms round trip")
            .with("leasehold recipe")
            .with(PEERS)
            .must(Target::new("within 5% of two round trips", TripsPerCycle, AtMost(2.1)))
            .must(Target::new("an acquire is one round trip", TripsPerAcquire, AtMost(1.25))),
        distant("one-task-1ms-drop", "One task, 1 ms round trip, release on drop")
            .with("leasehold/drop rlock/drop")
            .must(
                Target::new("within 5% of one round trip", TripsPerCycle, AtMost(1.05))
                    .of("leasehold/drop"),
            ),
    ]
}

pub(super) fn contended() -> Vec<Row> {
    let one_name = |name, title| Row::new(name, title).job(|job| job.names = Names::One);
    let hot = |name, title| {
        one_name(name, title).on(Delayed).shows(&[
            Rate,
            TripsPerCycle,
            LongestWait,
            OutOfOrder,
            RoundTrip,
        ])
    };
    let mixed = |name, title| one_name(name, title).job(|job| job.style = Style::Threads);
    let every_peer = "rslock rlock rueidislock redsync redisson redisson/blocking \
                      redisson-fair redisson-fair/blocking";
    vec![
        hot("hot-4x16", "One name, 4 processes x 16 tasks, 1 ms round trip")
            .tasks(4, 16)
            .runs(3, 1.0)
            .with("leasehold recipe")
            .with(every_peer)
            .must(Target::new("within 5% of a round trip a hand-over", TripsPerCycle, AtMost(1.05)))
            .must(Target::new("in order of arrival", OutOfOrder, Exactly(0.0)))
            .must(Target::new("about 1.75x the best peer", Rate, AtLeast(1.75)).over(every_peer))
            .must(Target::new("about 2.5x the fair lock", Rate, AtLeast(2.5)).over(FAIR_REDISSON))
            .must(Target::new("1.8x rslock and rlock", Rate, AtLeast(1.8)).over("rslock rlock"))
            .must(
                Target::new("half any peer's longest wait", LongestWait, AtMost(0.5))
                    .over(every_peer),
            )
            .must(
                Target::new("a fifth of rslock's and rlock's", LongestWait, AtMost(0.2))
                    .over("rslock rlock"),
            ),
        hot("hot-16x1", "One name, 16 processes x 1 task, 1 ms round trip")
            .tasks(16, 1)
            .with("leasehold rlock rueidislock")
            .must(Target::new(
                "within 10% of a round trip a hand-over",
                TripsPerCycle,
                AtMost(1.1),
            )),
        one_name("threads-99", "99 threads wait up to 10 s for one name, and hold it for 10 ms")
            .tasks(1, 99)
            .job(|job| (job.style, job.once, job.hold) = (Style::Threads, true, 10 * MILLISECOND))
            .job(|job| (job.timeout, job.grace) = (Some(10 * SECOND), 11 * SECOND))
            .shows(&[TotalTime, Served])
            .with("leasehold local-mutex redisson")
            .must(Target::new("all are served", Served, Exactly(99.0)))
            .must(
                Target::new("within 1.05x a local mutex", TotalTime, AtMost(1.05))
                    .over("local-mutex"),
            ),
        mixed("java-share", "4 Rust and 4 Java threads on one name, 1 ms holds")
            .tasks(2, 4)
            .runs(3, 1.0)
            .job(|job| job.hold = MILLISECOND)
            .shows(&[SmallestShare, Rate, LongestWait])
            .with("leasehold/java")
            .must(
                Target::new("each side gets a fifth", SmallestShare, AtLeast(20.0))
                    .of("leasehold/java"),
            ),
        mixed("java-hand-over", "Two processes take turns: the slower direction")
            .tasks(2, 1)
            .job(|job| (job.hold, job.pause) = (5 * MILLISECOND, 2 * MILLISECOND))
            .shows(&[HandOver, Rate])
            .with("leasehold/java leasehold redisson")
            .must(
                Target::new("within 1.5x of Java to Java", HandOver, AtMost(1.5))
                    .of("leasehold/java")
                    .over("redisson"),
            ),
        one_name("exclusion", "The check of exclusion, with a control that must fail it")
            .tasks(2, 4)
            .runs(1, 0.3)
            .job(|job| job.hold = MILLISECOND)
            .shows(&[Overlaps, Served])
            .with("leasehold leasehold/drop no-lock")
            .must(Target::new("no overlap", Overlaps, Exactly(0.0)).of("leasehold leasehold/drop"))
            .must(Target::new("the control overlaps", Overlaps, AtLeast(1.0)).of("no-lock")),
    ]
}

pub(super) fn standing() -> Vec<Row> {
    let idle = |row: Row| {
        row.must(Target::new("under 5% of a core in the client", ClientCpu, AtMost(5.0)))
            .must(Target::new("under 5% of a core in the server", ServerCpu, AtMost(5.0)))
    };
    let holding = |name, title, locks| {
        Row::new(name, title)
            .by(held)
            .on(Unused)
            .tasks(1, locks)
            .shows(&[BytesPerHold, Lost, ClientCpu, ServerCpu, MoreThreads, MoreConnections])
            .with("leasehold")
            .must(Target::new("none lost", Lost, Exactly(0.0)))
            .must(Target::new("at most 1 KB each", BytesPerHold, AtMost(1000.0)))
    };
    let waiting = |name, title, names| {
        idle(Row::new(name, title))
            .by(parked)
            .tasks(2, 10_000)
            .watches(4.0)
            .job(|job| (job.names, job.grace) = (names, 30 * SECOND))
            .shows(&[ServerCpu, ClientCpu, LongestCall])
            .with("leasehold")
    };
    vec![
        holding("held-10k", "10,000 locks held by one client for five short leases", 10_000)
            .watches(7.5)
            .job(|job| job.lease = Some(SECOND))
            .must(Target::new("threads as for one lock", MoreThreads, AtMost(0.0)))
            .must(Target::new("connections as for one lock", MoreConnections, AtMost(0.0))),
        idle(holding("held-100k", "100,000 locks held by one client", 100_000)).watches(30.0),
        waiting("parked-one-name", "10,000 waiters on one name", Names::One),
        waiting("parked-own-names", "10,000 waiters on as many names", Names::Own),
    ]
}

//! The other primitives, the cache, the command and the other stores.

use leasehold_bench_driver::protocol::{Kind, MILLISECOND, Names, SECOND};

use super::REDISSON;
use crate::methods::{self, among_holders, failover};
use crate::metric::Metric::*;
use crate::row::Row;
use crate::store::Place::{Quorum, Unused};
use crate::target::Bound::{AtLeast, AtMost, Exactly};
use crate::target::Target;

pub(super) fn primitives() -> Vec<Row> {
    const CROWDS: &str = "leasehold/10 leasehold/1000 leasehold/10000";
    let shared = |name, title, kind| {
        Row::new(name, title)
            .tasks(1, 64)
            .job(|job| (job.kind, job.limit) = (kind, 8))
            .with("leasehold leasehold/blocking leasehold/mutex")
            .with(REDISSON)
            .must(Target::new("half the mutex's rate", Rate, AtLeast(0.5)).over("leasehold/mutex"))
    };
    let crowd = |name, title, kind| {
        Row::new(name, title)
            .job(|job| (job.kind, job.limit) = (kind, 20_000))
            .job(|job| (job.names, job.grace) = (Names::One, 30 * SECOND))
            .shows(&[MedianScript, LongestCall, Rate])
            .with(CROWDS)
            .must(
                Target::new("the same cost within 2x", MedianScript, AtMost(2.0))
                    .of(CROWDS)
                    .over(CROWDS),
            )
            .must(Target::new("no call over 5 ms", LongestCall, AtMost(5.0)).of(CROWDS))
    };
    vec![
        shared("read", "Read locks: 64 tasks, own names", Kind::Read).with("rlock"),
        shared("permit", "Permits: 64 tasks, own names", Kind::Permit),
        crowd("crowd-readers", "A reader among 10 to 10,000 others", Kind::Read).by(among_holders),
        crowd("crowd-permits", "A permit among 10 to 10,000 others", Kind::Permit)
            .by(among_holders),
        crowd("crowd-waiters", "Hand-overs among 10 to 10,000 waiters", Kind::Mutex),
    ]
}

pub(super) fn cache() -> Vec<Row> {
    let cached = |name, title, bytes| {
        Row::new(name, title)
            .job(|job| (job.kind, job.bytes) = (Kind::Cache, bytes))
            .with("leasehold recipe")
    };
    let hits = |name, title, tasks, bytes| {
        cached(name, title, bytes)
            .tasks(1, tasks)
            .shows(&[Rate, Commands, Loads])
            .must(Target::new("0.9x GET and decoding", Rate, AtLeast(0.9)).over("recipe"))
            .must(Target::new("a hit is one read", Commands, AtMost(1.1)))
    };
    vec![
        hits("cache-1kb", "Cache hits of 1 KB: 64 tasks, own keys", 64, 1_000)
            .with("leasehold/blocking"),
        hits("cache-1kb-one-task", "Cache hits of 1 KB: one task", 1, 1_000),
        hits("cache-1mb", "Cache hits of 1 MB: 4 tasks, own keys", 4, 1_000_000),
        cached("cache-cold", "4 processes x 250 cold callers, a loader of 50 ms", 1_000)
            .tasks(4, 250)
            .job(|job| (job.names, job.once) = (Names::One, true))
            .shows(&[AfterLoad, Loads])
            .must(Target::new("all return within 10 ms of the load", AfterLoad, AtMost(10.0)))
            .must(Target::new("one load", Loads, Exactly(1.0))),
    ]
}

pub(super) fn command() -> Vec<Row> {
    let run = |name, title| {
        Row::new(name, title).by(methods::command).with("command command/local flock")
    };
    vec![
        run("command", "`leasehold run x -- true` beside `flock x true`")
            .runs(3, 0.3)
            .shows(&[TotalTime, PeakMemory])
            .must(
                Target::new("at most 4x flock", TotalTime, AtMost(4.0)).of("command").over("flock"),
            )
            .must(Target::new("under 15 MB", PeakMemory, AtMost(15.0)).of("command"))
            .must(
                Target::new("--local: at most 5x flock", TotalTime, AtMost(5.0))
                    .of("command/local")
                    .over("flock"),
            ),
        run("command-16", "16 commands at a time on one name")
            .tasks(1, 16)
            .runs(3, 0.3)
            .shows(&[Rate, TotalTime]),
        Row::new("command-list", "`leasehold list`: 100,000 locks among a million other keys")
            .by(methods::list)
            .on(Unused)
            .tasks(1, 100_000)
            .runs(1, 1.0)
            .shows(&[TotalTime, Listed, LongestCall])
            .with("command")
            .must(Target::new("all are listed", Listed, Exactly(100_000.0)).of("command"))
            .must(Target::new("in seconds", TotalTime, AtMost(10_000.0)).of("command"))
            .must(Target::new("no call over 5 ms", LongestCall, AtMost(5.0)).of("command")),
    ]
}

pub(super) fn stores() -> Vec<Row> {
    const FAILING: &str = "leasehold/sentinel leasehold/cluster";
    let beside_one_server =
        |text, label, share| Target::new(text, Rate, AtLeast(share)).of(label).over("leasehold");
    let embedded = |name, title, tasks| {
        Row::new(name, title)
            .tasks(1, tasks)
            .runs(3, 0.3)
            .shows(&[Rate, LongestWait])
            .with("leasehold leasehold/memory leasehold/memory/blocking leasehold/file")
            .must(beside_one_server("memory:// matches loopback", "leasehold/memory", 1.0))
    };
    vec![
        embedded("embedded-1", "Embedded stores beside loopback: one task", 1),
        embedded("embedded-64", "Embedded stores beside loopback: 64 tasks, own names", 64),
        Row::new("topologies", "Eviction, a replica, Sentinel and Cluster: 64 tasks, own names")
            .tasks(1, 64)
            .shows(&[Rate, LongestWait])
            .with("leasehold leasehold/replica leasehold/sentinel leasehold/cluster")
            .with("leasehold/evicting redisson/replica redisson/cluster")
            .must(beside_one_server("one replica: half the rate", "leasehold/replica", 0.5))
            .must(beside_one_server("Cluster: 0.6x one server", "leasehold/cluster", 0.6)),
        Row::new("quorum", "A quorum of three: one task")
            .on(Quorum)
            .shows(&[MedianWait, Rate, LongestWait])
            .with("leasehold leasehold/stopped rslock")
            .must(
                Target::new("a stopped member adds under 10%", MedianWait, AtMost(1.1))
                    .of("leasehold/stopped")
                    .over("leasehold"),
            ),
        Row::new("failover", "A primary is killed under 16 tasks")
            .by(failover)
            .tasks(1, 16)
            .runs(1, 7.0)
            .job(|job| (job.pause, job.grace) = (10 * MILLISECOND, 30 * SECOND))
            .shows(&[Resumption, LongestWait])
            .with(FAILING)
            .must(
                Target::new("within 1 s of the election", Resumption, AtMost(1000.0)).of(FAILING),
            ),
    ]
}

//! The locks that the workers take.

use std::ops::RangeInclusive;

use leasehold_faults_workload::protocol::{MILLISECOND, SECOND, Share, Task};

pub(crate) const HOSTS: usize = 3;

/// Most leases are this short, so that a brief fault outlasts them.
pub(crate) const SHORT_LEASE: i64 = 2 * SECOND;
/// This one outlasts a restart's grace and any one fault, as the default lease does.
pub(crate) const LONG_LEASE: i64 = 12 * SECOND;
pub(crate) const JOB_LEASE: i64 = 3 * SECOND;

/// The name that `leasehold run` takes.
pub(crate) const JOB: &str = "job";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mix {
    /// For the locks and topologies that have nothing else.
    Mutexes,
    Light,
    /// With enough busy names to keep two cores at work.
    Heavy,
}

/// The tasks of one host's worker.
pub(crate) fn tasks(host: usize, mix: Mix) -> Vec<Task> {
    let mut tasks = Vec::new();
    // These share a slot, so that their calls are batched on every topology.
    for number in 1..=if mix == Mix::Heavy { 48 } else { 4 } {
        tasks.push(mutex(&format!("{{busy}}:{number}"), SHORT_LEASE, 0..=1));
    }
    // Guards that are let go at once, by several tasks of one client.
    let instant = Task { rest: 10 * MILLISECOND, ..mutex("instant", SHORT_LEASE, 0..=0) };
    tasks.extend([instant.clone(), instant]);
    tasks.push(mutex("long-lease", LONG_LEASE, 0..=20));
    tasks.push(Task { rest: 100 * MILLISECOND, ..mutex(JOB, JOB_LEASE, 10..=50) });
    for number in 1..=3 {
        tasks.push(mutex(&format!("slow:{number}"), LONG_LEASE, 1000..=8000));
    }
    for number in 1..=6 {
        let account = mutex(&format!("account:{number}"), SHORT_LEASE, 50..=150);
        tasks.push(Task { updates: true, ..account });
    }
    for number in 1..=3 {
        let own = mutex(&format!("own:{host}:{number}"), SHORT_LEASE, 0..=40);
        tasks.push(Task { rest: 10 * MILLISECOND, ..own });
    }
    if mix == Mix::Mutexes {
        return tasks;
    }

    let reads = vec![Share::Read, Share::Read, Share::Sole];
    let permits: Vec<_> = [1, 1, 2, 3].map(|count| Share::Permits { count, limit: 4 }).into();
    for (kind, shares) in [("rwlock", reads), ("semaphore", permits)] {
        let busy = Task { shares: shares.clone(), ..mutex(kind, SHORT_LEASE, 0..=30) };
        let slow = Task { shares, ..mutex(&format!("slow:{kind}"), LONG_LEASE, 1000..=6000) };
        tasks.extend([busy.clone(), busy, slow]);
    }
    let pair = [host, (host + 1) % HOSTS].map(|number| format!("pair:{number}"));
    tasks.push(Task { names: pair.into(), ..mutex("", SHORT_LEASE, 0..=30) });
    tasks
}

fn mutex(name: &str, lease: i64, hold_ms: RangeInclusive<i64>) -> Task {
    let hold = hold_ms.start() * MILLISECOND..=hold_ms.end() * MILLISECOND;
    let (names, shares) = (vec![name.into()], vec![Share::Sole]);
    Task { names, shares, lease, hold, rest: 0, updates: false }
}

/// Every name that some worker takes with a lease of at most `lease`.
pub(crate) fn names(mix: Mix, lease: i64) -> Vec<String> {
    let all = (0..HOSTS).flat_map(|host| tasks(host, mix));
    let mut names: Vec<_> =
        all.filter(|task| task.lease <= lease).flat_map(|task| task.names).collect();
    names.sort();
    names.dedup();
    names
}

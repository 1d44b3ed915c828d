//! What holds and waiters cost while they stand.

use std::thread::sleep;

use anyhow::{Context, Result};
use leasehold_bench_driver::protocol::{Job, MILLISECOND, Names, SECOND, Verb, duration, now};
use leasehold_testkit::Server;

use super::cycles::measure;
use crate::lab::Lab;
use crate::metric::Metric::*;
use crate::metric::Sample;
use crate::probe::{self, Info};
use crate::row::Contender;

/// One client holds a lock per task for the length of the run. A row that sets a lease gets one
/// that fits five times into the run.
pub(crate) fn held(lab: &Lab, contender: &Contender) -> Result<Sample> {
    let store = lab.store(contender.place);
    let server = store.server().context("expected one server")?;
    let mut team = lab.team(contender, &store.url)?;
    let (driver, mut job) = (&mut team.drivers[0], team.job.clone());
    job.lease = job.lease.map(|_| (job.window / 5).max(100 * MILLISECOND));
    let pid = driver.pid();
    let footprint = || {
        let connections = Info::take(server).number("connected_clients")?;
        anyhow::Ok([probe::status(pid, "Threads")?, connections, probe::status(pid, "VmRSS")?])
    };

    let first = Job { tasks: 1, prefix: format!("{}first:", job.prefix), ..job.clone() };
    driver.ask(Verb::Hold, &first)?;
    let with_one = footprint()?;
    driver.ask(Verb::Hold, &job)?;
    let mut sample = watch(server, pid, job.window)?;
    let with_all = footprint()?;
    sample.extend([
        (MoreThreads, with_all[0] - with_one[0]),
        (MoreConnections, with_all[1] - with_one[1]),
        (BytesPerHold, (with_all[2] - with_one[2]) * 1024.0 / job.tasks as f64),
        (Lost, driver.ask(Verb::Finish, &job)?["lost"]),
    ]);
    Ok(sample)
}

/// The first process holds the names, and the second has a waiter per task.
pub(crate) fn parked(lab: &Lab, contender: &Contender) -> Result<Sample> {
    let store = lab.store(contender.place);
    let server = store.server().context("expected one server")?;
    let mut team = lab.team(contender, &store.url)?;
    let job = team.job.clone();
    let [holder, waiter] = team.drivers.get_disjoint_mut([0, 1])?;
    let names = if job.names == Names::One { 1 } else { job.tasks };
    holder.ask(Verb::Hold, &Job { tasks: names, ..job.clone() })?;
    waiter.ask(Verb::Queue, &job)?;
    // Joining the queue is not part of standing in it.
    sleep(duration(SECOND));
    let mut sample = watch(server, waiter.pid(), job.window)?;
    sample.insert(Lost, holder.ask(Verb::Finish, &job)?["lost"]);
    let served = waiter.ask(Verb::Finish, &job)?["served"];
    sample.insert(Stranded, job.tasks as f64 - served);
    Ok(sample)
}

/// One task cycles on a name on which another process keeps a shared hold per task.
pub(crate) fn among_holders(lab: &Lab, contender: &Contender) -> Result<Sample> {
    let store = lab.store(contender.place);
    let server = store.server().context("expected one server")?;
    let mut crowd = lab.team(contender, &store.url)?;
    let mut team = lab.team(contender, &store.url)?;
    // Short enough for renewals to fall into the run.
    crowd.job.lease = Some(3 * SECOND);
    team.job = Job { tasks: 1, lease: None, ..crowd.job.clone() };

    Info::take(server);
    crowd.drivers[0].ask(Verb::Hold, &crowd.job)?;
    let arriving = Info::take(server).longest_call_millis();
    let mut sample = measure(&store, &mut team)?;
    sample.insert(Lost, crowd.drivers[0].ask(Verb::Finish, &crowd.job)?["lost"]);
    let leaving = Info::take(server).longest_call_millis();
    let calls = [arriving, sample.get(&LongestCall).copied(), leaving];
    sample.extend(calls.into_iter().flatten().reduce(f64::max).map(|time| (LongestCall, time)));
    Ok(sample)
}

fn watch(server: &Server, pid: u32, window: i64) -> Result<Sample> {
    let (start, client_before, before) = (now(), probe::cpu_seconds(pid)?, Info::take(server));
    sleep(duration(window));
    let (client_after, after) = (probe::cpu_seconds(pid)?, Info::take(server));
    let percent = 100.0 / duration(now() - start).as_secs_f64();
    let mut sample = Sample::from([
        (ClientCpu, (client_after - client_before) * percent),
        (ServerCpu, (after.cpu_seconds()? - before.cpu_seconds()?) * percent),
    ]);
    sample.extend(after.longest_call_millis().map(|time| (LongestCall, time)));
    Ok(sample)
}

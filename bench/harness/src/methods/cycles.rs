//! Tasks that acquire, hold and release for a while.

use anyhow::Result;
use leasehold_bench_driver::protocol::{Facts, Kind, MILLISECOND, Names};

use crate::driver::Program;
use crate::history::analyse;
use crate::lab::{Lab, Team};
use crate::metric::Metric::*;
use crate::metric::Sample;
use crate::probe::{self, Info};
use crate::row::Contender;
use crate::store::{Place, Store};

pub(crate) fn cycles(lab: &Lab, contender: &Contender) -> Result<Sample> {
    let store = lab.store(contender.place);
    let mut team = lab.team(contender, &store.url)?;
    let stopped = store.servers.last().filter(|_| contender.place == Place::QuorumLessOne);
    stopped.inspect(|member| member.pause());
    let sample = warm_up(lab, &mut team).and_then(|overlaps| {
        let mut sample = measure(&store, &mut team)?;
        *sample.entry(Overlaps).or_default() += overlaps;
        Ok(sample)
    });
    stopped.inspect(|member| member.resume());
    sample
}

/// Returns the number of overlaps. Holds of no length would hardly ever overlap even without a
/// lock, so where tasks contend, the second half of the warm-up holds for a millisecond.
fn warm_up(lab: &Lab, team: &mut Team) -> Result<f64> {
    let job = team.job.clone();
    let has_java = team.drivers.iter().any(|driver| driver.program == Program::Java);
    // The JVM still has to compile the paths that are particular to this row.
    let cold = has_java && lab.first_round.get();
    let window = if cold { lab.jvm_warm_up / 12 } else { (job.window / 5).min(200 * MILLISECOND) };
    let contended = matches!(job.names, Names::One | Names::Skewed) && job.kind != Kind::Cache;
    let holds: &[i64] = if contended { &[0, MILLISECOND] } else { &[0] };
    let mut overlaps = 0.0;
    for &hold in holds {
        team.job.window = window / holds.len() as i64;
        (team.job.hold, team.job.hold_spread) = (hold, 0);
        if contended {
            // Polling libraries would take long to drain a longer queue.
            team.job.tasks = job.tasks.min(4);
        }
        team.start()?;
        let (history, _) = team.finish()?;
        overlaps += analyse(&team.job, &history)[&Overlaps];
    }
    team.job = job;
    // Hits need the values that the warm-up loaded.
    if team.job.kind != Kind::Cache || team.job.once {
        team.rename();
    }
    Ok(overlaps)
}

pub(super) fn measure(store: &Store, team: &mut Team) -> Result<Sample> {
    let round_trip = store.proxy.as_ref().map(|proxy| probe::round_trip(proxy.addr()));
    let before = store.server().map(Info::take);
    team.start()?;
    let (history, facts) = team.finish()?;
    let after = store.server().map(Info::take);

    let mut sample = analyse(&team.job, &history);
    sample.insert(Errors, fact(&facts, "errors").sum());
    if team.job.kind == Kind::Cache {
        sample.insert(Loads, fact(&facts, "loads").sum());
        let load_ended = fact(&facts, "loadEnded").reduce(f64::min);
        let times = sample.get(&TotalTime).copied().zip(load_ended);
        sample.extend(times.map(|(last, load)| (AfterLoad, last - load / 1e6)));
    }
    if let Some(round_trip) = round_trip.transpose()? {
        let acquire = sample.get(&MedianWait).copied();
        sample.insert(RoundTrip, round_trip);
        sample.insert(TripsPerCycle, 1000.0 / sample[&Rate] / round_trip);
        sample.extend(acquire.map(|wait| (TripsPerAcquire, wait / round_trip)));
    }
    if let Some((before, after)) = before.zip(after) {
        let cycles = sample[&Served];
        sample.insert(ServerTime, (after.cpu_seconds()? - before.cpu_seconds()?) * 1e6 / cycles);
        sample.insert(Commands, after.number("total_commands_processed")? / cycles);
        sample.extend(after.median_script_micros().map(|time| (MedianScript, time)));
        sample.extend(after.longest_call_millis().map(|time| (LongestCall, time)));
    }
    Ok(sample)
}

pub(super) fn fact(facts: &[Facts], name: &str) -> impl Iterator<Item = f64> {
    facts.iter().filter_map(move |facts| facts.get(name).copied())
}

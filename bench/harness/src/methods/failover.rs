//! How soon grants resume once a killed primary has a successor.

use std::thread::sleep;

use anyhow::{Context, Result};
use leasehold_bench_driver::protocol::{SECOND, duration, now};
use leasehold_testkit::{Cluster, SentinelGroup, eventually};

use super::cycles::fact;
use crate::history::analyse;
use crate::lab::Lab;
use crate::metric::Metric::{Errors, Resumption};
use crate::metric::{Sample, milliseconds};
use crate::row::Contender;
use crate::store::Place;

pub(crate) fn failover(lab: &Lab, contender: &Contender) -> Result<Sample> {
    if contender.place == Place::Cluster {
        let mut cluster = Cluster::start(1);
        through(lab, contender, &cluster.url(), || {
            cluster.nodes[0].kill();
            eventually("its replica takes over", || cluster.nodes[3].is_primary());
        })
    } else {
        let mut group = SentinelGroup::start(2);
        through(lab, contender, &group.url(), || _ = group.kill_primary())
    }
}

/// Counts from the election until the last task has had a grant.
fn through(lab: &Lab, contender: &Contender, url: &str, elect: impl FnOnce()) -> Result<Sample> {
    let mut team = lab.team(contender, url)?;
    team.start()?;
    sleep(duration(SECOND / 4));
    elect();
    let elected = now() - team.job.start;
    let (history, facts) = team.finish()?;

    let mut last = 0;
    for name in 0..team.job.tasks {
        let mut cycles = history.iter().map(|(_, cycle)| cycle);
        let first = cycles.find(|cycle| cycle.name == name && cycle.granted >= elected);
        last = last.max(first.context("a task had no grant after the election")?.granted);
    }
    let mut sample = analyse(&team.job, &history);
    sample.insert(Resumption, milliseconds(last - elected));
    sample.insert(Errors, fact(&facts, "errors").sum());
    Ok(sample)
}

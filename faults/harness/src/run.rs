//! One run: a topology, its workers, and one fault after another.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use leasehold_faults_workload::protocol::{MILLISECOND, duration, now};
use leasehold_faults_workload::resource;
use leasehold_testkit::{Server, within};
use tempfile::TempDir;

use crate::check::PROGRESS_WITHIN;
use crate::crew::Crew;
use crate::history::{Fault, History};
use crate::inject::Injector;
use crate::plan::{Plan, Programs};
use crate::schedule::schedule;
use crate::site::Site;
use crate::tasks::{LONG_LEASE, SHORT_LEASE, names};

/// A run that has stalled this often is cut short, which bounds its time.
const MOST_STALLS: usize = 10;

pub(crate) fn run(plan: &Plan, programs: &Programs, log: &Path) -> Result<History> {
    let dir = TempDir::with_prefix("leasehold-faults-")?;
    let resource = Server::start();
    let mut site = Site::start(plan.topology, plan.evicts, dir.path());
    let began = now();
    let mut crew =
        Crew::start(plan, programs, &site, &resource.url(), dir.path(), File::create(log)?);

    let quick_names = names(plan.mix(), SHORT_LEASE);
    let has_recovered = |crew: &Crew, since: i64| {
        within(duration(PROGRESS_WITHIN), || {
            let served = &crew.feed.heard().served;
            quick_names.iter().all(|name| served.get(name).is_some_and(|asked| *asked > since))
        })
    };
    has_recovered(&crew, began);

    let (mut faults, mut stalls) = (Vec::new(), 0);
    for (kind, mut random) in schedule(&plan.kinds, plan.seed).take(plan.faults) {
        std::thread::sleep(duration(random.i64(100..700) * MILLISECOND));
        crew.replace_crashed();
        let began = now();
        let target = Injector { site: &mut site, crew: &mut crew, random }.inject(kind);
        let healed = now();
        faults.push(Fault { kind, target, began, healed });
        stalls += usize::from(!has_recovered(&crew, healed));
        if stalls == MOST_STALLS {
            break;
        }
    }

    // The workers stay connected, so a renewal or a subscription that had leaked would go on.
    let patience = duration(LONG_LEASE + PROGRESS_WITHIN);
    crew.finish(patience);
    within(patience, || site.servers.leftovers().is_empty());
    let leftovers = site.servers.leftovers();
    crew.replace_crashed();

    let mut history = std::mem::take(&mut crew.feed.heard().history);
    (history.began, history.faults) = (began, faults);
    (history.quick_names, history.leftovers) = (quick_names, leftovers);
    for update in &history.updates {
        let entry = history.counters.entry(resource::key(&update.name, update.fenced));
        entry.or_insert_with_key(|key| resource.query(&["HGET", key, "value"]));
    }
    history.close();
    Ok(history)
}

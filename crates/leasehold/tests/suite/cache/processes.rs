//! A loader that fails, dies, freezes or takes long, while 100 callers in four processes wait.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use leasehold::{LoadError, Lookup};
use leasehold_testkit::Worker;

use super::{LOCK, VALUE};
use crate::support::source::{Answer, KEY, Source, catalog};
use crate::support::{RENEWED, Rig, connect, start, with_query};

const CALLERS: usize = 25;

/// In a worker, makes its calls and reports their outcomes. Returns whether this is a worker.
async fn works() -> bool {
    let Some([url, role]) = Worker::args() else { return false };
    let cache = catalog(&connect(&url).await);
    let source = Source::gated(match role.as_str() {
        "fail" => Answer::Error,
        "panic" => Answer::Panic,
        "wait" => Answer::Value("later"),
        _ => Answer::Value("first"),
    });
    let mut leader = None;
    if role == "wait" {
        source.open();
    } else {
        leader = Some(start(AssertUnwindSafe(source.call(&cache)).catch_unwind()));
        source.until_loads(1).await;
        source.set(Answer::Value("later"));
    }
    let callers = source.crowd(&cache, CALLERS).await;
    Worker::say("ready");
    if let Some(leader) = leader {
        tokio::task::spawn_blocking(Worker::listen).await.unwrap();
        if role == "cancel" {
            leader.cancel().await;
        }
        source.open();
    }
    for caller in callers {
        Worker::say(&match caller.outcome().await {
            Ok(value) => value.unwrap(),
            Err(LoadError::Failed(error)) => format!("{error:?}"),
            Err(other) => other.to_string(),
        });
    }
    Worker::say(&source.loads().to_string());
    true
}

struct Fleet {
    loader: Worker,
    waiters: [Worker; 3],
    rig: Rig,
}

impl Fleet {
    /// Returns when one process is loading and the others wait for it.
    async fn start(loaders_role: &str) -> Self {
        let rig = Rig::start();
        let url = with_query(&rig.url(), &format!("lease={RENEWED:?}"));
        let spawn = |role| {
            let worker = Worker::spawn([&url, role]);
            assert_eq!(worker.hear(), "ready");
            worker
        };
        let (loader, waiters) = (spawn(loaders_role), ["wait"; 3].map(spawn));
        rig.until_queued(3).await;
        Self { loader, waiters, rig }
    }

    fn end_the_load(&mut self) -> Tally {
        self.loader.tell("go on");
        tally(self.waiters.iter().chain([&self.loader]))
    }
}

/// How many callers had each outcome, and how many loads there were.
type Tally = (BTreeMap<String, usize>, usize);

fn tally<'a>(workers: impl IntoIterator<Item = &'a Worker>) -> Tally {
    let (mut outcomes, mut loads) = Tally::default();
    for worker in workers {
        for _ in 0..CALLERS {
            *outcomes.entry(worker.hear()).or_default() += 1;
        }
        loads += worker.hear().parse::<usize>().unwrap();
    }
    (outcomes, loads)
}

fn expected<const N: usize>(outcomes: [(&str, usize); N], loads: usize) -> Tally {
    (outcomes.map(|(outcome, count)| (outcome.to_owned(), count)).into(), loads)
}

#[tokio::test]
async fn a_load_of_three_leases_is_renewed_and_serves_everyone() {
    if works().await {
        return;
    }
    let mut fleet = Fleet::start("succeed").await;
    tokio::time::sleep(3 * RENEWED).await;
    assert_eq!(fleet.end_the_load(), expected([("first", 100)], 1));
}

#[tokio::test]
async fn an_error_keeps_its_type_at_home_and_its_message_elsewhere() {
    if works().await {
        return;
    }
    let mut fleet = Fleet::start("fail").await;
    assert_eq!(fleet.end_the_load(), expected([("Down", 25), ("the database is down", 75)], 1));
    assert_eq!(catalog(&fleet.rig.client().await).get(KEY).await.unwrap(), Lookup::Miss);
}

#[tokio::test]
async fn a_loader_that_panics_or_is_cancelled_frees_the_lock_for_one_successor() {
    if works().await {
        return;
    }
    for role in ["panic", "cancel"] {
        let mut fleet = Fleet::start(role).await;
        // Waiting for the lease to end would now take too long.
        fleet.rig.server.run(&["PEXPIRE", LOCK, "600000"]);
        assert_eq!(fleet.end_the_load(), expected([("later", 100)], 2), "{role}");
    }
}

#[tokio::test]
async fn a_killed_loader_has_one_successor_within_its_lease() {
    if works().await {
        return;
    }
    let mut fleet = Fleet::start("succeed").await;
    assert!(fleet.rig.ttl(LOCK) <= RENEWED);
    fleet.loader.process.kill();
    assert_eq!(tally(&fleet.waiters), expected([("later", 75)], 1));
}

#[tokio::test]
async fn a_frozen_loader_does_not_overwrite_its_successor() {
    if works().await {
        return;
    }
    let mut fleet = Fleet::start("succeed").await;
    fleet.loader.process.pause();
    assert_eq!(tally(&fleet.waiters), expected([("later", 75)], 1));
    fleet.loader.tell("go on");
    fleet.loader.process.resume();
    assert_eq!(tally([&fleet.loader]), expected([("later", 25)], 1));
    assert_eq!(fleet.rig.server.query::<String>(&["GET", VALUE]), "\"later\"");
}

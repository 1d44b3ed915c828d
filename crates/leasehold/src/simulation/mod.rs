//! Several clients and a server under virtual time, with faults, all drawn from one seed.
//!
//! The primitives, the cache, the engine and the script are the real ones. The driver, the network
//! and the server's process are stand-ins. All chance comes from `fastrand`'s generator of the thread.

mod findings;
mod plan;
mod referee;
mod scene;
mod workload;
mod world;

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use self::plan::Plan;
use self::referee::Tally;
use self::world::World;
use crate::parse_duration;
use crate::sync::lock;

/// Panics if a promise is broken.
fn simulate(seed: u64, trace: Option<&mut Vec<String>>) -> Tally {
    fastrand::seed(seed);
    let mut world = World::new(Plan::random(), trace.is_some());
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| world.play()));
    if let Some(trace) = trace {
        *trace = world.scene.take_trace();
    }
    outcome.unwrap_or_else(|problem| {
        println!("seed {seed} failed: replay it with `scripts/simulate --seed {seed}`");
        panic::resume_unwind(problem)
    })
}

/// Prints the trace of a seed, also if the seed fails.
fn replay(seed: u64) {
    let mut trace = Vec::new();
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| simulate(seed, Some(&mut trace))));
    println!("{}", trace.join("\n"));
    println!("{}", outcome.unwrap_or_else(|problem| panic::resume_unwind(problem)));
}

/// Runs the seeds from `first` on every core, until one fails. Returns how many passed.
fn search(first: u64, goes_on: impl Fn(u64) -> bool + Sync) -> (u64, Tally) {
    let (taken, has_failed) = (AtomicU64::new(0), AtomicBool::new(false));
    let tally = Mutex::new(Tally::default());
    let run = || {
        let next = |taken| (goes_on(taken) && !has_failed.load(Relaxed)).then_some(taken + 1);
        while let Ok(number) = taken.fetch_update(Relaxed, Relaxed, next) {
            match panic::catch_unwind(|| simulate(first.wrapping_add(number), None)) {
                Ok(passed) => *lock(&tally) += passed,
                Err(_) => has_failed.store(true, Relaxed),
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(run);
        }
    });
    assert!(!has_failed.into_inner(), "a seed failed");
    (taken.into_inner(), tally.into_inner().unwrap())
}

/// `scripts/simulate` sets the variables. Without them it runs a few seeds.
#[test]
fn seeds_keep_the_promises() {
    let seed = env::var("LEASEHOLD_SEED").map_or(0, |seed| {
        seed.trim().parse().unwrap_or_else(|_| panic!("the seed {seed:?} is not a whole number"))
    });
    let duration = match env::var("LEASEHOLD_SIMULATE").as_deref() {
        Ok("replay") => return replay(seed),
        Ok(duration) => parse_duration(duration).unwrap_or_else(|error| panic!("{error}")),
        Err(_) => Duration::ZERO,
    };
    let started = Instant::now();
    let (seeds, tally) = search(seed, |taken| taken < 10 || started.elapsed() < duration);
    let rate = seeds as f64 * 60.0 / started.elapsed().as_secs_f64();
    println!("{seeds} seeds from {seed} passed, at {rate:.0} a minute\n{tally}");
    assert!(tally.is_mostly_contended(), "the workload has become too easy");
}

#[test]
fn a_seed_replays_exactly() {
    let trace = |seed| {
        let mut trace = Vec::new();
        simulate(seed, Some(&mut trace));
        trace
    };
    let (first, other) = (trace(1), trace(2));
    assert!(first != other && trace(1) == first && trace(2) == other);
}

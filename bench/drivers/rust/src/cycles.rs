//! The workload loop: acquire, hold, release.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures_util::FutureExt;
use tokio::sync::mpsc;

use crate::protocol::{Cycle, Facts, Job, Kind, Names, Style, duration, now};
use crate::{Library, catalog};

/// A task's last cycle stays open while it waits, so that a stranded waiter is reported.
type Log = Arc<Mutex<Vec<Cycle>>>;

static ERRORS: AtomicU32 = AtomicU32::new(0);

pub(crate) async fn run<L: Library>(library: &Arc<L>, job: Job) -> (Vec<Cycle>, Facts) {
    let job = Arc::new(job);
    let logs: Vec<Log> = (0..job.tasks).map(|_| Log::default()).collect();
    // Nothing is sent: the channel closes when the last task ends.
    let (running, mut finished) = mpsc::channel::<()>(1);
    for (id, log) in (job.process * job.tasks..).zip(logs.iter().cloned()) {
        let on_a_thread = job.style == Style::Threads;
        let (library, job, running) = (library.clone(), job.clone(), running.clone());
        let task = async move {
            if let Err(error) = run_task(&*library, &job, id, &log).await {
                count_error(&job, &error);
            }
            drop(running);
        };
        if on_a_thread {
            std::thread::spawn(|| task.now_or_never().expect("blocking calls never yield"));
        } else {
            tokio::spawn(task);
        }
    }
    drop(running);
    let patience = duration(job.start + job.window + job.grace - now());
    let _ = tokio::time::timeout(patience, finished.recv()).await;

    let cycles = logs.iter().flat_map(|log| log.lock().unwrap().clone());
    let mut facts = catalog::take_facts(job.start);
    facts.insert("errors".into(), ERRORS.swap(0, Ordering::Relaxed).into());
    (cycles.collect(), facts)
}

fn count_error(job: &Job, error: &anyhow::Error) {
    if ERRORS.fetch_add(1, Ordering::Relaxed) == 0 {
        eprintln!("{}: {error:#}", job.library);
    }
}

/// Stops when a request fails.
async fn run_task<L: Library>(library: &L, job: &Job, id: i64, log: &Log) -> Result<()> {
    let clock = || now() - job.start;
    let (mut named, mut name) = (None, String::new());
    sleep(job, -clock()).await;
    for count in 0.. {
        let index = job.pick(id, count);
        if named.replace(index) != Some(index) {
            name = job.name(index);
        }
        let mut cycle = Cycle {
            name: index,
            shared: job.next_is_shared(),
            asked: clock(),
            granted: -1,
            freed: -1,
        };
        if cycle.asked >= job.window || (job.once && count > 0) {
            break;
        }
        log.lock().unwrap().push(cycle);
        let guard = library.acquire(job, &name, cycle.shared).await?;
        cycle.granted = clock();
        sleep(job, job.hold + fastrand::i64(0..=job.hold_spread)).await;
        cycle.freed = clock();
        log.lock().unwrap()[count as usize] = cycle;
        if job.on_drop {
            drop(guard);
        } else if let Err(error) = library.release(job, guard).await {
            count_error(job, &error);
        }
        sleep(job, job.pause).await;
    }
    Ok(())
}

async fn sleep(job: &Job, nanos: i64) {
    match job.style {
        _ if nanos <= 0 => {}
        Style::Threads => std::thread::sleep(duration(nanos)),
        Style::Async | Style::CurrentThread => tokio::time::sleep(duration(nanos)).await,
    }
}

impl Job {
    /// The number of the name that task `id` asks for after `count` cycles.
    pub fn pick(&self, id: i64, count: i64) -> i64 {
        match self.names {
            Names::Own => id,
            Names::One => 0,
            Names::Fresh => id + count * self.processes * self.tasks,
            Names::Skewed => 1000_f64.powf(fastrand::f64()) as i64,
        }
    }

    pub fn name(&self, number: i64) -> String {
        format!("{}{number}", self.prefix)
    }

    pub fn next_is_shared(&self) -> bool {
        match self.kind {
            Kind::Read | Kind::Permit | Kind::Cache => true,
            Kind::MostlyRead => fastrand::u8(..10) != 0,
            Kind::Mutex | Kind::Several | Kind::Election => false,
        }
    }

    /// The names that [`Kind::Several`] takes together.
    pub fn several(name: &str) -> [String; 3] {
        ["a", "b", "c"].map(|suffix| format!("{name}{suffix}"))
    }
}

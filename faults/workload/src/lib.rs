//! A worker is a process that takes locks in a loop and reports every hold.
//! A library needs only to implement [`Contender`].

mod cycle;
pub mod protocol;
pub mod resource;

use std::io::{Read, stdin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use tokio::task::JoinSet;

use cycle::Worker;
use protocol::{Assignment, Event, SECOND, Share, Task, now};
use resource::Resource;

/// What a guard says of itself.
pub enum Validity {
    /// It is valid, and promises to stay so for this long unless it hears otherwise.
    Left(Duration),
    /// The time that it last promised has passed.
    Expired,
    /// It is invalid for another reason, or does not say why.
    Lost,
}

/// An `Err` from any of these is an error that no fault explains.
pub trait Contender: Sized + Send + Sync + 'static {
    type Guard: Send;

    /// Holds of a lock that cannot be renewed are kept to half their lease.
    const RENEWS: bool = true;

    fn connect(url: &str) -> impl Future<Output = Result<Self>>;

    /// `None` if the lock was busy or the store was in trouble.
    fn acquire(
        &self,
        task: &Task,
        share: Share,
    ) -> impl Future<Output = Result<Option<Self::Guard>>> + Send;

    fn token(_guard: &Self::Guard, _name: &str) -> Option<u64> {
        None
    }

    /// Called every few milliseconds until the guard is invalid. It may renew the hold.
    fn validity(&self, guard: &mut Self::Guard) -> impl Future<Output = Validity> + Send;

    fn release(&self, guard: Self::Guard) -> impl Future<Output = Result<()>> + Send;
}

/// Runs the tasks until stdin closes, and then stays connected until it is killed.
pub fn serve<C: Contender>(assignment: Assignment) -> Result<()> {
    let Assignment { url, resource_url, host, seed, tasks, .. } = assignment;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let worker = Arc::new(Worker {
            lock: C::connect(&url).await?,
            resource: Resource::connect(&resource_url).await?,
            host,
            finishing: AtomicBool::new(false),
        });
        std::thread::spawn({
            let worker = worker.clone();
            move || {
                let _ = stdin().read(&mut [0]);
                worker.finishing.store(true, Relaxed);
            }
        });
        tokio::spawn(report_clock(host));

        let mut random = fastrand::Rng::with_seed(seed);
        let tasks = tasks.into_iter().map(|task| worker.clone().repeat(task, random.fork()));
        tasks.collect::<JoinSet<_>>().join_all().await;
        Event::Idle { host }.report();
        std::future::pending().await
    })
}

/// Lets the harness see that a step of the wall clock has reached this process.
async fn report_clock(host: usize) {
    let mut reported = 0;
    loop {
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let ahead = wall.as_nanos() as i64 - now();
        if (ahead - reported).abs() > SECOND {
            reported = ahead;
            Event::Clock { host, ahead }.report();
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

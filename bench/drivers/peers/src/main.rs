//! The driver for rslock, rlock, the hand-made recipe and two references.
//! Given an argument, it is a worker in a fault run.

mod faults;

use std::hint::black_box;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use leasehold_bench_driver::catalog::{self, Catalog};
use leasehold_bench_driver::protocol::{Job, Kind, Style};
use leasehold_bench_driver::recipe::{Recipe, Taken};
use leasehold_bench_driver::{Library, first_job, serve};
use redis::AsyncCommands;
use rlock::{async_lock, sync_lock};

/// For the libraries that have no default.
const LEASE: Duration = Duration::from_secs(30);

fn main() -> Result<()> {
    if let Some(assignment) = std::env::args().nth(1) {
        return faults::work(&assignment);
    }
    let job = first_job()?;
    match job.library.as_str() {
        "recipe" if job.kind == Kind::Cache => serve::<RecipeCache>(&job),
        "recipe" => serve::<RecipeLock>(&job),
        "rslock" => serve::<Rslock>(&job),
        "rlock" if job.style == Style::Threads => serve::<BlockingRlock>(&job),
        "rlock" => serve::<Rlock>(&job),
        "local-mutex" => serve::<LocalMutex>(&job),
        "no-lock" => serve::<NoLock>(&job),
        other => bail!("no library is called {other}"),
    }
}

struct RecipeLock(Recipe);

impl Library for RecipeLock {
    type Guard = Taken;

    async fn connect(job: &Job) -> Result<Self> {
        Ok(Self(Recipe::open(&job.url).await?))
    }

    async fn acquire(&self, _: &Job, name: &str, _: bool) -> Result<Taken> {
        Ok(self.0.lock(name, LEASE).await?)
    }

    async fn release(&self, _: &Job, taken: Taken) -> Result<()> {
        ensure!(self.0.unlock(taken).await?, "the lock was lost");
        Ok(())
    }
}

/// A plain `GET` and decoding. After a miss, whoever gets the recipe's lock loads the value.
struct RecipeCache(Recipe);

impl Library for RecipeCache {
    type Guard = ();

    async fn connect(job: &Job) -> Result<Self> {
        Ok(Self(Recipe::open(&job.url).await?))
    }

    async fn acquire(&self, job: &Job, name: &str, _: bool) -> Result<()> {
        let mut connection = self.0.connection.clone();
        loop {
            if let Some(json) = connection.get::<_, Option<Vec<u8>>>(name).await? {
                black_box(serde_json::from_slice::<Catalog>(&json)?);
                return Ok(());
            }
            if let Some(guard) = self.0.try_lock(&format!("{name}:lock"), LEASE).await? {
                if !connection.exists::<_, bool>(name).await? {
                    let json = serde_json::to_vec(&catalog::load(job.bytes).await)?;
                    () = connection.set_ex(name, json, catalog::TTL.as_secs()).await?;
                }
                ensure!(self.0.unlock(guard).await?, "the lock was lost");
            } else {
                tokio::time::sleep(Recipe::RETRY).await;
            }
        }
    }

    async fn release(&self, _: &Job, (): ()) -> Result<()> {
        Ok(())
    }
}

struct Rslock(rslock::LockManager);

impl Rslock {
    fn new(url: &str) -> Self {
        Self(rslock::LockManager::new(match url.strip_prefix("redis+quorum://") {
            Some(members) => members.split(',').map(|m| format!("redis://{m}")).collect(),
            None => vec![url.to_owned()],
        }))
    }
}

impl Library for Rslock {
    type Guard = rslock::LockGuard;

    async fn connect(job: &Job) -> Result<Self> {
        Ok(Self::new(&job.url))
    }

    async fn acquire(&self, _: &Job, name: &str, _: bool) -> Result<Self::Guard> {
        Ok(self.0.acquire(name, LEASE).await?)
    }

    async fn release(&self, _: &Job, guard: Self::Guard) -> Result<()> {
        guard.release().await;
        Ok(())
    }
}

struct Rlock(async_lock::RLock);

enum RlockGuard {
    Mutex(async_lock::RLockGuard),
    Read(async_lock::RReadLockGuard),
    Write(async_lock::RWriteLockGuard),
    Several(async_lock::RMultiKeyLockGuard),
}

impl Library for Rlock {
    type Guard = RlockGuard;

    async fn connect(job: &Job) -> Result<Self> {
        Ok(Self(async_lock::RLock::new(job.url.as_str()).await?))
    }

    async fn acquire(&self, job: &Job, name: &str, shared: bool) -> Result<RlockGuard> {
        Ok(match job.kind {
            Kind::Mutex => RlockGuard::Mutex(self.0.acquire_mutex(name).await?),
            Kind::MostlyRead if !shared => RlockGuard::Write(self.0.acquire_write(name).await?),
            Kind::Read | Kind::MostlyRead => RlockGuard::Read(self.0.acquire_read(name).await?),
            Kind::Several => {
                let names = Job::several(name).to_vec();
                RlockGuard::Several(self.0.acquire_multi_key_mutex(names).await?)
            }
            other => bail!("rlock has no {other:?}"),
        })
    }

    async fn release(&self, _: &Job, guard: RlockGuard) -> Result<()> {
        Ok(match guard {
            RlockGuard::Mutex(mut guard) => guard.release().await,
            RlockGuard::Read(mut guard) => guard.release().await,
            RlockGuard::Write(mut guard) => guard.release().await,
            RlockGuard::Several(mut guard) => guard.release().await,
        }?)
    }
}

struct BlockingRlock(sync_lock::RLock);

impl Library for BlockingRlock {
    type Guard = sync_lock::RLockGuard;

    async fn connect(job: &Job) -> Result<Self> {
        Ok(Self(sync_lock::RLock::new(job.url.as_str())?))
    }

    async fn acquire(&self, _: &Job, name: &str, _: bool) -> Result<Self::Guard> {
        Ok(self.0.acquire_mutex(name)?)
    }

    async fn release(&self, _: &Job, mut guard: Self::Guard) -> Result<()> {
        Ok(guard.release()?)
    }
}

/// One lock for the threads of this process: the time that no distributed lock can beat.
#[derive(Default)]
struct LocalMutex {
    held: Mutex<bool>,
    freed: Condvar,
}

impl Library for LocalMutex {
    type Guard = ();

    async fn connect(_: &Job) -> Result<Self> {
        Ok(Self::default())
    }

    async fn acquire(&self, _: &Job, _: &str, _: bool) -> Result<()> {
        let held = self.held.lock().unwrap();
        *self.freed.wait_while(held, |held| *held).unwrap() = true;
        Ok(())
    }

    async fn release(&self, _: &Job, (): ()) -> Result<()> {
        *self.held.lock().unwrap() = false;
        self.freed.notify_one();
        Ok(())
    }
}

/// Admits everyone, to show that the check of exclusion can fail.
struct NoLock;

impl Library for NoLock {
    type Guard = ();

    async fn connect(_: &Job) -> Result<Self> {
        Ok(Self)
    }

    async fn acquire(&self, _: &Job, _: &str, _: bool) -> Result<()> {
        Ok(())
    }

    async fn release(&self, _: &Job, (): ()) -> Result<()> {
        Ok(())
    }
}

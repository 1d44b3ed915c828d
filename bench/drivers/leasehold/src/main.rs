//! The driver for Leasehold.

use std::convert::Infallible;
use std::hint::black_box;

use anyhow::{Context, Result, bail};
use futures_util::future::try_join_all;
use leasehold::{Cache, Client, Guard};
use leasehold_bench_driver::catalog::{self, Catalog};
use leasehold_bench_driver::protocol::{Job, Kind, Style, duration};
use leasehold_bench_driver::{Library, first_job, serve};

fn main() -> Result<()> {
    let job = first_job()?;
    if job.kind == Kind::Cache { serve::<Cached>(&job) } else { serve::<Locks>(&job) }
}

/// Returns once every shard is past the grace of a server that has just started.
async fn connect(job: &Job) -> Result<Client> {
    let client = Client::connect(job.url.as_str()).await?;
    let cycle = async |number: i64| client.mutex(job.name(-number)).lock().await?.release().await;
    try_join_all((1..=32).map(cycle)).await?;
    Ok(client)
}

struct Locks(Client);

impl Library for Locks {
    type Guard = Guard;

    async fn connect(job: &Job) -> Result<Self> {
        connect(job).await.map(Self)
    }

    async fn acquire(&self, job: &Job, name: &str, shared: bool) -> Result<Guard> {
        let mut request = match job.kind {
            Kind::Mutex => self.0.mutex(name).lock(),
            Kind::MostlyRead if !shared => self.0.rwlock(name).write(),
            Kind::Read | Kind::MostlyRead => self.0.rwlock(name).read(),
            Kind::Permit => self.0.semaphore(name, job.limit).acquire(1),
            Kind::Several => self.0.mutexes(Job::several(name)).lock(),
            Kind::Election => self.0.election(name).campaign("candidate"),
            Kind::Cache => bail!("a cache is not a lock"),
        };
        if let Some(lease) = job.lease {
            request = request.lease(duration(lease));
        }
        if let Some(timeout) = job.timeout {
            request = request.timeout(duration(timeout));
        }
        Ok(match job.style {
            Style::Threads => request.wait()?,
            Style::Async | Style::CurrentThread => request.await?,
        })
    }

    async fn release(&self, job: &Job, guard: Guard) -> Result<()> {
        match job.style {
            Style::Threads => guard.release().wait()?,
            Style::Async | Style::CurrentThread => guard.release().await?,
        }
        Ok(())
    }
}

struct Cached(Cache<Catalog>);

impl Library for Cached {
    type Guard = ();

    async fn connect(job: &Job) -> Result<Self> {
        Ok(Self(connect(job).await?.cache("catalog", catalog::TTL)))
    }

    async fn acquire(&self, job: &Job, name: &str, _: bool) -> Result<()> {
        let found = |catalog| Ok::<_, Infallible>(Some(catalog));
        let catalog = if job.style == Style::Threads {
            self.0.get_or_load_blocking(name, || found(catalog::load_blocking(job.bytes)))?
        } else {
            self.0.get_or_load(name, || async { found(catalog::load(job.bytes).await) }).await?
        };
        black_box(catalog.context("the catalog was not found")?);
        Ok(())
    }

    async fn release(&self, _: &Job, (): ()) -> Result<()> {
        Ok(())
    }
}

//! A driver is a process that puts one library through the harness's jobs.
//! A Rust library needs only to implement [`Library`].

pub mod catalog;
mod cycles;
pub mod protocol;
pub mod recipe;
mod standing;

use std::io::{BufWriter, Write, stdin, stdout};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::runtime::Builder;

use protocol::{Facts, Job, Style, Verb};
use standing::Standing;

/// Under [`Style::Threads`], `acquire` and `release` block and never yield.
pub trait Library: Sized + Send + Sync + 'static {
    type Guard: Send;

    fn connect(job: &Job) -> impl Future<Output = Result<Self>>;

    fn acquire(
        &self,
        job: &Job,
        name: &str,
        shared: bool,
    ) -> impl Future<Output = Result<Self::Guard>> + Send;

    fn release(&self, job: &Job, guard: Self::Guard) -> impl Future<Output = Result<()>> + Send;
}

/// Reads the first job, which says which library to connect with.
pub fn first_job() -> Result<Job> {
    next_job()?.context("expected a job on stdin; this program is started by bench/run")
}

fn next_job() -> Result<Option<Job>> {
    let line = stdin().lines().next().transpose()?;
    Ok(line.map(|line| serde_json::from_str(&line)).transpose()?)
}

/// Connects as the first job says, then answers jobs until stdin closes.
pub fn serve<L: Library>(first: &Job) -> Result<()> {
    let mut builder = match first.style {
        Style::Async => Builder::new_multi_thread(),
        Style::CurrentThread | Style::Threads => Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let library = Arc::new(runtime.block_on(L::connect(first))?);
    println!("{{}}");
    let mut standing = Standing::new(library.clone());
    while let Some(job) = next_job()? {
        let (mut cycles, mut facts) = (Vec::new(), Facts::new());
        runtime.block_on(async {
            match job.verb {
                Verb::Cycle => (cycles, facts) = cycles::run(&library, job).await,
                Verb::Hold => standing.hold(&job).await?,
                Verb::Queue => standing.queue(job),
                Verb::Finish => facts = standing.finish(&job).await,
                Verb::Connect | Verb::Disconnect => {}
            }
            anyhow::Ok(())
        })?;
        let mut out = BufWriter::new(stdout().lock());
        for cycle in cycles {
            writeln!(out, "{cycle}")?;
        }
        writeln!(out, "{}", serde_json::to_string(&facts)?)?;
        out.flush()?;
    }
    Ok(())
}

//! Holds and waiters that stand between jobs, while the harness watches what they cost.

use std::sync::Arc;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::task::JoinSet;

use crate::Library;
use crate::protocol::{Facts, Job, duration};

/// Requests in flight while holds are taken or released.
const AT_ONCE: usize = 256;

pub(crate) struct Standing<L: Library> {
    library: Arc<L>,
    guards: Vec<L::Guard>,
    waiters: JoinSet<Result<()>>,
}

impl<L: Library> Standing<L> {
    pub(crate) fn new(library: Arc<L>) -> Self {
        Self { library, guards: Vec::new(), waiters: JoinSet::new() }
    }

    pub(crate) async fn hold(&mut self, job: &Job) -> Result<()> {
        self.guards.reserve_exact(job.tasks as usize);
        let requests = (0..job.tasks).map(|id| acquire(&*self.library, job, id));
        let mut grants = stream::iter(requests).buffer_unordered(AT_ONCE);
        while let Some(guard) = grants.try_next().await? {
            self.guards.push(guard);
        }
        Ok(())
    }

    pub(crate) fn queue(&mut self, job: Job) {
        let job = Arc::new(job);
        for id in 0..job.tasks {
            let (library, job) = (self.library.clone(), job.clone());
            self.waiters.spawn(async move {
                let guard = acquire(&*library, &job, id).await?;
                library.release(&job, guard).await
            });
        }
    }

    /// A hold counts as lost if its release fails.
    pub(crate) async fn finish(&mut self, job: &Job) -> Facts {
        let releases = stream::iter(self.guards.drain(..))
            .map(|guard| self.library.release(job, guard))
            .buffer_unordered(AT_ONCE);
        let lost = releases.filter(|released| std::future::ready(released.is_err()));
        let lost = lost.count().await;
        let mut served = 0;
        let serving = async {
            while let Some(outcome) = self.waiters.join_next().await {
                served += i32::from(matches!(outcome, Ok(Ok(()))));
            }
        };
        let _ = tokio::time::timeout(duration(job.grace), serving).await;
        Facts::from([("lost".into(), lost as f64), ("served".into(), served.into())])
    }
}

async fn acquire<L: Library>(library: &L, job: &Job, id: i64) -> Result<L::Guard> {
    let name = job.name(job.pick(id, 0));
    library.acquire(job, &name, job.next_is_shared()).await
}

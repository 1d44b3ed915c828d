//! The bare `SET NX` recipe: a control that must fail.

use std::time::Duration;

use anyhow::Result;
use leasehold_bench_driver::recipe::{Recipe, Taken};
use leasehold_faults_workload::protocol::{Share, Task, duration};
use leasehold_faults_workload::{Contender, Validity};

pub(super) struct Bare(Recipe);

impl Contender for Bare {
    type Guard = Taken;

    const RENEWS: bool = false;

    async fn connect(url: &str) -> Result<Self> {
        Ok(Self(Recipe::open(url).await?))
    }

    async fn acquire(&self, task: &Task, _: Share) -> Result<Option<Taken>> {
        Ok(self.0.lock(&task.names[0], duration(task.lease)).await.ok())
    }

    /// Its holder has no way to tell.
    async fn validity(&self, _: &mut Taken) -> Validity {
        Validity::Left(Duration::ZERO)
    }

    async fn release(&self, taken: Taken) -> Result<()> {
        let _ = self.0.unlock(taken).await;
        Ok(())
    }
}

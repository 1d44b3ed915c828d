//! rslock and rlock as workers in a fault run, with the same leases as Leasehold.
//! Any error of theirs is put down to a fault.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use leasehold_faults_workload::protocol::{Assignment, Share, Task, duration};
use leasehold_faults_workload::{Contender, Validity, serve};
use rlock::{AcquireOptions, LeaseState, async_lock};

use crate::{Rlock, Rslock};

pub(crate) fn work(assignment: &str) -> Result<()> {
    let assignment: Assignment = serde_json::from_str(assignment)?;
    match assignment.library.as_str() {
        "rslock" => serve::<Rslock>(assignment),
        "rlock" => serve::<Rlock>(assignment),
        other => bail!("no library is called {other}"),
    }
}

/// rslock says how long a lock is valid, and leaves the clock and the renewal to its caller.
pub(crate) struct Timed {
    lock: rslock::Lock,
    lease: Duration,
    end: Instant,
}

impl Timed {
    fn new(lock: rslock::Lock, lease: Duration) -> Self {
        let end = Instant::now() + Duration::from_millis(lock.validity_time as u64);
        Self { lock, lease, end }
    }

    fn left(&self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }
}

impl Contender for Rslock {
    type Guard = Timed;

    async fn connect(url: &str) -> Result<Self> {
        Ok(Self::new(url))
    }

    async fn acquire(&self, task: &Task, _: Share) -> Result<Option<Timed>> {
        let lease = duration(task.lease);
        let lock = self.0.acquire_no_guard(task.names[0].as_str(), lease).await;
        Ok(lock.ok().map(|lock| Timed::new(lock, lease)))
    }

    /// Renews after a third of the lease, as Leasehold does.
    async fn validity(&self, timed: &mut Timed) -> Validity {
        if timed.left().is_zero() {
            return Validity::Expired;
        }
        if timed.left() < timed.lease * 2 / 3 {
            match self.0.extend(&timed.lock, timed.lease).await {
                Ok(lock) => *timed = Timed::new(lock, timed.lease),
                Err(_) => return Validity::Lost,
            }
        }
        Validity::Left(timed.left())
    }

    async fn release(&self, timed: Timed) -> Result<()> {
        timed.lock.release().await;
        Ok(())
    }
}

impl Contender for Rlock {
    type Guard = async_lock::RLockGuard;

    async fn connect(url: &str) -> Result<Self> {
        Ok(Self(async_lock::RLock::new(url).await?))
    }

    async fn acquire(&self, task: &Task, _: Share) -> Result<Option<Self::Guard>> {
        let options = AcquireOptions::builder().ttl(duration(task.lease)).build()?;
        Ok(self.0.acquire_mutex_with_options(&task.names[0], options).await.ok())
    }

    async fn validity(&self, guard: &mut Self::Guard) -> Validity {
        match guard.lease_state() {
            LeaseState::Active => Validity::Left(Duration::ZERO),
            _ => Validity::Lost,
        }
    }

    async fn release(&self, mut guard: Self::Guard) -> Result<()> {
        let _ = guard.release().await;
        Ok(())
    }
}

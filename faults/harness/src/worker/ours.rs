//! Leasehold through its public API, with default settings but for the lease.

use std::time::Duration;

use anyhow::{Result, anyhow};
use leasehold::{Client, Error, ErrorKind, Guard, Loss};
use leasehold_faults_workload::protocol::{Share, Task, duration};
use leasehold_faults_workload::{Contender, Validity};

pub(super) struct Ours(Client);

impl Contender for Ours {
    type Guard = Guard;

    async fn connect(url: &str) -> Result<Self> {
        Ok(Self(Client::connect_lazy(url)?))
    }

    /// Most requests wait. The others try once, time out, or are dropped on their way.
    async fn acquire(&self, task: &Task, share: Share) -> Result<Option<Guard>> {
        let request = match (share, &task.names[..]) {
            (Share::Read, [name]) => self.0.rwlock(name).read(),
            (Share::Permits { count, limit }, [name]) => {
                self.0.semaphore(name, limit).acquire(count)
            }
            (_, [name]) => self.0.mutex(name).lock(),
            (_, names) => self.0.mutexes(names).lock(),
        };
        let request = request.lease(duration(task.lease));
        let moment = Duration::from_millis(fastrand::u64(0..10));
        let result = match fastrand::u8(..20) {
            0 => request.timeout(Duration::ZERO).await,
            1 => request.timeout(moment).await,
            2 => match tokio::time::timeout(moment, request).await {
                Ok(result) => result,
                Err(_) => return Ok(None),
            },
            _ => request.await,
        };
        result.map(Some).or_else(|error| explained(error).map(|()| None))
    }

    fn token(guard: &Guard, name: &str) -> Option<u64> {
        guard.token_for(name).map(u64::from)
    }

    async fn validity(&self, guard: &mut Guard) -> Validity {
        let left = guard.remaining();
        match guard.check().map_err(|error| error.loss()) {
            Ok(()) => Validity::Left(left),
            Err(Some(Loss::Expired)) => Validity::Expired,
            Err(_) => Validity::Lost,
        }
    }

    /// Half of the guards are only dropped.
    async fn release(&self, guard: Guard) -> Result<()> {
        if fastrand::bool() { guard.release().await.or_else(explained) } else { Ok(()) }
    }
}

fn explained(error: Error) -> Result<()> {
    use ErrorKind::{Busy, Lost, OutOfMemory, Unreachable};
    match error.kind() {
        Busy | Lost | OutOfMemory | Unreachable => Ok(()),
        _ => Err(anyhow!("{error:?}")),
    }
}

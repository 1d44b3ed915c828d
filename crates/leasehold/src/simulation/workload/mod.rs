//! What the applications do, through the public API alone.

mod cache;
mod holding;
mod looking;

use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use super::scene::{Scene, chance, ms, pick, up_to};
use crate::{Client, Error, ErrorKind, Mode};

/// No name contains another.
const MUTEXES: [&str; 3] = ["alpha", "beta", "gamma"];
const RWLOCK: &str = "config";
const SEMAPHORE: &str = "pool";
const ELECTION: &str = "leader";
const NAMES: &[&str] = &[MUTEXES[0], MUTEXES[1], MUTEXES[2], RWLOCK, SEMAPHORE, ELECTION];
const PERMITS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    Mutex,
    Mutexes,
    RwLock,
    Semaphore,
    Campaign,
    Reenter,
    /// Any kind of lock on any name.
    Mixed,
    Cache,
    Follow,
    Revoke,
    Inspect,
}

impl Operation {
    pub(super) const ALL: &[Self] = &[
        Self::Mutex,
        Self::Mutexes,
        Self::RwLock,
        Self::Semaphore,
        Self::Campaign,
        Self::Reenter,
        Self::Mixed,
        Self::Cache,
        Self::Follow,
        Self::Revoke,
        Self::Inspect,
    ];
    pub(super) const CONTENDED: &[Self] = Self::ALL.split_at(8).0;
}

/// A task's view of its process.
pub(super) struct Actor {
    pub(super) scene: Rc<Scene>,
    pub(super) client: Client,
    pub(super) process: usize,
}

pub(super) async fn work(actor: Actor) {
    let scene = &*actor.scene;
    loop {
        scene.sleep(up_to(ms(pick(&[0, 0, 5, 50, 300])))).await;
        if scene.operations_left.get() == 0 || scene.referee().is_retired(actor.process) {
            return;
        }
        scene.operations_left.update(|left| left - 1);
        scene.referee().tally.operations += 1;
        let operation = actor.perform(pick(&scene.plan.mix));
        if chance(0.8) {
            operation.await;
        } else if actor.abandon(operation).await {
            scene.note(format_args!("p{} drops an operation", actor.process));
            scene.referee().tally.dropped += 1;
        }
    }
}

impl Actor {
    async fn perform(&self, operation: Operation) {
        let read_or_write = || if chance(0.6) { Mode::Read } else { Mode::Write };
        let permits = || Mode::Permits { count: fastrand::u32(1..=PERMITS), limit: PERMITS };
        match operation {
            Operation::Mutex => self.lock(&[pick(&MUTEXES[..2])], Mode::Write).await,
            Operation::Mutexes => {
                let mut names = MUTEXES;
                fastrand::shuffle(&mut names);
                self.lock(&names[..fastrand::usize(2..=3)], Mode::Write).await;
            }
            Operation::RwLock => self.lock(&[RWLOCK], read_or_write()).await,
            Operation::Semaphore => self.lock(&[SEMAPHORE], permits()).await,
            Operation::Campaign => self.lock(&[ELECTION], Mode::Write).await,
            Operation::Reenter if chance(0.3) => self.reenter(SEMAPHORE, permits).await,
            Operation::Reenter => self.reenter(RWLOCK, read_or_write).await,
            Operation::Mixed => {
                let mode = if chance(0.3) { permits() } else { read_or_write() };
                self.lock(&[pick(&[MUTEXES[0], RWLOCK, SEMAPHORE])], mode).await;
            }
            Operation::Cache => self.use_cache().await,
            Operation::Follow => self.follow().await,
            Operation::Revoke => self.revoke(pick(NAMES)).await,
            Operation::Inspect => self.inspect(pick(NAMES)).await,
        }
    }

    /// Drops `operation` after some time, or instead of polling it once more: that is when it has
    /// been woken by news that it will never see. True if it had not finished.
    async fn abandon(&self, operation: impl Future<Output = ()>) -> bool {
        let mut patience = pin!(self.scene.sleep(up_to(ms(pick(&[1, 5, 100, 3000])))));
        let (mut operation, mut polls) = (pin!(operation), fastrand::u32(1..=5));
        poll_fn(|context| {
            if polls == 0 {
                return Poll::Ready(true);
            }
            polls -= 1;
            match operation.as_mut().poll(context) {
                Poll::Ready(()) => Poll::Ready(false),
                Poll::Pending => patience.as_mut().poll(context).map(|()| true),
            }
        })
        .await
    }

    /// Tells the referee that this process may have something under `name`, until it is dropped.
    fn using(&self, name: &'static str, lingers: Duration) -> impl Drop {
        self.scene.referee().begin_use(self.process, name);
        OnDrop(move || self.scene.referee().end_use(self.process, name, lingers))
    }

    /// Only a fault explains an error that the caller did not ask for.
    fn explain(&self, error: &Error, since: Duration) {
        self.scene.note(format_args!("p{} gets {error:?}", self.process));
        let referee = self.scene.referee();
        let is_explained = match error.kind() {
            ErrorKind::Unreachable | ErrorKind::Lost => referee.was_disturbed(self.process, since),
            ErrorKind::Closed => referee.is_retired(self.process),
            _ => false,
        };
        assert!(is_explained, "no fault explains that p{} got {error:?}", self.process);
    }

    /// The value, or `None` if a fault explains that there is none.
    async fn expect<T>(&self, call: impl IntoFuture<Output = crate::Result<T>>) -> Option<T> {
        let since = self.scene.now();
        call.await.inspect_err(|error| self.explain(error, since)).ok()
    }
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

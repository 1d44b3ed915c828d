//! Running work under a lock.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use futures_util::FutureExt;

use super::{Guard, Lease, Request};
use crate::error::{Error, Loss};

/// Why [`Request::run`] did not end in success.
#[derive(Clone)]
pub enum RunError<T, E> {
    /// The lock was not granted, so the work never started.
    NotStarted(Error),
    /// The work returned this error, while the lock was held.
    Failed(E),
    /// The lock was lost, and the work was dropped part of the way through.
    Interrupted(Loss),
    /// The work came to its end, but the lock may have been lost before that.
    FinishedAfterLoss {
        /// What the work returned.
        outcome: Result<T, E>,
        /// How the lock was lost.
        loss: Loss,
    },
}

impl<G> Request<G> {
    /// Takes the lock, runs `work`, and releases the lock. If the lock is lost meanwhile, the work
    /// is dropped at its next `.await`. A busy lock is [`RunError::NotStarted`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the work first, and then releases the lock.
    pub async fn run<T, E, F>(self, work: impl FnOnce(Lease) -> F) -> Result<T, RunError<T, E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let guard = self.acquire().await.map_err(RunError::NotStarted)?;
        let outcome =
            unless_lost(guard.lease(), work(guard.lease())).await.map_err(RunError::Interrupted)?;
        finish(guard, outcome).await
    }

    /// As [`run`](Self::run), for blocking work. That cannot be interrupted, so it should call
    /// [`Lease::check`] between its steps.
    pub fn run_blocking<T, E>(
        self,
        work: impl FnOnce(Lease) -> Result<T, E>,
    ) -> Result<T, RunError<T, E>> {
        let guard = pollster::block_on(self.acquire()).map_err(RunError::NotStarted)?;
        let outcome = work(guard.lease());
        pollster::block_on(finish(guard, outcome))
    }
}

async fn unless_lost<T>(lease: Lease, work: impl Future<Output = T>) -> Result<T, Loss> {
    let (mut lost, mut work) = (lease.lost(), pin!(work));
    poll_fn(|context| {
        // After a pause the clock knows of the loss before the driver has said so.
        if let Some(loss) = lease.loss() {
            return Poll::Ready(Err(loss));
        }
        match work.as_mut().poll(context) {
            Poll::Ready(outcome) => Poll::Ready(Ok(outcome)),
            Poll::Pending => lost.poll_unpin(context).map(Err),
        }
    })
    .await
}

async fn finish<T, E>(guard: Guard, outcome: Result<T, E>) -> Result<T, RunError<T, E>> {
    // A release that cannot reach the server takes nothing from work that ended in time.
    match guard.release().await.err().and_then(|error| error.loss()) {
        Some(loss) => Err(RunError::FinishedAfterLoss { outcome, loss }),
        None => outcome.map_err(RunError::Failed),
    }
}

impl<T, E: fmt::Display> fmt::Display for RunError<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotStarted(error) => error.fmt(f),
            Self::Failed(error) => error.fmt(f),
            Self::Interrupted(loss) => {
                write!(f, "the work was interrupted by the loss of its lock: {loss}")
            }
            Self::FinishedAfterLoss { outcome: Ok(_), loss } => {
                write!(f, "the work finished after the loss of its lock: {loss}")
            }
            Self::FinishedAfterLoss { outcome: Err(error), loss } => {
                write!(f, "the work failed ({error}) after the loss of its lock: {loss}")
            }
        }
    }
}

/// The work's value is left out, so that it need not be `Debug`.
impl<T, E: fmt::Debug> fmt::Debug for RunError<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotStarted(error) => f.debug_tuple("NotStarted").field(error).finish(),
            Self::Failed(error) => f.debug_tuple("Failed").field(error).finish(),
            Self::Interrupted(loss) => f.debug_tuple("Interrupted").field(loss).finish(),
            Self::FinishedAfterLoss { outcome, loss } => f
                .debug_struct("FinishedAfterLoss")
                .field("outcome", &outcome.as_ref().map(|_| ..))
                .field("loss", loss)
                .finish(),
        }
    }
}

impl<T, E: fmt::Debug + fmt::Display> std::error::Error for RunError<T, E> {}

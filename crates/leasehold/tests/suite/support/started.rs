//! Requests that go on while the test does something else.

use std::task::{Context, Waker};

use futures_util::future::maybe_done;
use leasehold_testkit::soon;
use tokio::task::JoinHandle;

pub(crate) struct Started<T>(JoinHandle<T>);

/// Sets a request on its way now, and lets a task finish it.
pub(crate) fn start<F>(request: F) -> Started<F::Output>
where
    F: IntoFuture<IntoFuture: Send + 'static, Output: Send + 'static>,
{
    let mut future = Box::pin(maybe_done(request.into_future()));
    let _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    Started(tokio::spawn(async move {
        future.as_mut().await;
        future.as_mut().take_output().expect("the future is done")
    }))
}

impl<T> Started<T> {
    pub(crate) async fn outcome(self) -> T {
        soon("the request ends", self.0).await.unwrap()
    }

    pub(crate) async fn is_pending(&self) -> bool {
        tokio::task::yield_now().await;
        !self.0.is_finished()
    }

    /// Drops the request's future, or its outcome if it has one.
    pub(crate) async fn cancel(self) {
        self.0.abort();
        drop(self.0.await);
    }
}

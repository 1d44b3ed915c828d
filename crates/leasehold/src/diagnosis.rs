//! The way from a caller's thread to a store's examination, which the engine has no part in.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::store::Store;

/// Has a client's store examined, on the driver's thread.
pub(crate) type Examiner = Arc<dyn Fn() -> BoxFuture<'static, Result<Vec<Finding>>> + Send + Sync>;

pub(crate) fn examiner(store: Arc<dyn Store>, runtime: Handle) -> Examiner {
    // The store must end with the driver.
    let store = Arc::downgrade(&store);
    Arc::new(move || {
        let store = store.clone();
        let task = async move { store.upgrade().ok_or_else(Error::closed)?.examine().await };
        runtime.spawn(task).map(|result| result.unwrap_or_else(|_| Err(Error::closed()))).boxed()
    })
}

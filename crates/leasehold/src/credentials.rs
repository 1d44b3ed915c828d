//! Asking the application for a user and a password, which may change.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::sync::lock;

/// A user and a password, or why there is none.
type Login = Result<(String, String), String>;

#[derive(Clone)]
pub(crate) struct Credentials {
    fetch: Arc<dyn Fn() -> Login + Send + Sync>,
    /// A call whose result nobody has had yet. It outlives a connection that gave up waiting.
    call: Arc<Mutex<Option<Shared<BoxFuture<'static, Login>>>>>,
}

impl Credentials {
    pub(crate) fn new(fetch: impl Fn() -> Login + Send + Sync + 'static) -> Self {
        Self { fetch: Arc::new(fetch), call: Arc::default() }
    }

    pub(crate) async fn fetch(&self) -> Login {
        let start = || {
            let fetch = self.fetch.clone();
            let thread = tokio::task::spawn_blocking(move || fetch());
            thread
                .map(|result| result.unwrap_or_else(|_| Err("it panicked".into())))
                .boxed()
                .shared()
        };
        let call = lock(&self.call).get_or_insert_with(start).clone();
        let login = call.clone().await;
        lock(&self.call).take_if(|current| current.ptr_eq(&call));
        login
    }
}

//! Asking the application for a user and a password, which may change.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use crate::client::ClientBuilder;
use crate::sync::lock;

/// A user and a password, or why there is none.
type Login = Result<(String, String), String>;

impl ClientBuilder {
    /// Asks `fetch` for the user and the password before each new connection, for credentials that
    /// rotate. It overrides the URL's, and is not used for sentinels. An empty user is the default one.
    ///
    /// `fetch` runs on a thread where it may block, one call at a time. While it fails the store
    /// counts as unreachable, and errors quote its message.
    ///
    /// ```
    /// let client = leasehold::Client::builder("redis://127.0.0.1")
    ///     .credentials(|| {
    ///         let token = std::fs::read_to_string("/run/secrets/redis-token")?;
    ///         Ok::<_, std::io::Error>(("app".into(), token.trim().into()))
    ///     })
    ///     .connect_lazy()?;
    /// # Ok::<(), leasehold::Error>(())
    /// ```
    pub fn credentials<E: std::fmt::Display>(
        self,
        fetch: impl Fn() -> Result<(String, String), E> + Send + Sync + 'static,
    ) -> Self {
        let fetch = Arc::new(move || fetch().map_err(|error| error.to_string()));
        self.with(|config| config.credentials = Some(Credentials { fetch, call: Arc::default() }))
    }
}

#[derive(Clone)]
pub(crate) struct Credentials {
    fetch: Arc<dyn Fn() -> Login + Send + Sync>,
    /// A call whose result nobody has had yet. It outlives a connection that gave up waiting.
    call: Arc<Mutex<Option<Shared<BoxFuture<'static, Login>>>>>,
}

impl Credentials {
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

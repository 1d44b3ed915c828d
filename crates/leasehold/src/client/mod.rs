//! The client. Each primitive adds the methods that lead to it.

mod builder;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::builder::ClientBuilder;
use crate::config::Config;
use crate::error::Result;
use crate::link::Link;
use crate::pending::Pending;

/// A connection to a store of locks. Make one for the process, and clone it.
///
/// A client runs one thread of its own, which renews its holds whatever the application is doing.
/// When the last clone and the last guard are dropped, pending releases are flushed, which blocks
/// for at most a second if the server is silent. A client in a `static`, or a program that ends in
/// `process::exit`, needs [`close`](Self::close).
#[derive(Clone)]
pub struct Client {
    pub(crate) link: Arc<Link>,
    #[cfg(feature = "cache")]
    pub(crate) parties: Arc<crate::cache::Parties>,
}

impl Client {
    pub(crate) fn new(link: Link) -> Self {
        Self {
            link: Arc::new(link),
            #[cfg(feature = "cache")]
            parties: Arc::default(),
        }
    }

    /// Connects, and checks that the store answers within 5 s.
    ///
    /// The settings of [`ClientBuilder`] can be given as query parameters, as in
    /// `redis://127.0.0.1?prefix=shop:&lease=10s`.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future leaves nothing behind.
    pub fn connect(url: impl AsRef<str>) -> Pending<Result<Self>> {
        Self::builder(url).connect()
    }

    /// Makes a client without any I/O, so that a service can start while its store is down.
    pub fn connect_lazy(url: impl AsRef<str>) -> Result<Self> {
        Self::builder(url).connect_lazy()
    }

    /// Starts from the settings in `url`. The builder's own override them.
    pub fn builder(url: impl AsRef<str>) -> ClientBuilder {
        ClientBuilder(Config::parse(url.as_ref()))
    }

    /// The lease of requests that set none, which the URL may have chosen.
    ///
    /// ```
    /// let client = leasehold::Client::connect_lazy("redis://127.0.0.1?lease=10s")?;
    /// assert_eq!(client.default_lease().as_secs(), 10);
    /// # Ok::<(), leasehold::Error>(())
    /// ```
    pub fn default_lease(&self) -> Duration {
        self.link.lease
    }

    /// Ends this client and its clones. Guards are marked lost and then released, and requests fail
    /// as [`Closed`](crate::ErrorKind::Closed).
    ///
    /// It takes at most 5 s, and 1 s if the server is silent.
    ///
    /// # Cancel safety
    ///
    /// Closing starts at once, and goes on if the future is dropped.
    pub fn close(&self) -> Pending<()> {
        Pending::new(self.link.close())
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("id", &self.link.scope.client).finish_non_exhaustive()
    }
}

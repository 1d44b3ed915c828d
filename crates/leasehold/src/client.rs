//! The client, and how to make one.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::config::Config;
use crate::driver;
use crate::engine::PATIENCE;
use crate::error::Result;
use crate::link::Link;
use crate::pending::Pending;
use crate::protocol::{HoldId, Op, Verb};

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

/// The settings of a [`Client`]. Each is also a query parameter of the URL, under the same name.
#[must_use]
pub struct ClientBuilder(Result<Config>);

impl ClientBuilder {
    /// Goes before every name, and before every key and channel of Leasehold's own. None by default.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        self.with(|config| config.prefix = prefix.into())
    }

    /// The lease of requests that set none: from 100 ms to 90 days, and 30 s by default.
    pub fn lease(self, lease: Duration) -> Self {
        self.with(|config| config.lease = lease)
    }

    /// How long a server that has just started grants nothing, so that the holders it has forgotten
    /// hear of it first. 2 s by default. A full lease also covers holders that are cut off.
    pub fn restart_grace(self, grace: Duration) -> Self {
        self.with(|config| config.restart_grace = grace)
    }

    /// Takes locks on a server with an `allkeys-*` eviction policy, which can evict a held lock.
    pub fn allow_eviction(self, allow: bool) -> Self {
        self.with(|config| config.allow_eviction = allow)
    }

    /// The ACL user.
    pub fn username(self, username: impl Into<String>) -> Self {
        self.with(|config| config.username = Some(username.into()))
    }

    /// The password, which needs no escaping here.
    pub fn password(self, password: impl Into<String>) -> Self {
        self.with(|config| config.password = Some(password.into()))
    }

    /// The number of the database.
    pub fn db(self, db: u32) -> Self {
        self.with(|config| config.db = Some(db))
    }

    /// How many replicas must acknowledge a grant or a renewal before it counts.
    ///
    /// By default that is every replica that could be promoted. With fewer, a failover can give a
    /// lock two holders. Zero does not wait for replicas at all.
    pub fn replicas(self, count: u32) -> Self {
        self.with(|config| config.replicas = Some(count))
    }

    /// The ACL user on the sentinels, which never get the credentials of the data servers.
    pub fn sentinel_username(self, username: impl Into<String>) -> Self {
        self.with(|config| config.sentinel_username = Some(username.into()))
    }

    /// The password of the sentinels.
    pub fn sentinel_password(self, password: impl Into<String>) -> Self {
        self.with(|config| config.sentinel_password = Some(password.into()))
    }

    /// A PEM file of the authorities that `rediss://` trusts, in place of the system's.
    ///
    /// Like the client's certificate, it is read anew for each connection.
    pub fn tls_ca(self, path: impl Into<PathBuf>) -> Self {
        self.with(|config| config.tls.ca = Some(path.into()))
    }

    /// A PEM file with this client's certificate, for a server that asks for one.
    pub fn tls_cert(self, path: impl Into<PathBuf>) -> Self {
        self.with(|config| config.tls.cert = Some(path.into()))
    }

    /// A PEM file with that certificate's private key, unless the same file has both.
    pub fn tls_key(self, path: impl Into<PathBuf>) -> Self {
        self.with(|config| config.tls.key = Some(path.into()))
    }

    /// As [`Client::connect`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future leaves nothing behind.
    pub fn connect(self) -> Pending<Result<Client>> {
        Pending::new(async move {
            let client = self.connect_lazy()?;
            let ping =
                Op { name: client.link.scope.no_name(), hold: HoldId::None, verb: Verb::Ping };
            client
                .link
                .query(ping, PATIENCE)
                .await
                .map_err(|error| error.during("cannot connect"))?;
            Ok(client)
        })
    }

    /// As [`Client::connect_lazy`].
    pub fn connect_lazy(self) -> Result<Client> {
        let config = self.0?;
        config.check()?;
        Ok(Client::new(driver::start(&config)?))
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Config)) -> Self {
        if let Ok(config) = &mut self.0 {
            change(config);
        }
        self
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").finish_non_exhaustive()
    }
}

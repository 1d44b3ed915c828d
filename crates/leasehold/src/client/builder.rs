//! Making a client.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::Client;
use crate::config::Config;
use crate::credentials::Credentials;
use crate::driver;
use crate::error::Result;
use crate::pending::Pending;

/// The settings of a [`Client`]. All but [`credentials`](Self::credentials) are also query
/// parameters of the URL, under the same names.
#[must_use]
pub struct ClientBuilder(pub(super) Result<Config>);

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
    pub fn credentials<E: fmt::Display>(
        self,
        fetch: impl Fn() -> Result<(String, String), E> + Send + Sync + 'static,
    ) -> Self {
        let credentials = Credentials::new(move || fetch().map_err(|error| error.to_string()));
        self.with(|config| config.credentials = Some(credentials))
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
            client.link.ping().await.map_err(|error| error.during("cannot connect"))?;
            Ok(client)
        })
    }

    /// As [`Client::connect_lazy`].
    pub fn connect_lazy(self) -> Result<Client> {
        let config = self.0?;
        config.check()?;
        Ok(Client::new(driver::start(&config)?))
    }

    fn with(mut self, change: impl FnOnce(&mut Config)) -> Self {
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

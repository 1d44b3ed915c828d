//! Opening connections to one address.

use redis::aio::{MultiplexedConnection, PubSub};
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, ConnectionAddr, IntoConnectionInfo, ProtocolVersion, PushInfo};
use tokio::sync::mpsc::UnboundedSender;

use super::failure;
use crate::config::{Config, ESCAPE_HINT, TlsFiles};
use crate::credentials::Credentials;
use crate::error::{Error, Result};
use crate::protocol::{Failure, Fate};

#[derive(Clone)]
pub(super) struct Dialer {
    client: redis::Client,
    credentials: Option<Credentials>,
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    tls: Option<TlsFiles>,
}

impl Dialer {
    pub(super) fn new(config: &Config) -> Result<Self> {
        let uses_tls = uses_tls(config)?;
        let malformed = |why: &dyn std::fmt::Display| {
            let hint = if config.location.contains('@') {
                format!(" ({ESCAPE_HINT})")
            } else {
                String::new()
            };
            Error::invalid(format!("the URL is malformed: {why}{hint}"))
        };
        let url = url::Url::parse(&format!("{}://{}", config.scheme, config.location))
            .map_err(|why| malformed(&why))?;
        let info = url.into_connection_info().map_err(|why| malformed(&why))?;

        // Naming the library would cost each connection a round trip.
        let mut settings = info.redis_settings().clone().set_skip_set_lib_name();
        if let Some(username) = &config.username {
            settings = settings.set_username(username);
        }
        if let Some(password) = &config.password {
            settings = settings.set_password(password);
        }
        if let Some(db) = config.db {
            settings = settings.set_db(db.into());
        }
        let info = info
            .set_redis_settings(settings)
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        Ok(Self {
            client: redis::Client::open(info).map_err(|why| malformed(&why))?,
            credentials: config.credentials.clone(),
            tls: uses_tls.then(|| config.tls.clone()),
        })
    }

    /// The same credentials and TLS settings, for another server of the same deployment.
    pub(super) fn at(&self, host: &str, port: u16) -> Self {
        let info = self.client.get_connection_info().clone();
        let mut address = info.addr().clone();
        match &mut address {
            ConnectionAddr::TcpTls { host: old_host, port: old_port, .. } => {
                (*old_host, *old_port) = (host.to_owned(), port);
            }
            _ => address = ConnectionAddr::Tcp(host.to_owned(), port),
        }
        self.with(info.set_addr(address))
    }

    fn with(&self, info: redis::ConnectionInfo) -> Self {
        let mut dialer = self.clone();
        // Only parsing can fail, and there is nothing to parse.
        dialer.client = redis::Client::open(info).unwrap_or(dialer.client);
        dialer
    }

    /// The address, for messages.
    pub(super) fn address(&self) -> String {
        self.client.get_connection_info().addr().to_string()
    }

    /// The caller bounds this and every reply.
    pub(super) async fn commands(&self) -> Result<MultiplexedConnection, Failure> {
        self.connect(AsyncConnectionConfig::new()).await
    }

    /// A RESP3 connection, which is the only kind on which the Redis client hears shard channels.
    pub(super) async fn pushes(
        &self,
        pushes: UnboundedSender<PushInfo>,
    ) -> Result<MultiplexedConnection, Failure> {
        let info = self.client.get_connection_info().clone();
        let settings = info.redis_settings().clone().set_protocol(ProtocolVersion::RESP3);
        let dialer = self.with(info.set_redis_settings(settings));
        dialer.connect(AsyncConnectionConfig::new().set_push_sender(pushes)).await
    }

    async fn connect(
        &self,
        config: AsyncConnectionConfig,
    ) -> Result<MultiplexedConnection, Failure> {
        let unbounded = config.set_connection_timeout(None).set_response_timeout(None);
        let connection =
            self.ready().await?.get_multiplexed_async_connection_with_config(&unbounded).await;
        connection.map_err(|error| failure::of_dialing(&error, &self.address()))
    }

    pub(super) async fn messages(&self) -> Result<PubSub, Failure> {
        let connection = self.ready().await?.get_async_pubsub().await;
        connection.map_err(|error| failure::of_dialing(&error, &self.address()))
    }

    /// A client with the credentials and certificates of this moment.
    async fn ready(&self) -> Result<redis::Client, Failure> {
        let mut info = self.client.get_connection_info().clone();
        if let Some(credentials) = &self.credentials {
            let (user, password) = credentials.fetch().await.map_err(|why| {
                Fate::Unsent.because(Error::unreachable(format!("cannot get credentials: {why}")))
            })?;
            // Made anew, since the URL's user must not stay.
            let mut settings = redis::RedisConnectionInfo::default()
                .set_skip_set_lib_name()
                .set_db(info.redis_settings().db())
                .set_protocol(info.redis_settings().protocol())
                .set_password(password);
            if !user.is_empty() {
                settings = settings.set_username(user);
            }
            info = info.set_redis_settings(settings);
        }
        #[cfg(feature = "tls")]
        if let Some(files) = &self.tls {
            return super::tls::client(info, files).map_err(|error| Fate::Refused.because(error));
        }
        Ok(self.with(info).client)
    }
}

fn uses_tls(config: &Config) -> Result<bool> {
    let uses_tls = matches!(config.scheme.as_str(), "rediss" | "valkeys");
    if uses_tls && !cfg!(feature = "tls") {
        return Err(Error::needs_feature("TLS", "tls"));
    }
    if !uses_tls && config.tls != TlsFiles::default() {
        return Err(Error::invalid("tls_ca, tls_cert and tls_key need TLS: write rediss://"));
    }
    Ok(uses_tls)
}

//! Where scripts run and messages come from.

mod checkup;
mod connection;
mod dial;
#[cfg(feature = "embedded")]
pub(crate) mod embedded;
mod errand;
mod failure;
mod node;
mod probe;
mod quorum;
mod replicas;
mod script;
mod server;
mod subscriber;
mod survey;
#[cfg(feature = "tls")]
mod tls;
mod topology;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::config::Config;
use crate::error::Result;
use crate::finding::Finding;
use crate::protocol::{Call, Event, Failure, Reply, Scope};

/// Its methods are called on the driver's thread, inside its runtime.
pub(crate) trait Store: Send + Sync {
    /// Sends a call once, and returns within its timeout. The engine does the resending.
    fn run<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>>;

    /// Starts or stops listening. Each start is confirmed by [`Event::Listening`], if it works.
    fn listen(&self, channel: String, on: bool);

    /// Briefly waits for what the store still does in the background, before the driver ends.
    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// What matters to a lock about the store's servers. Empty if it has none.
    fn examine(&self) -> BoxFuture<'_, Result<Vec<Finding>>> {
        Box::pin(async { Ok(Vec::new()) })
    }
}

/// Does no I/O.
pub(crate) fn open(config: &Config, scope: Arc<Scope>, events: Events) -> Result<Arc<dyn Store>> {
    match config.scheme.as_str() {
        "redis" | "rediss" | "valkey" | "valkeys" | "unix" | "redis+unix" | "valkey+unix" => {
            Ok(Arc::new(server::Server::new(dial::Dialer::new(config)?, config, scope, events)))
        }
        #[cfg(feature = "sentinel")]
        "redis+sentinel" | "rediss+sentinel" | "valkey+sentinel" | "valkeys+sentinel" => {
            let (sentinels, dialer) = topology::sentinel::Sentinels::new(config)?;
            let authority = Arc::new(sentinels);
            Ok(Arc::new(server::Server::under(Some(authority), dialer, config, scope, events)))
        }
        "redis+quorum" | "rediss+quorum" | "valkey+quorum" | "valkeys+quorum" => {
            Ok(Arc::new(quorum::Quorum::new(config, &scope, &events)?))
        }
        #[cfg(feature = "embedded")]
        "memory" => Ok(Arc::new(embedded::memory::Memory::new(config, &scope, events)?)),
        #[cfg(all(feature = "embedded", unix))]
        "file" => Ok(Arc::new(embedded::file::Directory::new(config, &scope, events)?)),
        #[cfg(not(feature = "embedded"))]
        "memory" | "file" => Err(crate::Error::needs_feature("a store with no server", "embedded")),
        #[cfg(not(feature = "sentinel"))]
        scheme if scheme.ends_with("+sentinel") => {
            Err(crate::Error::needs_feature("Sentinel", "sentinel"))
        }
        _ => Err(config.unknown_scheme()),
    }
}

/// How a store reports to the engine.
#[derive(Clone)]
pub(crate) struct Events(UnboundedSender<Event>);

impl Events {
    pub(crate) fn channel() -> (Self, UnboundedReceiver<Event>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    fn send(&self, event: Event) {
        // The engine may have finished.
        let _ = self.0.send(event);
    }
}

//! Finding out whether a store is fit for locks.

use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;

use crate::client::Client;
use crate::engine::PATIENCE;
use crate::error::{Error, Result};
use crate::link::Link;
use crate::pending::Pending;
use crate::protocol::{HoldId, Op, Verb};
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

impl Client {
    /// Reports what matters to a lock: round trip, version, topology, replicas, eviction,
    /// persistence, permissions and messages. It takes no lock, and works where locks are refused.
    ///
    /// It fails only if no server can be reached or logged in to, and takes at most about 10 s.
    ///
    /// ```
    /// use leasehold::{Client, Severity};
    ///
    /// # let url = "memory://";
    /// let client = Client::connect_lazy(url)?;
    /// for finding in client.diagnose().wait()? {
    ///     if finding.severity() >= Severity::Warning {
    ///         eprintln!("{} {}", finding.message(), finding.fix().unwrap_or_default());
    ///     }
    /// }
    /// # Ok::<(), leasehold::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// It only observes, so it can be dropped and called again.
    pub fn diagnose(&self) -> Pending<Result<Vec<Finding>>> {
        let link = self.link.clone();
        Pending::new(async move {
            diagnose(&link).await.map_err(|error| error.during("cannot examine the store"))
        })
    }
}

async fn diagnose(link: &Link) -> Result<Vec<Finding>> {
    let findings = link.examiner.as_ref().ok_or_else(Error::closed)?().await?;
    if !findings.is_empty() {
        return Ok(findings);
    }
    let ping = Op { name: link.scope.no_name(), hold: HoldId::None, verb: Verb::Ping };
    link.query(ping, PATIENCE).await?;
    let message = "An embedded store, which works. Other hosts do not see its locks.";
    Ok(vec![Finding::new("topology", Severity::Fine, message)])
}

/// One thing that [`Client::diagnose`] found. Its text may quote the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    topic: &'static str,
    severity: Severity,
    message: String,
    fix: Option<String>,
    server: Option<String>,
}

/// How much a [`Finding`] matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// Nothing needs doing.
    Fine,
    /// The server does not say, so somebody has to check.
    Unverified,
    /// Locks work, but something is lost.
    Warning,
    /// Locks fail, are refused, or can be granted twice.
    Problem,
}

impl Finding {
    /// What it is about, in a word or two, such as `eviction`.
    pub fn topic(&self) -> &str {
        self.topic
    }

    /// How much it matters.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What was found, in whole sentences.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it. Every finding that is not [`Fine`](Severity::Fine) says.
    pub fn fix(&self) -> Option<&str> {
        self.fix.as_deref()
    }

    /// The address of the server that it is about, in a store that has several.
    pub fn server(&self) -> Option<&str> {
        self.server.as_deref()
    }

    pub(crate) fn new(topic: &'static str, severity: Severity, message: impl Into<String>) -> Self {
        Self { topic, severity, message: message.into(), fix: None, server: None }
    }

    pub(crate) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub(crate) fn on(self, server: &str) -> Self {
        Self { server: Some(server.to_owned()), ..self }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fine => "fine",
            Self::Unverified => "unverified",
            Self::Warning => "warning",
            Self::Problem => "problem",
        })
    }
}

//! Finding out whether a store is fit for locks.

use crate::client::Client;
use crate::error::{Error, Result};
use crate::finding::{Finding, Severity};
use crate::link::Link;
use crate::pending::Pending;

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
    link.ping().await?;
    let message = "An embedded store, which works. Other hosts do not see its locks.";
    Ok(vec![Finding::new("topology", Severity::Fine, message)])
}

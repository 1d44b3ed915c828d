//! Finding the locks among a store's keys.

use std::collections::BTreeMap;

use futures_util::future::{join_all, try_join_all};

use super::{HolderKind, Status, ask};
use crate::client::Client;
use crate::error::{Error, ErrorKind, Result};
use crate::link::Link;
use crate::pending::Pending;
use crate::protocol::{Name, Outcome, Verb};

impl Client {
    /// The held locks whose names match `pattern`, ours and Redisson's, sorted by name.
    ///
    /// The pattern is a glob as `SCAN` takes it, with `*`, `?`, `[a-z]` and `\`, and applies after
    /// the client's prefix. The keys are walked in small steps, so a lock that is taken or released
    /// meanwhile may or may not be listed. Strings are left out: nothing shows that one is a lock.
    ///
    /// ```
    /// # let client = leasehold::Client::connect("memory://").wait()?;
    /// let _guard = client.mutex("lock:invoice:42").lock().wait()?;
    /// let locks = client.list("lock:invoice:*").wait()?;
    /// assert_eq!(locks[0].name, "lock:invoice:42");
    /// # Ok::<(), leasehold::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// It only observes, so it can be dropped and called again.
    pub fn list(&self, pattern: impl AsRef<str>) -> Pending<Result<Vec<Status>>> {
        let (link, pattern) = (self.link.clone(), self.link.scope.key_pattern(pattern.as_ref()));
        Pending::new(async move {
            list(&link, &pattern?).await.map_err(|error| error.during("cannot list the locks"))
        })
    }
}

async fn list(link: &Link, pattern: &str) -> Result<Vec<Status>> {
    // A store knows its primaries once it has answered.
    link.ping().await?;
    let mut routes: Vec<_> =
        link.primaries().await?.into_iter().map(|slot| link.scope.no_name_in(slot)).collect();
    routes.dedup();
    if routes.is_empty() {
        routes.push(link.scope.no_name());
    }
    let walks = try_join_all(routes.iter().map(|route| walk(link, route, pattern))).await?;
    let by_name: BTreeMap<_, _> =
        walks.into_iter().flatten().map(|status| (status.name.clone(), status)).collect();
    Ok(by_name.into_values().collect())
}

/// The locks on the server that has the name `route`. Some may come twice.
async fn walk(link: &Link, route: &Name, pattern: &str) -> Result<Vec<Status>> {
    let (mut locks, mut cursor, mut epoch) = (Vec::new(), 0, 0);
    loop {
        let scan = Verb::Scan { cursor, pattern: pattern.into() };
        let Outcome::Page(page) = ask(link, route, scan).await? else {
            return Err(Error::unexpected_reply());
        };
        if std::mem::replace(&mut epoch, page.epoch) != page.epoch && cursor != 0 {
            (locks, cursor) = (Vec::new(), 0);
            continue;
        }
        let names: Vec<_> = page.keys.iter().filter_map(|key| link.scope.name_of(key)).collect();
        for status in join_all(names.iter().map(|name| Status::read(link, name))).await {
            match status {
                Ok(status) if is_held_lock(&status) => locks.push(status),
                Err(error) if error.kind() != ErrorKind::Clash => return Err(error),
                _ => {}
            }
        }
        cursor = page.cursor;
        if cursor == 0 {
            return Ok(locks);
        }
    }
}

fn is_held_lock(status: &Status) -> bool {
    status.mode.is_some() && status.holders.iter().all(|holder| holder.kind != HolderKind::String)
}

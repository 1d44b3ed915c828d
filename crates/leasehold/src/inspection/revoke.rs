//! Taking a lock away from its holders.

use std::fmt;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::{Holder, HolderKind, all_holders};
use crate::client::Client;
use crate::engine::PATIENCE;
use crate::error::{Error, ErrorKind, Result};
use crate::link::Link;
use crate::pending::Pending;
use crate::protocol::{HoldId, Name, Obstacle, Op, Outcome, Verb};

/// How many holds are revoked in one call, which must not keep the server long.
const TOGETHER: usize = 32;

impl Client {
    /// Tells the holders of `name` that they have lost it, as [`Revoked`](crate::Loss::Revoked).
    ///
    /// Each hold stays until its guard is released or dropped, or its lease ends, so this makes no
    /// second holder. It yields the holders that it hit, and does not wait for them to let go.
    ///
    /// A Redisson client cannot be told, which is [`Unsupported`](ErrorKind::Unsupported) without
    /// [`now`](Revoke::now). A key that is not recognisably a lock is a [`Clash`](ErrorKind::Clash).
    ///
    /// ```
    /// # let client = leasehold::Client::connect("memory://").wait()?;
    /// let stuck = client.mutex("lock:import").lock().wait()?;
    /// let hit = client.revoke("lock:import").if_token(stuck.token()).wait()?;
    /// assert_eq!(hit.len(), 1);
    /// assert_eq!(stuck.lost().wait(), leasehold::Loss::Revoked);
    /// # Ok::<(), leasehold::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, or fails, some of the holders may have been revoked.
    pub fn revoke(&self, name: impl AsRef<str>) -> Revoke {
        let name = self.link.scope.name(name.as_ref());
        Revoke { link: self.link.clone(), name, token: None, at_once: false }
    }
}

/// A revocation. Made by [`Client::revoke`]; nothing is sent until it is awaited or waited for.
#[must_use = "nothing is revoked until this is awaited, or `.wait()` is called"]
pub struct Revoke {
    link: Arc<Link>,
    name: Result<Name>,
    token: Option<u64>,
    at_once: bool,
}

impl Revoke {
    /// Hits only the hold with this token, and so spares whoever has taken the lock since.
    pub fn if_token(mut self, token: impl Into<u64>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Frees the lock at once, and tells the holders that it is [`Gone`](crate::Loss::Gone).
    ///
    /// The next holder can enter while they still work. Only the fencing token tells them apart.
    pub fn now(mut self) -> Self {
        self.at_once = true;
        self
    }

    /// Blocks the thread until the server has answered. It needs no runtime.
    pub fn wait(self) -> Result<Vec<Holder>> {
        self.into_future().wait()
    }

    async fn run(&self, name: &Name) -> Result<Vec<Holder>> {
        let mut holders = all_holders(&self.link, name).await?;
        if holders.iter().any(|holder| holder.kind == HolderKind::String) {
            return Err(Error::new(ErrorKind::Clash, Obstacle::String.to_string()));
        }
        holders.retain(|holder| self.token.is_none() || holder.token.map(u64::from) == self.token);
        let mut hit = Vec::new();
        for some in holders.chunks(TOGETHER) {
            let ended = try_join_all(some.iter().map(|holder| self.end(name, holder))).await?;
            hit.extend(ended.into_iter().flatten().cloned());
        }
        Ok(hit)
    }

    /// `None` if the hold had ended by itself.
    async fn end<'a>(&self, name: &Name, holder: &'a Holder) -> Result<Option<&'a Holder>> {
        let at_once = self.at_once;
        if holder.kind != HolderKind::Leasehold && !at_once {
            let why = match holder.kind {
                HolderKind::Redisson => Obstacle::Redisson,
                _ => Obstacle::Evicted,
            };
            let message = format!("{why}; that holder cannot be told, only removed at once");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let hold = HoldId::Whole(holder.id.as_str().into());
        let op = Op { name: name.clone(), hold, verb: Verb::Revoke { at_once } };
        let answer = self.link.query(op, PATIENCE).await?;
        Ok((answer.resent || matches!(answer.outcome, Outcome::Done(_))).then_some(holder))
    }
}

impl IntoFuture for Revoke {
    type Output = Result<Vec<Holder>>;
    type IntoFuture = Pending<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Pending::new(async move {
            let name = self.name.clone()?;
            let hit = self.run(&name).await;
            hit.map_err(|error| error.during(format_args!("cannot revoke {name:?}")))
        })
    }
}

impl fmt::Debug for Revoke {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, token, at_once, .. } = self;
        f.debug_struct("Revoke")
            .field("name", name)
            .field("token", token)
            .field("now", at_once)
            .finish()
    }
}

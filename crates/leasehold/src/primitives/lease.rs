//! Observing a hold.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::engine::Ticket;
use crate::error::{Error, Loss, Result};
use crate::pending::Pending;
use crate::token::FencingToken;

/// A view of a hold, for the code that works under it. It does not keep the hold alive.
#[derive(Clone)]
pub struct Lease {
    /// Sorted by name.
    parts: Arc<[(Arc<Ticket>, u64)]>,
}

impl Lease {
    pub(super) fn new(parts: Arc<[(Arc<Ticket>, u64)]>) -> Self {
        Self { parts }
    }

    /// The token of the grant. With several names it is the greatest of theirs.
    pub fn token(&self) -> FencingToken {
        FencingToken(self.parts.iter().map(|(_, token)| *token).max().unwrap_or_default())
    }

    /// The token for one of the names that are held. Use this where the names are in a Cluster,
    /// whose shards count separately.
    pub fn token_for(&self, name: &str) -> Option<FencingToken> {
        let index =
            self.parts.binary_search_by_key(&name, |(ticket, _)| ticket.name().as_str()).ok()?;
        self.parts.get(index).map(|(_, token)| FencingToken(*token))
    }

    /// Fails if the hold has ended. It reads the local clock, and sends nothing.
    pub fn check(&self) -> Result<()> {
        self.parts.iter().try_for_each(|(ticket, _)| match ticket.remaining() {
            Ok(_) => Ok(()),
            Err(loss) => Err(Error::lost(ticket.name().as_str(), loss)),
        })
    }

    /// How long the hold lasts if no further renewal gets through. Zero once it has ended.
    pub fn remaining(&self) -> Duration {
        self.parts
            .iter()
            .map(|(ticket, _)| ticket.remaining().unwrap_or_default())
            .min()
            .unwrap_or_default()
    }

    /// Resolves when the hold ends, before the server can give the lock to anyone else.
    ///
    /// # Cancel safety
    ///
    /// It only observes, so it can be dropped and called again.
    pub fn lost(&self) -> Pending<Loss> {
        let parts = self.parts.clone();
        Pending::new(async move {
            let mut losses: FuturesUnordered<_> =
                parts.iter().map(|(ticket, _)| ticket.lost()).collect();
            losses.next().await.unwrap_or(Loss::Released)
        })
    }

    pub(super) fn loss(&self) -> Option<Loss> {
        self.parts.iter().find_map(|(ticket, _)| ticket.remaining().err())
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.parts.iter().map(|(ticket, token)| (ticket.name(), token)))
            .finish()
    }
}

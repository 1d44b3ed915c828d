//! Operations, and the calls that carry them.

use std::sync::Arc;
use std::time::Duration;

use super::entry::{Entry, Fill};
use super::{Mode, Name, Terms};
use crate::error::{Error, ErrorKind};

/// What a store has found out about its servers, as far as it changes what must be sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Facts {
    /// The keys of one call must share a slot.
    pub(crate) sharded: bool,
    /// Messages about a name go by `SPUBLISH`.
    pub(crate) shard_channels: bool,
    /// A grant counts only once the store has confirmed it, so a message alone is not enough.
    pub(crate) replicated: bool,
    pub(crate) eviction: Eviction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Eviction {
    #[default]
    Never,
    /// Keys with a TTL may be evicted, so holds are copied to the ledger.
    Expiring,
    /// Any key may be evicted, under the policy of this name.
    Any(&'static str),
}

impl Eviction {
    /// Why no lock is taken on such a server, unless the user allows it.
    pub(crate) fn refusal(self) -> Option<Error> {
        let Self::Any(policy) = self else { return None };
        let why = format!(
            "the server's maxmemory-policy is {policy}, which can evict a held lock: set it to \
             noeviction or a volatile-* policy, or accept that with allow_eviction=true"
        );
        Some(Error::new(ErrorKind::Unsafe, why))
    }
}

/// Operations that go to one server in one script call.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub(crate) ops: Vec<Op>,
    /// The facts that this call was made for. A store that knows better refuses it as stale.
    pub(crate) facts: Facts,
    /// The slot of all its keys, if the server is sharded.
    pub(crate) slot: Option<u16>,
    /// How long a reply may take before the connection counts as broken.
    pub(crate) timeout: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct Op {
    pub(crate) name: Name,
    pub(crate) hold: HoldId,
    pub(crate) verb: Verb,
}

impl Op {
    /// An operation that names no hold.
    pub(crate) fn new(name: Name, verb: Verb) -> Self {
        Self { name, hold: HoldId::None, verb }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum HoldId {
    None,
    /// The serial number of a request of this client.
    Own(u64),
    /// The whole id, for a hold that any client may have taken.
    Whole(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    /// Shows that the server answers, and whether it has restarted.
    Ping,
    /// Asks for a hold, or confirms one that was granted under the same id.
    Acquire {
        terms: Terms,
        /// Where to queue: `None` for nowhere, 0 for the end, or a place given earlier.
        place: Option<u64>,
        /// A foreign holder was heard to release the lock.
        heard_release: bool,
    },
    /// Keeps a queue entry alive.
    Refresh,
    /// Makes a hold last at least `ttl` from now. Renewing a write hold as a read downgrades it.
    Renew {
        ttl: Duration,
        mode: Mode,
        /// As in [`Release::Any`], for a hold whose release will not know of such a copy.
        bar: Duration,
    },
    /// Makes a hold's `hold_at_least` count from now.
    Promise {
        at_least: Duration,
    },
    Release(Release),
    /// Sets the limit of a busy semaphore.
    Resize {
        limit: u32,
    },
    /// Reads a lock, with the page of its holds that starts at `cursor`.
    Look {
        cursor: u64,
        with_waiters: bool,
    },
    /// Takes one step through the keys of the server that has the operation's name.
    Scan {
        cursor: u64,
        pattern: Arc<str>,
    },
    /// Marks a hold as revoked, or removes it at once, and tells its holder.
    Revoke {
        at_once: bool,
    },
    /// A quorum's request for a sole hold. It never queues.
    Vote {
        terms: Terms,
    },
    /// Gives a hold the token that its quorum agreed on.
    Adopt {
        token: u64,
        terms: Terms,
        /// A majority has just renewed the hold.
        is_held: bool,
    },
    /// Takes back a vote, unless it has been agreed on with a greater token since.
    Retract {
        token: u64,
    },
    /// Reads a key of a cache's entry, with a plain command.
    #[cfg_attr(not(feature = "cache"), allow(dead_code))]
    Get {
        /// The value is expected to be large.
        large: bool,
    },
    /// Stores what was loaded under this lock, unless the load has been voided.
    #[cfg_attr(not(feature = "cache"), allow(dead_code))]
    Fill(Arc<Fill>),
    /// Removes the entry of this lock, and voids its load.
    #[cfg_attr(not(feature = "cache"), allow(dead_code))]
    Invalidate(Arc<Entry>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Release {
    /// A write hold with no `hold_at_least`: the cheapest form.
    Sole,
    /// A read or permits with no `hold_at_least`.
    Shared,
    Any {
        /// Withdraws the request with these terms, whether it is queued or granted.
        undo: Option<Terms>,
        /// How long to keep out a copy of the request that may still be on its way.
        bar: Duration,
    },
}

impl Verb {
    /// Whether the reply lets a holder go on or ends a value, and so must survive a failover.
    pub(crate) fn needs_acknowledgement(&self) -> bool {
        matches!(
            self,
            Self::Acquire { .. }
                | Self::Vote { .. }
                | Self::Adopt { .. }
                | Self::Renew { .. }
                | Self::Promise { .. }
                | Self::Invalidate(_)
        )
    }
}

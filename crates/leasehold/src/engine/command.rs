//! What callers tell the engine.

use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot;
use tokio::sync::Notify;

use super::Stub;
use crate::clock::Time;
use crate::error::Result;
use crate::protocol::{Name, Op, Outcome, Terms};

/// Each serial number is used for one request, query, alarm or observer.
pub(crate) enum Command {
    Acquire {
        serial: u64,
        ask: Ask,
        stub: Stub,
    },
    /// Renews a hold now. The ticket learns when confirmation `number` is through.
    Confirm {
        serial: u64,
        number: u64,
        change: Change,
    },
    Leave {
        serial: u64,
        parting: Parting,
    },
    /// Runs one operation, which is sent again until it is answered or `deadline` comes.
    Query {
        serial: u64,
        op: Op,
        deadline: Time,
        answer: oneshot::Sender<Result<Answer>>,
    },
    /// Drops `bell` at the time given.
    Alarm {
        serial: u64,
        at: Time,
        bell: oneshot::Sender<()>,
    },
    /// Notifies `signal` whenever the name may have changed.
    Observe {
        serial: u64,
        name: Name,
        signal: Arc<Notify>,
    },
    Unobserve {
        serial: u64,
        name: Name,
    },
    /// Asks for the last [`Event::Primaries`](crate::protocol::Event::Primaries).
    Primaries(oneshot::Sender<Vec<u16>>),
    /// Gives everything up. The sender is dropped when the engine is.
    Close(Option<oneshot::Sender<()>>),
}

/// A request for a hold.
#[derive(Clone, Debug)]
pub(crate) struct Ask {
    pub(crate) terms: Terms,
    pub(crate) wait: Wait,
    pub(crate) limit: Limit,
    /// Go on where the server may evict any key.
    pub(crate) allow_eviction: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    /// Wait behind a holder, rather than fail as busy.
    pub(crate) queues: bool,
    pub(crate) deadline: Time,
    /// How long the server may be silent.
    pub(crate) patience: Duration,
    /// Its caller has spent time behind a holder already, so the deadline may come before any reply.
    pub(crate) was_kept_out: bool,
}

impl Wait {
    pub(crate) fn new(queues: bool, deadline: Time, patience: Duration) -> Self {
        Self { queues, deadline, patience, was_kept_out: false }
    }
}

/// What ends a hold whose holder is alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Limit {
    pub(crate) fixed_lease: bool,
    pub(crate) max_hold: Option<Duration>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    None,
    Downgrade,
    /// Applies a limit that counts from now.
    Limit(Limit),
    /// The hold is about to become a handle.
    Transfer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parting {
    Release,
    /// No guard was handed out, so `hold_at_least` does not bind.
    Undo,
    /// The hold stays on the server, for whoever has its handle.
    Detach,
}

#[derive(Debug)]
pub(crate) struct Answer {
    /// Never `Failed`.
    pub(crate) outcome: Outcome,
    /// An earlier copy of the operation may have run.
    pub(crate) resent: bool,
}

//! What a store reports, apart from replies.

use super::{Facts, Message};
use crate::error::Error;

/// A call that got no reply from the script.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) fate: Fate,
    pub(crate) error: Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    /// It did not run, and may if it is sent again.
    Unsent,
    /// It may have run, or may yet run.
    Unknown,
    /// It did not run, perhaps because of one operation. Each may run if it is sent alone.
    Split,
    /// It did not run, and sending it again will not help.
    Refused,
}

impl Fate {
    pub(crate) fn because(self, error: Error) -> Failure {
        Failure { fate: self, error }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// The server that answers now may not know what the one before it knew.
    Reconnected,
    /// Calls must be made for these facts from now on.
    Facts(Facts),
    /// One slot of each primary of a sharded server, by which a call can reach them all.
    Primaries(Vec<u16>),
    /// Messages on this channel arrive from now on.
    Listening(String),
    /// Messages may not arrive on this channel, until it is reported again.
    Deaf(String),
    Message {
        channel: String,
        message: Message,
    },
}

//! What can go wrong.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// A result whose error is Leasehold's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Branch on [`kind`](Self::kind), and show the message.
///
/// No message contains a password.
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    loss: Option<Loss>,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The server answered, and the lock was taken for the whole wait.
    Busy,
    /// The server did not answer in time, or could not serve.
    Unreachable,
    /// The server refused the credentials, a command or a key.
    Denied,
    /// The lock was lost while it was held. [`Error::loss`] says how.
    Lost,
    /// A name, duration, URL or other argument cannot be used.
    Invalid,
    /// The name's key holds other data, or its holders use other terms.
    Clash,
    /// The server is set up so that it could grant a lock twice.
    Unsafe,
    /// The store, or this build, lacks something that the call needs.
    Unsupported,
    /// The server is full.
    OutOfMemory,
    /// The client was closed.
    Closed,
    /// The server reported another error, or its reply made no sense.
    Server,
}

/// Why a hold ended. Loss is final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// The lease ran out: it was fixed, or no renewal got through.
    Expired,
    /// The server no longer has the hold: it restarted, or the key was deleted or evicted.
    Gone,
    /// Somebody revoked the hold.
    Revoked,
    /// The request's `max_hold` was reached.
    MaxHold,
    /// The client was closed.
    Closed,
    /// The guard was released or dropped. Only a [`Lease`](crate::Lease) can see this.
    Released,
}

impl Error {
    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// How the lock was lost, if the kind is [`ErrorKind::Lost`].
    pub fn loss(&self) -> Option<Loss> {
        self.0.loss
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details { kind, loss: None, message: message.into() }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unreachable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unreachable, message)
    }

    pub(crate) fn no_answer(silence: Duration) -> Self {
        Self::unreachable(format!("the store has not answered for {silence:.1?}"))
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the client is closed")
    }

    pub(crate) fn needs_feature(what: &str, feature: &str) -> Self {
        let message = format!("{what} needs the cargo feature `{feature}` of leasehold");
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn unexpected_reply() -> Self {
        Self::new(ErrorKind::Server, "the server's reply cannot be read")
    }

    pub(crate) fn lost(name: &str, loss: Loss) -> Self {
        let message = format!("lost {name:?}: {loss}");
        Self(Arc::new(Details { kind: ErrorKind::Lost, loss: Some(loss), message }))
    }

    /// Says what was being done, such as `cannot lock "a"`.
    pub(crate) fn during(&self, action: impl fmt::Display) -> Self {
        Self(Arc::new(Details { message: format!("{action}: {self}"), ..*self.0 }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Expired => "its lease ran out",
            Self::Gone => "the server no longer has it",
            Self::Revoked => "it was revoked",
            Self::MaxHold => "it was held for the longest time allowed",
            Self::Closed => "the client was closed",
            Self::Released => "it was released",
        })
    }
}

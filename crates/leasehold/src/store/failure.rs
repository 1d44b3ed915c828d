//! What an error of the Redis client or the server means for a call.

use redis::{RedisError, ServerError};

use crate::error::{Error, ErrorKind};
use crate::protocol::slots::SLOTS;
use crate::protocol::{Failure, Fate, server_error};

/// With these a server says that it cannot serve just now.
const PASSING: &[&str] = &["LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN"];
/// These can also come from the middle of a script.
const UNWRITABLE: &[&str] = &["READONLY", "NOREPLICAS", "MISCONF"];
const TOO_MANY_CLIENTS: &str = "max number of clients";

pub(super) fn of_dialing(error: &RedisError, address: &str) -> Failure {
    #[cfg(feature = "tls")]
    if let Some(rejection) = super::tls::rejection(error, address) {
        return Fate::Refused.because(rejection);
    }
    // The Redis client gives whatever answers `AUTH` or `SELECT` a code of its own. The text is not
    // shown, since a server can echo the password in it.
    let text = format!("{error} {:?}", std::error::Error::source(error));
    if let Some(cause) =
        [TOO_MANY_CLIENTS, "is busy running"].iter().find(|cause| text.contains(*cause))
    {
        let why = format!("{address} cannot serve just now, and says \"{cause}\"");
        return Fate::Unsent.because(Error::unreachable(why));
    }
    let refused = |kind, message: String| Fate::Refused.because(Error::new(kind, message));
    match error.kind() {
        redis::ErrorKind::AuthenticationFailed => {
            refused(ErrorKind::Denied, format!("{address} refused the user or password"))
        }
        redis::ErrorKind::Server(_) | redis::ErrorKind::Extension => {
            let failure =
                of_text(error.code().unwrap_or_default(), error.detail().unwrap_or_default(), 1);
            Failure { error: failure.error.during(address), ..failure }
        }
        _ => {
            Fate::Unsent.because(Error::unreachable(format!("no connection to {address}: {error}")))
        }
    }
}

/// Whether the other side ended the connection and gave no reason.
pub(super) fn is_hang_up(error: &RedisError) -> bool {
    of_dialing(error, "").fate == Fate::Unsent && error.is_io_error()
}

pub(super) fn of_sending(error: &RedisError, address: &str) -> Failure {
    Fate::Unknown.because(Error::unreachable(format!("the connection to {address} broke: {error}")))
}

pub(super) fn of_silence(fate: Fate, address: &str) -> Failure {
    fate.because(Error::unreachable(format!("{address} does not answer")))
}

/// For a call that was made before the engine heard of new facts.
pub(super) fn of_stale_facts() -> Failure {
    Fate::Unsent
        .because(Error::unreachable("no answer since the servers or their settings changed"))
}

/// For an error that answers a whole call of `ops` operations.
pub(super) fn of_reply(error: &ServerError, ops: usize) -> Failure {
    of_text(error.code(), error.details().unwrap_or_default(), ops)
}

pub(super) fn of_text(code: &str, details: &str, ops: usize) -> Failure {
    let text = format!("{code} {details}");
    let cannot_serve = || Error::unreachable(format!("the server cannot serve: {text}"));
    // While a slot migrates, the keys of one operation may be together when those of several are not.
    if code == "TRYAGAIN" && ops > 1 {
        return Fate::Split.because(cannot_serve());
    }
    if PASSING.contains(&code) || details.starts_with(TOO_MANY_CLIENTS) {
        return Fate::Unsent.because(cannot_serve());
    }
    if UNWRITABLE.contains(&code) {
        return Fate::Unknown.because(cannot_serve());
    }
    let fate = if ops > 1 { Fate::Split } else { Fate::Refused };
    fate.because(server_error(&text))
}

/// Whether the address may lead to a better server on a new connection.
pub(super) fn wants_new_connection(error: &ServerError) -> bool {
    matches!(error.code(), "READONLY" | "NOAUTH")
        || error.details().is_some_and(|text| text.starts_with(TOO_MANY_CLIENTS))
}

/// Whether the server has shown that it shards its keys. Proxies put `ERR` before the code.
pub(super) fn shows_slots(error: &ServerError) -> bool {
    matches!(error.code(), "MOVED" | "ASK" | "CROSSSLOT")
        || error.details().is_some_and(|text| text.starts_with("CROSSSLOT"))
}

/// A node's word that another one serves a slot.
pub(super) struct Redirect {
    pub(super) slot: u16,
    /// Empty for the host of the node that said so.
    pub(super) host: String,
    pub(super) port: u16,
    /// The slot has moved, and is not still on its way.
    pub(super) is_lasting: bool,
}

impl Redirect {
    pub(super) fn read(error: &ServerError) -> Option<Self> {
        let code = Some(error.code()).filter(|code| matches!(*code, "MOVED" | "ASK"))?;
        let (slot, address) = error.details()?.split_once(' ')?;
        let (host, port) = address.rsplit_once(':')?;
        Some(Self {
            slot: slot.parse().ok().filter(|slot| *slot < SLOTS)?,
            host: host.to_owned(),
            port: port.parse().ok()?,
            is_lasting: code == "MOVED",
        })
    }
}

//! What an error of the Redis client or the server means for a call.

use redis::{RedisError, ServerError};

use crate::error::{Error, ErrorKind};
use crate::protocol::{Failure, Fate, server_error};

/// With these a server says that it cannot serve just now.
const PASSING: &[&str] = &["LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN"];
/// These can also come from the middle of a script.
const UNWRITABLE: &[&str] = &["READONLY", "NOREPLICAS", "MISCONF"];

pub(super) fn of_dialing(error: &RedisError, address: &str) -> Failure {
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

pub(super) fn of_sending(error: &RedisError, address: &str) -> Failure {
    Fate::Unknown.because(Error::unreachable(format!("the connection to {address} broke: {error}")))
}

/// For an error that answers a whole call of `ops` operations.
pub(super) fn of_reply(error: &ServerError, ops: usize) -> Failure {
    of_text(error.code(), error.details().unwrap_or_default(), ops)
}

fn of_text(code: &str, details: &str, ops: usize) -> Failure {
    let text = format!("{code} {details}");
    let cannot_serve = || Error::unreachable(format!("the server cannot serve: {text}"));
    if PASSING.contains(&code) || details.starts_with("max number of clients") {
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
        || error.details().is_some_and(|text| text.starts_with("max number of clients"))
}

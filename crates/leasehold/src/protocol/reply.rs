//! Reads what the script answers.

use std::fmt;
use std::time::Duration;

use redis::Value;

use super::entry::{self, Stored};
use super::{Op, Page, Report};
use crate::error::{Error, ErrorKind, Result};

/// Every number in a reply is below this, tokens included.
const EXACT_LIMIT: u64 = 1 << 53;

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    /// Changes when the server restarts or is flushed. Zero if the call did not look.
    pub(crate) epoch: u64,
    /// Grants made by this call or after it have greater tokens, and earlier ones do not.
    pub(crate) token_floor: u64,
    /// One for each operation.
    pub(crate) outcomes: Vec<Outcome>,
}

#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    /// Success: the token of an acquire or a renewal, or the holder's ms left for a refresh.
    Done(u64),
    Blocked(Blocked),
    /// The hold, queue entry or value is not there.
    Gone,
    Revoked,
    Report(Box<Report>),
    Page(Box<Page>),
    #[cfg_attr(not(feature = "cache"), allow(dead_code))]
    Value(Stored),
    Failed(Error),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocked {
    pub(crate) obstacle: Obstacle,
    /// When the obstacle may have gone without a message.
    pub(crate) retry_in: Duration,
    /// The place in the queue, or 0.
    pub(crate) place: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Ours,
    Redisson,
    /// An expiring string: a `SET NX` lock, or the application's data.
    String,
    /// A hold whose key was evicted or deleted, and whose holder may not know yet.
    Evicted,
    /// The grace after a restart.
    Starting,
    /// More dead holders or waiters than one call removes.
    Unsettled,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ours => "it has another holder",
            Self::Redisson => "a Redisson client holds it",
            Self::String => {
                "its key holds an expiring string, which is a SET NX lock or the application's data"
            }
            Self::Evicted => "its key was evicted or deleted, and its holder has not let go yet",
            Self::Starting => "the server has just started, and grants nothing yet",
            Self::Unsettled => "dead holders or waiters are being removed",
        })
    }
}

impl Reply {
    /// Reads the reply to a call of these operations.
    pub(crate) fn decode(value: Value, ops: &[Op]) -> Result<Self> {
        let decoded = || {
            let Value::Array(values) = value else { return None };
            if entry::are_reads(ops) {
                let outcomes = entry::decode_reads(values, ops)?;
                return Some(Self { epoch: 0, token_floor: 0, outcomes });
            }
            let mut values = values.into_iter();
            let epoch = number(&values.next()?)?;
            let token_floor = number(&values.next()?)?;
            let outcomes: Vec<_> =
                values.map(|value| outcome(value).unwrap_or_else(unreadable)).collect();
            (outcomes.len() == ops.len()).then_some(Self { epoch, token_floor, outcomes })
        };
        decoded().ok_or_else(Error::unexpected_reply)
    }
}

fn unreadable() -> Outcome {
    Outcome::Failed(Error::unexpected_reply())
}

pub(super) fn number(value: &Value) -> Option<u64> {
    let Value::Int(number) = value else { return None };
    u64::try_from(*number).ok().filter(|number| *number < EXACT_LIMIT)
}

pub(super) fn bytes(value: &Value) -> Option<&[u8]> {
    let Value::BulkString(bytes) = value else { return None };
    Some(bytes)
}

fn outcome(value: Value) -> Option<Outcome> {
    let Value::Array(parts) = value else { return number(&value).map(Outcome::Done) };
    let (kind, rest) = parts.split_first()?;
    Some(match (bytes(kind)?, rest) {
        (b"gone", []) => Outcome::Gone,
        (b"revoked", []) => Outcome::Revoked,
        (b"report", _) => Outcome::Report(Report::decode(rest)?.into()),
        (b"page", _) => Outcome::Page(Page::decode(rest)?.into()),
        (b"error", [text]) => Outcome::Failed(server_error(&String::from_utf8_lossy(bytes(text)?))),
        (b"blocked", [cause, ms, place]) => Outcome::Blocked(Blocked {
            obstacle: obstacle(bytes(cause)?)?,
            retry_in: Duration::from_millis(number(ms)?),
            place: number(place)?,
        }),
        _ => return None,
    })
}

pub(super) fn obstacle(word: &[u8]) -> Option<Obstacle> {
    Some(match word {
        b"ours" => Obstacle::Ours,
        b"redisson" => Obstacle::Redisson,
        b"string" => Obstacle::String,
        b"evicted" => Obstacle::Evicted,
        b"starting" => Obstacle::Starting,
        b"unsettled" => Obstacle::Unsettled,
        _ => return None,
    })
}

/// Classifies the text of an error from the server or from the script.
pub(crate) fn server_error(text: &str) -> Error {
    if let Some(found) = text.strip_prefix("CLASH ") {
        return Error::new(ErrorKind::Clash, format!("not a lock: {found}"));
    }
    if let Some(limits) = text.strip_prefix("LIMIT ") {
        return Error::new(ErrorKind::Clash, limits);
    }
    // Versions differ in how they wrap an error that a script met, so look anywhere in the text.
    const KINDS: &[(&str, ErrorKind, &str)] = &[
        ("NOPERM", ErrorKind::Denied, "the server denied access"),
        ("NOAUTH", ErrorKind::Denied, "the server wants a password"),
        ("WRONGPASS", ErrorKind::Denied, "the server refused the user or password"),
        ("ACL failure", ErrorKind::Denied, "the server denied access"),
        ("user executing the script", ErrorKind::Denied, "the server denied access"),
        ("DB index is out of range", ErrorKind::Invalid, "the server has no such database"),
        ("SELECT is not allowed", ErrorKind::Invalid, "a cluster has only database 0"),
        // A script that has deleted a key cannot touch it again while its slot migrates.
        ("non local key", ErrorKind::Unreachable, "the slot is moving"),
        ("during rehashing", ErrorKind::Unreachable, "the slot is moving"),
        ("cluster is down", ErrorKind::Unreachable, "the server cannot serve"),
        ("OOM ", ErrorKind::OutOfMemory, "the server is out of memory"),
        ("WRONGTYPE", ErrorKind::Clash, "one of Leasehold's own keys holds other data"),
        ("unknown command", ErrorKind::Unsupported, "the server lacks a command that locks need"),
        ("Unknown command", ErrorKind::Unsupported, "the server lacks a command that locks need"),
        (
            "Unknown Redis command",
            ErrorKind::Unsupported,
            "the server lacks a command that locks need",
        ),
    ];
    let (kind, meaning) = KINDS
        .iter()
        .find(|(sign, ..)| text.contains(sign))
        .map_or((ErrorKind::Server, "the server reported an error"), |(_, kind, meaning)| {
            (*kind, *meaning)
        });
    // An unknown command's error repeats its arguments, which may be a password or the script.
    let text = text.split(", with args beginning").next().unwrap_or(text);
    Error::new(kind, format!("{meaning}: {text}"))
}

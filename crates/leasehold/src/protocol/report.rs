//! Reads what `lua/inspection.lua` answers.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use redis::Value;

use super::reply::{bytes, number, obstacle};
use super::{Mode, Obstacle};

/// One look at a lock.
#[derive(Clone, Debug)]
pub(crate) struct Report {
    /// The server's time in microseconds, which tokens and places follow.
    now: u64,
    pub(crate) held_by: Option<Obstacle>,
    pub(crate) ttl: Duration,
    pub(crate) mode: Mode,
    pub(crate) hold_count: usize,
    pub(crate) holds: Vec<HoldRow>,
    /// Where the next look finds further holds, or 0.
    pub(crate) cursor: u64,
    pub(crate) waiter_count: usize,
    pub(crate) waiters: Vec<WaiterRow>,
}

#[derive(Clone, Debug)]
pub(crate) struct HoldRow {
    pub(crate) id: String,
    pub(crate) words: Words,
    pub(crate) left: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct WaiterRow {
    pub(crate) id: String,
    pub(crate) mode: Mode,
    pub(crate) words: Words,
    pub(crate) place: u64,
}

/// The `flag` and `key=value` words of a hold or of a queue entry.
#[derive(Clone, Debug, Default)]
pub(crate) struct Words(String);

/// One step through the keys of a server.
#[derive(Clone, Debug)]
pub(crate) struct Page {
    /// A cursor means nothing to a server with another epoch.
    pub(crate) epoch: u64,
    /// Where the next step starts, or 0.
    pub(crate) cursor: u64,
    pub(crate) keys: Vec<String>,
}

impl Report {
    pub(super) fn decode(parts: &[Value]) -> Option<Self> {
        let [now, holder, ttl, mode, used, limit, rest @ ..] = parts else { return None };
        let [hold_count, holds, cursor, waiter_count, waiters] = rest else { return None };
        let small = |value| number(value)?.try_into().ok();
        Some(Self {
            now: number(now)?,
            held_by: obstacle(bytes(holder)?),
            ttl: Duration::from_millis(number(ttl)?),
            mode: Mode::from_word(text(mode)?, small(used)?, small(limit)?)?,
            hold_count: number(hold_count)?.try_into().ok()?,
            holds: holds.as_sequence()?.iter().filter_map(hold_row).collect(),
            cursor: text(cursor)?.parse().ok()?,
            waiter_count: number(waiter_count)?.try_into().ok()?,
            waiters: waiters.as_sequence()?.iter().filter_map(waiter_row).collect(),
        })
    }

    /// How long ago a token or a place was given out.
    pub(crate) fn age_of(&self, token: u64) -> Duration {
        Duration::from_micros(self.now.saturating_sub(token))
    }
}

fn hold_row(row: &Value) -> Option<HoldRow> {
    let [id, words, left] = row.as_sequence()? else { return None };
    Some(HoldRow {
        id: text(id)?.into(),
        words: Words(text(words)?.into()),
        left: Duration::from_millis(number(left)?),
    })
}

fn waiter_row(row: &Value) -> Option<WaiterRow> {
    let [entry, place] = row.as_sequence()? else { return None };
    let mut parts = text(entry)?.splitn(5, ' ');
    let (id, mode, count, limit) = (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
    Some(WaiterRow {
        id: id.into(),
        mode: Mode::from_word(mode, count.parse().ok()?, limit.parse().ok()?)?,
        words: Words(parts.next()?.into()),
        place: number(place)?,
    })
}

impl Words {
    pub(crate) fn has(&self, flag: &str) -> bool {
        self.0.split(' ').any(|word| word == flag)
    }

    pub(crate) fn text(&self, key: &str) -> Option<String> {
        Some(percent_decode_str(self.raw(key)?).decode_utf8_lossy().into_owned())
    }

    pub(crate) fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.raw(key)?.parse().ok()
    }

    fn raw(&self, key: &str) -> Option<&str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }
}

impl Page {
    pub(super) fn decode(parts: &[Value]) -> Option<Self> {
        let [epoch, cursor, keys] = parts else { return None };
        Some(Self {
            epoch: number(epoch)?,
            cursor: text(cursor)?.parse().ok()?,
            // A key that is not text is no lock's name.
            keys: keys.as_sequence()?.iter().filter_map(text).map(str::to_owned).collect(),
        })
    }
}

fn text(value: &Value) -> Option<&str> {
    str::from_utf8(bytes(value)?).ok()
}

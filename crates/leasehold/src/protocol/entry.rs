//! A cache's entries: their keys, and how they are read and written.

#![cfg_attr(not(feature = "cache"), allow(dead_code))]

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use redis::{Cmd, Value};
use rustc_hash::FxHashMap;

use super::names::{MAX_NAME, RESERVED};
use super::slots::into_slot;
use super::{Name, Op, Outcome, Scope, Verb};
use crate::error::{Error, Result};

/// What a key holds. Callers that read it at the same time share one copy.
pub(crate) type Stored = Arc<Vec<u8>>;

/// A call carries at most one value of this many bytes or more, so that renewals are not held up.
pub(crate) const LARGE: usize = 64 * 1024;

/// Keeps the cache `a:b` with the key `c` apart from the cache `a` with the key `b:c`.
const CACHE_NAME: &AsciiSet = &CONTROLS.add(b':').add(b'%').add(b'{').add(b'}');

/// What the keys of one cache begin with.
#[derive(Clone, Debug)]
pub(crate) struct Shelf(Arc<str>);

impl Shelf {
    pub(crate) fn new(scope: &Scope, name: &str) -> Result<Self> {
        if name.is_empty() || name.len() > MAX_NAME {
            return Err(Error::invalid(format!("a cache's name has from 1 to {MAX_NAME} bytes")));
        }
        let name = utf8_percent_encode(name, CACHE_NAME);
        Ok(Self(format!("{}{RESERVED}cache:{{{name}:", scope.prefix).into()))
    }

    /// Where the value of a user's key is. No other key of an entry ends in a brace.
    pub(crate) fn value(&self, scope: &Scope, key: &str) -> Result<Name> {
        if key.len() > MAX_NAME {
            let length = key.len();
            return Err(Error::invalid(format!(
                "the key is {length} bytes long, and the limit is {MAX_NAME}"
            )));
        }
        Ok(scope.plain_key([&self.0, key, "}"].concat()))
    }
}

/// All keys of one entry. They share a slot.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) value: Name,
    /// A copy that outlives the value, if the cache serves stale values.
    pub(crate) stale: Name,
    /// Held by whoever loads the value.
    pub(crate) lock: Name,
}

impl Entry {
    pub(crate) fn new(scope: &Scope, value: Name) -> Arc<Self> {
        let beside = |purpose| into_slot(format!("{}:{purpose}", value.key()), value.slot());
        let stale = scope.plain_key(beside("stale"));
        let lock = scope.unchecked_name(&beside("lock")[scope.prefix.len()..]);
        Arc::new(Self { value, stale, lock })
    }

    /// An operation's keys after the two of the lock.
    pub(super) fn key(&self, column: usize) -> &str {
        if column == 2 { self.value.key() } else { self.stale.key() }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Fill {
    /// The token of the hold under which it was loaded.
    pub(crate) token: u64,
    pub(crate) entry: Arc<Entry>,
    pub(crate) life: Duration,
    /// The life of the stale copy. Zero removes the copy, and `None` leaves it as it is.
    pub(crate) stale_life: Option<Duration>,
    pub(crate) stored: Stored,
}

impl Fill {
    /// The form that `fill` in `lua/cache.lua` reads. Lives are rounded down.
    pub(super) fn parameters(&self) -> String {
        let stale = self.stale_life.map_or("keep".into(), |life| life.as_millis().to_string());
        format!("{} {} {stale}", self.token, self.life.as_millis().max(1))
    }
}

impl Op {
    /// Whether this may go in the call that begins with `first`.
    pub(crate) fn may_join(&self, first: &Self) -> bool {
        let is_large = |op: &Self| match &op.verb {
            Verb::Get { large } => *large,
            Verb::Fill(fill) => fill.stored.len() >= LARGE,
            _ => false,
        };
        !(is_large(self) || is_large(first)) || (self.name == first.name && self.verb == first.verb)
    }
}

/// Reads have calls of their own, which need no script.
pub(super) fn are_reads(ops: &[Op]) -> bool {
    matches!(ops, [Op { verb: Verb::Get { .. }, .. }, ..])
}

/// For each operation, the number of its key among the different ones.
fn columns(ops: &[Op]) -> impl Iterator<Item = usize> {
    let mut seen = FxHashMap::with_capacity_and_hasher(ops.len(), Default::default());
    ops.iter().map(move |op| {
        let next = seen.len();
        *seen.entry(op.name.key()).or_insert(next)
    })
}

/// Asks for each key once, however many callers want it.
pub(super) fn encode_reads(ops: &[Op]) -> Cmd {
    let mut cmd = Cmd::with_capacity(1 + ops.len(), 96 * ops.len());
    cmd.arg("MGET");
    let mut keys = 0;
    for (op, column) in ops.iter().zip(columns(ops)) {
        if column == keys {
            cmd.arg(op.name.key());
            keys += 1;
        }
    }
    cmd
}

pub(super) fn decode_reads(values: Vec<Value>, ops: &[Op]) -> Option<Vec<Outcome>> {
    let outcome = |value| match value {
        Value::BulkString(bytes) => Some(Outcome::Value(Arc::new(bytes))),
        Value::Nil => Some(Outcome::Gone),
        _ => None,
    };
    let outcomes: Vec<_> = values.into_iter().map(outcome).collect::<Option<_>>()?;
    if outcomes.len() == ops.len() {
        return Some(outcomes);
    }
    columns(ops).map(|column| outcomes.get(column).cloned()).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::super::slots::slot_of;
    use super::*;

    fn keys(scope: &Scope, name: &str, key: &str) -> [String; 4] {
        let value = Shelf::new(scope, name).unwrap().value(scope, key).unwrap();
        let entry = Entry::new(scope, value);
        [entry.value.key(), entry.stale.key(), entry.lock.key(), entry.lock.side()].map(Into::into)
    }

    #[test]
    fn all_keys_of_an_entry_share_its_slot_and_prefix_and_collide_with_no_others() {
        for prefix in ["", "app:", "{app}:", "a{", "a{}", "}{"] {
            let scope = Scope::new(prefix.into(), Duration::ZERO);
            let mut seen = HashSet::new();
            for name in ["a", "a:b", "a%3Ab", "}", "{a}"] {
                for key in ["", "c", "b:c", "c}", "c}:lock", "c}:stale", "{c}", "库存 1"] {
                    let keys = keys(&scope, name, key);
                    for key in &keys {
                        assert_eq!(slot_of(key), slot_of(&keys[0]), "{key}");
                        assert!(key.starts_with(prefix) && seen.insert(key.clone()), "{key}");
                    }
                }
            }
        }
    }

    #[test]
    fn stored_key_names_do_not_change() {
        let scope = Scope::new("app:".into(), Duration::ZERO);
        let value = "app:leasehold__cache:{shop%3Acatalog:all}";
        let expected = ["", ":stale", ":lock", ":lock:leasehold__queue"];
        assert_eq!(keys(&scope, "shop:catalog", "all"), expected.map(|end| [value, end].concat()));
    }
}

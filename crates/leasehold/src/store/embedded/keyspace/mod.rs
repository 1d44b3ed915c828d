//! As much of Redis as the script needs. It is handed the time, does no I/O, and is deterministic.

mod commands;
mod glob;
mod sorted;

use std::collections::{BTreeMap, BTreeSet};

use redis::Value;

use sorted::SortedSet;

/// A command's reply, or the text of its error.
pub(crate) type Answer<T = Value> = Result<T, String>;

type Bytes = Vec<u8>;
type Hash = BTreeMap<Bytes, Bytes>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Keyspace {
    now_us: i64,
    entries: BTreeMap<Bytes, Entry>,
    deadlines: BTreeSet<(i64, Bytes)>,
    listeners: BTreeMap<Bytes, BTreeSet<u64>>,
    /// What `INFO` answers. With `None` it is refused.
    pub(crate) info: Option<String>,
    /// Messages for the caller to take and deliver.
    pub(crate) published: Vec<Published>,
    /// While this is `Some`, it collects the commands that may have changed something.
    pub(crate) changes: Option<Vec<Vec<Bytes>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Published {
    pub(crate) listener: u64,
    pub(crate) channel: String,
    pub(crate) payload: Bytes,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    data: Data,
    /// The last millisecond in which the key exists.
    deadline: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
enum Data {
    String(Bytes),
    Hash(Hash),
    Sorted(SortedSet),
}

const WRONG_TYPE: &str = "WRONGTYPE Operation against a key holding the wrong kind of value";

impl Keyspace {
    /// Sets the time, in microseconds since 1970, and drops the keys that have ended by then.
    pub(crate) fn set_time(&mut self, now_us: u64) {
        self.now_us = now_us.try_into().unwrap_or(i64::MAX);
        while self.deadlines.first().is_some_and(|(deadline, _)| *deadline < self.now_ms()) {
            if let Some((_, key)) = self.deadlines.pop_first() {
                self.entries.remove(&key);
            }
        }
    }

    pub(crate) fn listen(&mut self, listener: u64, channel: &[u8], on: bool) {
        self.note(&[if on { b"LISTEN" } else { b"UNLISTEN" }, channel, &digits(listener)]);
        if on {
            self.listeners.entry(channel.to_vec()).or_default().insert(listener);
        } else if let Some(listeners) = self.listeners.get_mut(channel) {
            listeners.remove(&listener);
            if listeners.is_empty() {
                self.listeners.remove(channel);
            }
        }
    }

    /// Ends every subscription of the listeners that `stays` rejects.
    pub(crate) fn retain_listeners(&mut self, mut stays: impl FnMut(u64) -> bool) {
        self.listeners.retain(|_, listeners| {
            listeners.retain(|listener| stays(*listener));
            !listeners.is_empty()
        });
    }

    pub(crate) fn keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.entries.keys().map(Vec::as_slice)
    }

    /// Gives the commands that would rebuild this keyspace.
    pub(crate) fn describe(&self, mut command: impl FnMut(&[&[u8]])) {
        for (key, entry) in &self.entries {
            match &entry.data {
                Data::String(value) => command(&[b"SET", key, value]),
                Data::Hash(hash) => {
                    let fields = hash.iter().flat_map(|(field, value)| [&field[..], value]);
                    command(&[b"HSET", &key[..]].into_iter().chain(fields).collect::<Vec<_>>());
                }
                Data::Sorted(set) => {
                    for (score, member) in set.range(i64::MIN, i64::MAX) {
                        command(&[b"ZADD", key, &digits(*score), member]);
                    }
                }
            }
            if let Some(deadline) = entry.deadline {
                command(&[b"DEADLINE", key, &digits(deadline)]);
            }
        }
        for (channel, listeners) in &self.listeners {
            for listener in listeners {
                command(&[b"LISTEN", channel, &digits(*listener)]);
            }
        }
    }

    fn note(&mut self, words: &[&[u8]]) {
        if let Some(changes) = &mut self.changes {
            changes.push(words.iter().map(|word| word.to_vec()).collect());
        }
    }

    fn now_ms(&self) -> i64 {
        self.now_us / 1000
    }

    pub(super) fn remove(&mut self, key: &[u8]) -> bool {
        let Some((key, entry)) = self.entries.remove_entry(key) else { return false };
        if let Some(deadline) = entry.deadline {
            self.deadlines.remove(&(deadline, key));
        }
        true
    }

    fn expire(&mut self, key: &[u8], ms: i64) -> bool {
        if ms <= 0 {
            return self.remove(key);
        }
        self.set_deadline(key, self.now_ms().saturating_add(ms))
    }

    fn set_deadline(&mut self, key: &[u8], deadline: i64) -> bool {
        let Some(entry) = self.entries.get_mut(key) else { return false };
        let mut indexed = (deadline, key.to_vec());
        if let Some(earlier) = entry.deadline.replace(deadline) {
            indexed.0 = earlier;
            self.deadlines.remove(&indexed);
        }
        self.deadlines.insert((deadline, indexed.1));
        true
    }

    fn data(&self, key: &[u8]) -> Option<&Data> {
        self.entries.get(key).map(|entry| &entry.data)
    }

    fn hash(&self, key: &[u8]) -> Answer<&Hash> {
        static EMPTY: Hash = Hash::new();
        match self.data(key) {
            None => Ok(&EMPTY),
            Some(Data::Hash(hash)) => Ok(hash),
            Some(_) => Err(WRONG_TYPE.into()),
        }
    }

    fn sorted(&self, key: &[u8]) -> Answer<&SortedSet> {
        static EMPTY: SortedSet = SortedSet::new();
        match self.data(key) {
            None => Ok(&EMPTY),
            Some(Data::Sorted(set)) => Ok(set),
            Some(_) => Err(WRONG_TYPE.into()),
        }
    }

    fn change_hash(&mut self, key: &[u8], change: impl FnOnce(&mut Hash) -> usize) -> Answer {
        self.change(key, Data::Hash(Hash::new()), |data| match data {
            Data::Hash(hash) => Some((change(hash), hash.is_empty())),
            _ => None,
        })
    }

    fn change_sorted(
        &mut self,
        key: &[u8],
        change: impl FnOnce(&mut SortedSet) -> usize,
    ) -> Answer {
        self.change(key, Data::Sorted(SortedSet::new()), |data| match data {
            Data::Sorted(set) => Some((change(set), set.len() == 0)),
            _ => None,
        })
    }

    /// A collection exists exactly while it has members. `change` says if it has left none.
    fn change(
        &mut self,
        key: &[u8],
        mut empty: Data,
        change: impl FnOnce(&mut Data) -> Option<(usize, bool)>,
    ) -> Answer {
        let entry = self.entries.get_mut(key);
        let is_new = entry.is_none();
        let (changed, is_empty) =
            change(entry.map_or(&mut empty, |entry| &mut entry.data)).ok_or(WRONG_TYPE)?;
        if is_empty {
            self.remove(key);
        } else if is_new {
            self.entries.insert(key.to_vec(), Entry { data: empty, deadline: None });
        }
        Ok(count(changed))
    }
}

fn count(count: usize) -> Value {
    Value::Int(count.try_into().unwrap_or(i64::MAX))
}

fn digits(number: impl itoa::Integer) -> Bytes {
    itoa::Buffer::new().format(number).into()
}

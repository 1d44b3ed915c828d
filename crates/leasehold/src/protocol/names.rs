//! The names of keys, channels and holds.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use super::slots::{has_braces, into_slot, slot_of};
use crate::error::{Error, Result};

/// The longest name, in bytes.
pub(super) const MAX_NAME: usize = 4096;

/// Every key and channel of our own contains this, so no lock's name may.
pub(super) const RESERVED: &str = "leasehold__";

/// What all calls of one client have in common.
#[derive(Debug)]
pub(crate) struct Scope {
    pub(crate) prefix: String,
    pub(crate) restart_grace: Duration,
    /// `host:pid:random`. The id of a hold is this, a colon and a serial number.
    pub(crate) client: String,
}

impl Scope {
    pub(crate) fn new(prefix: String, restart_grace: Duration) -> Self {
        let host = gethostname::gethostname();
        let host = host.to_string_lossy();
        let host = host.replace(|c: char| !c.is_ascii_graphic() || c == ':', "_");
        // Seeded by the system: copies of one container share their host name and process id.
        let seed = RandomState::new().hash_one(());
        let mut rng = fastrand::Rng::with_seed(seed);
        let random: String = (0..11).map(|_| rng.alphanumeric()).collect();
        let client = format!("{host}:{}:{random}", std::process::id());
        Self { prefix, restart_grace, client }
    }

    /// Checks a user's name and derives its keys.
    pub(crate) fn name(&self, name: &str) -> Result<Name> {
        if name.is_empty() {
            return Err(Error::invalid("the name is empty"));
        }
        if name.len() > MAX_NAME {
            let length = name.len();
            return Err(Error::invalid(format!(
                "the name is {length} bytes long, and the limit is {MAX_NAME}"
            )));
        }
        if name.contains(RESERVED) {
            return Err(Error::invalid(format!(
                "the name {name:?} contains {RESERVED:?}, which marks Leasehold's own keys"
            )));
        }
        Ok(self.unchecked_name(name))
    }

    /// A name for operations that concern the server and no lock.
    pub(crate) fn no_name(&self) -> Name {
        self.unchecked_name(RESERVED)
    }

    /// The same, for the server that has `slot`. A hash tag in the prefix overrules that.
    pub(crate) fn no_name_in(&self, slot: u16) -> Name {
        let key = self.own_key("", Some(slot));
        self.unchecked_name(&key[self.prefix.len()..])
    }

    /// The name that `key` is the lock of, if it can be one.
    pub(crate) fn name_of(&self, key: &str) -> Option<Name> {
        self.name(key.strip_prefix(&self.prefix)?).ok()
    }

    /// Turns a user's glob for names into one for keys.
    pub(crate) fn key_pattern(&self, pattern: &str) -> Result<String> {
        if pattern.is_empty() || pattern.len() > MAX_NAME {
            return Err(Error::invalid(format!(
                "a pattern has from 1 to {MAX_NAME} bytes, and * matches every name"
            )));
        }
        let literal = |c| "*?[]\\".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(self.prefix.chars().flat_map(literal).chain(pattern.chars()).collect())
    }

    /// A key that is only read and written, and so has no side key.
    pub(super) fn plain_key(&self, key: String) -> Name {
        Name(Arc::new(Keys { key, side: String::new(), prefix_length: self.prefix.len() }))
    }

    pub(super) fn unchecked_name(&self, name: &str) -> Name {
        let key = [&self.prefix, name].concat();
        let side = if has_braces(&key) {
            into_slot(format!("{key}:{RESERVED}queue"), slot_of(&key))
        } else {
            [&self.prefix, RESERVED, "queue:{", &key, "}"].concat()
        };
        Name(Arc::new(Keys { key, side, prefix_length: self.prefix.len() }))
    }

    /// The key of the token counter. A sharded server has one in each slot.
    pub(super) fn server_key(&self, slot: Option<u16>) -> String {
        self.own_key("server", slot)
    }

    /// The key that remembers holds which the server may evict.
    pub(super) fn ledger_key(&self, slot: Option<u16>) -> String {
        self.own_key("ledger", slot)
    }

    /// A key that nothing writes, for trying commands on.
    pub(crate) fn unused_key(&self, slot: Option<u16>) -> String {
        self.own_key("unused", slot)
    }

    fn own_key(&self, purpose: &str, slot: Option<u16>) -> String {
        let key = [&self.prefix, RESERVED, purpose].concat();
        match slot {
            Some(slot) => into_slot(key, slot),
            None => key,
        }
    }

    /// The channel on which this client is told of grants and revocations.
    pub(crate) fn client_channel(&self) -> String {
        format!("{}{RESERVED}client:{}", self.prefix, self.client)
    }

    pub(crate) fn hold_id(&self, serial: u64) -> String {
        format!("{}:{serial}", self.client)
    }

    /// The serial number in the id of a hold, if the hold is this client's.
    pub(crate) fn own_serial(&self, id: &str) -> Option<u64> {
        id.strip_prefix(&self.client)?.strip_prefix(':')?.parse().ok()
    }
}

/// A checked name with its keys. It is cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Name(Arc<Keys>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Keys {
    key: String,
    side: String,
    prefix_length: usize,
}

impl Hash for Keys {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl Name {
    /// The name as the user gave it.
    pub(crate) fn as_str(&self) -> &str {
        &self.0.key[self.0.prefix_length..]
    }

    pub(crate) fn key(&self) -> &str {
        &self.0.key
    }

    /// The key of the queue and of shared deadlines. Our channel for this name is called the same.
    pub(crate) fn side(&self) -> &str {
        &self.0.side
    }

    pub(crate) fn slot(&self) -> u16 {
        slot_of(self.key())
    }

    /// Our channel for this name, and Redisson's.
    pub(crate) fn channels(&self) -> [String; 2] {
        let key = self.key();
        let redisson = if key.contains('{') {
            format!("redisson_lock__channel:{key}")
        } else {
            format!("redisson_lock__channel:{{{key}}}")
        };
        [self.side().to_owned(), redisson]
    }
}

impl std::fmt::Debug for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn all_keys_of_a_lock_share_its_slot_and_prefix_and_collide_with_no_others() {
        for prefix in ["", "app:", "{app}:", "a{", "a{}", "}{"] {
            let scope = Scope::new(prefix.into(), Duration::ZERO);
            let mut seen = HashSet::new();
            for name in ["a", "{a}", "{t}:a", "a{", "a}", "a{}b", "}{", "库存 1"] {
                let name = scope.name(name).unwrap();
                let slot = Some(name.slot());
                for key in [name.side(), &scope.server_key(slot), &scope.ledger_key(slot)] {
                    assert_eq!(slot_of(key), name.slot(), "{key}");
                    assert!(key.starts_with(prefix), "{key}");
                }
                assert!(seen.insert(name.key().to_owned()) && seen.insert(name.side().to_owned()));
            }
        }
    }

    #[test]
    fn stored_key_names_do_not_change() {
        let scope = Scope::new("app:".into(), Duration::ZERO);
        let side = |name| scope.name(name).unwrap().side().to_owned();
        assert_eq!(side("a"), "app:leasehold__queue:{app:a}");
        assert_eq!(side("{t}:a"), "app:{t}:a:leasehold__queue");
        assert_eq!(side("a{"), "app:a{:leasehold__queue:0ax");
        assert_eq!(scope.server_key(None), "app:leasehold__server");
        assert_eq!(scope.ledger_key(Some(0)), "app:leasehold__ledger:{06S}");
    }
}

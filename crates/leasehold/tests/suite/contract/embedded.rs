//! The contract on the stores that need no server.

use std::collections::BTreeMap;

use tempfile::TempDir;

use super::Store;

mod memory {
    contract!(crate::contract::embedded::Memory, primitives: all, queue: all, processes: none("it is in one process"));
}

mod file {
    contract!(crate::contract::embedded::Directory, primitives: all, queue: all, processes: all);
}

/// Queue entries have scores from here up.
const QUEUE_FROM: i64 = 100_000_000_000_000;

type Memory = Embedded<false>;
type Directory = Embedded<true>;

/// The directory's unique path also serves as the name of a store in memory.
struct Embedded<const ON_DISK: bool>(TempDir);

impl<const ON_DISK: bool> Embedded<ON_DISK> {
    /// The keys under `prefix`, each with the number of its queue entries.
    fn keys(&self, prefix: &str) -> BTreeMap<String, usize> {
        let mut keys = BTreeMap::new();
        for words in leasehold::dump_embedded(&self.url()).unwrap() {
            if words[0] != "LISTEN" && words[1].starts_with(prefix) {
                let is_entry = words[0] == "ZADD" && words[2].parse::<i64>().unwrap() >= QUEUE_FROM;
                *keys.entry(words[1].clone()).or_default() += usize::from(is_entry);
            }
        }
        keys
    }
}

impl<const ON_DISK: bool> Store for Embedded<ON_DISK> {
    fn start() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Calls to one store take turns, so a busy test would make the others miss their leases.
    fn is_cheap() -> bool {
        true
    }

    fn url(&self) -> String {
        format!("{}://{}", if ON_DISK { "file" } else { "memory" }, self.0.path().display())
    }

    fn longest_queue(&self, prefix: &str) -> usize {
        self.keys(prefix).into_values().max().unwrap_or(0)
    }

    fn leftovers(&self, prefix: &str) -> Vec<String> {
        self.keys(prefix).into_keys().filter(|key| !key.contains("leasehold__server")).collect()
    }
}

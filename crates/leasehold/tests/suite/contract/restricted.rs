//! The contract for users with few rights.

use leasehold_testkit::Server;

use super::Store;
use crate::support::{leftovers, longest_queue, minimal_user, rules_for};

/// The manual's ACL, on a server with the eviction policy of hosted services.
mod minimal {
    contract!(super::Restricted<true>, primitives: all, queue: all, processes: all);
}

/// The same without `INFO` and pub/sub.
mod bare {
    contract!(
        super::Restricted<false>,
        primitives: only([mutex: Mutex, read: Read, election: Election], "the rest wait alike"),
        queue: all,
        processes: all
    );
}

struct Restricted<const TALKS: bool> {
    server: Server,
    login: &'static str,
}

impl<const TALKS: bool> Store for Restricted<TALKS> {
    fn start() -> Self {
        let server =
            Server::with_args(["--maxmemory", "256mb", "--maxmemory-policy", "volatile-lru"]);
        let cache = rules_for("A cache");
        let cache: Vec<_> = cache.iter().map(String::as_str).collect();
        let rules: &[&str] = if TALKS { &cache } else { &["-info", "-@pubsub"] };
        Self { login: minimal_user(&server, "case", rules), server }
    }

    fn url(&self) -> String {
        format!("{}?restart_grace=0&{}", self.server.url(), self.login)
    }

    fn carries_messages(&self) -> bool {
        TALKS
    }

    fn longest_queue(&self, prefix: &str) -> usize {
        longest_queue(&self.server, prefix)
    }

    fn leftovers(&self, prefix: &str) -> Vec<String> {
        let mut keys = leftovers(&self.server, prefix);
        // The record of a hold that was never released stays until a later call sweeps it.
        let (seconds, _): (u64, u64) = self.server.query(&["TIME"]);
        let now = format!("{seconds}000");
        let is_spent = |key: &str| self.server.query::<u64>(&["ZCOUNT", key, &now, "+inf"]) == 0;
        keys.retain(|key| !(key.ends_with("leasehold__ledger") && is_spent(key)));
        keys
    }
}

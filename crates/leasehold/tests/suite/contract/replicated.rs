//! The contract on a primary with a replica, behind a plain endpoint.

use leasehold_testkit::Server;

use super::Store;

contract!(Replicated, primitives: all, queue: all, processes: all);

struct Replicated {
    primary: Server,
    _replica: Server,
}

impl Store for Replicated {
    fn start() -> Self {
        let primary = Server::start();
        Self { _replica: primary.start_replica(), primary }
    }

    fn url(&self) -> String {
        Store::url(&self.primary)
    }

    fn longest_queue(&self, prefix: &str) -> usize {
        self.primary.longest_queue(prefix)
    }

    fn leftovers(&self, prefix: &str) -> Vec<String> {
        self.primary.leftovers(prefix)
    }
}

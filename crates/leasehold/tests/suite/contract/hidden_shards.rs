//! The contract on an endpoint that looks like one server, but enforces slots.

use super::Store;
use crate::deployments::HiddenShards;

contract!(HiddenShards, primitives: all, queue: all, processes: all);

impl Store for HiddenShards {
    fn start() -> Self {
        HiddenShards::start()
    }

    fn url(&self) -> String {
        format!("{}?restart_grace=0", HiddenShards::url(self))
    }

    fn longest_queue(&self, prefix: &str) -> usize {
        self.server.longest_queue(prefix)
    }

    fn leftovers(&self, prefix: &str) -> Vec<String> {
        self.server.leftovers(prefix)
    }
}

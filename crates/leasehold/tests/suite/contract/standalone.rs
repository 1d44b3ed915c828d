//! The contract on one server.

use leasehold_testkit::Server;

use super::Store;
use crate::support::{leftovers, longest_queue};

contract!(Server, primitives: all, queue: all, processes: all);

impl Store for Server {
    fn start() -> Self {
        Server::start()
    }

    fn url(&self) -> String {
        format!("{}?restart_grace=0", Server::url(self))
    }

    fn longest_queue(&self, prefix: &str) -> usize {
        longest_queue(self, prefix)
    }

    fn leftovers(&self, prefix: &str) -> Vec<String> {
        leftovers(self, prefix)
    }
}

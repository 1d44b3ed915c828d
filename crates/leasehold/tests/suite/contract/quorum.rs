//! The contract on a quorum of three.

use leasehold_testkit::{Server, quorum_url};

use super::Store;
use crate::support::leftovers;

contract!(
    Members,
    primitives: only([mutex: Mutex, mutexes: Mutexes], "a majority vote cannot count sharers"),
    queue: none("the members would order their waiters differently"),
    processes: all
);

struct Members([Server; 3]);

impl Store for Members {
    fn start() -> Self {
        Self(std::array::from_fn(|_| Server::start()))
    }

    fn url(&self) -> String {
        format!("{}?restart_grace=0", quorum_url(self.0.iter().map(Server::addr)))
    }

    fn longest_queue(&self, _: &str) -> usize {
        0
    }

    fn leftovers(&self, prefix: &str) -> Vec<String> {
        self.0.iter().flat_map(|member| leftovers(member, prefix)).collect()
    }
}

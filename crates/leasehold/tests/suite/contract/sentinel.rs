//! The contract on a primary and its replica, found through Sentinel.

use leasehold_testkit::SentinelGroup;

use super::Store;
use crate::support::{leftovers, longest_queue, secs};

contract!(SentinelGroup, primitives: all, queue: all, processes: all);

impl Store for SentinelGroup {
    fn start() -> Self {
        let group = SentinelGroup::start(1);
        group.set_down_after(secs(30));
        group
    }

    fn url(&self) -> String {
        format!("{}?restart_grace=0", SentinelGroup::url(self))
    }

    fn longest_queue(&self, prefix: &str) -> usize {
        longest_queue(self.primary(), prefix)
    }

    fn leftovers(&self, prefix: &str) -> Vec<String> {
        leftovers(self.primary(), prefix)
    }
}

//! The contract on a Cluster with replicas.

use leasehold_testkit::Cluster;

use super::Store;
use crate::support::{leftovers, longest_queue};

contract!(Cluster, primitives: all, queue: all, processes: all);

impl Store for Cluster {
    fn start() -> Self {
        Cluster::start(1)
    }

    fn url(&self) -> String {
        format!("{}?restart_grace=0", Cluster::url(self))
    }

    fn longest_queue(&self, prefix: &str) -> usize {
        self.primaries().map(|node| longest_queue(node, prefix)).max().unwrap_or(0)
    }

    fn leftovers(&self, prefix: &str) -> Vec<String> {
        self.primaries().flat_map(|node| leftovers(node, prefix)).collect()
    }
}

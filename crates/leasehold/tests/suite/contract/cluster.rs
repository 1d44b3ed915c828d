//! The contract on a Cluster with replicas.

use leasehold_testkit::Cluster;

use super::Store;
use crate::support::{leftovers, longest_queue, secs};

contract!(Cluster, primitives: all, queue: all, processes: all);

impl Store for Cluster {
    fn start() -> Self {
        let cluster = Cluster::start(1);
        cluster.set_node_timeout(secs(15));
        cluster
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

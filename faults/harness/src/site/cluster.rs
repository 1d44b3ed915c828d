//! Three primaries with a replica each.

use leasehold_testkit::{Cluster, Server};

use super::is_replicating;

pub(super) fn is_whole(cluster: &Cluster) -> bool {
    let primaries = cluster.primaries().count();
    let is_well = |node: &Server| {
        let members: String = node.query(&["CLUSTER", "NODES"]);
        node.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
            && !members.contains("fail")
            && !members.contains("disconnected")
            && members.matches("master").count() == primaries
            && (node.is_primary() || is_replicating(node))
    };
    primaries * 2 == cluster.nodes.len() && cluster.nodes.iter().all(is_well)
}

/// Takes a primary off the bus and away from its replicas, or brings it back.
pub(super) fn isolate(cluster: &Cluster, primary: usize, on: bool) {
    if on {
        cluster.cut_off(primary)
    } else {
        cluster.heal()
    }
    let node = &cluster.nodes[primary];
    let [psync, sync] = if on { ["-psync", "-sync"] } else { ["+psync", "+sync"] };
    node.run(&["ACL", "SETUSER", "default", psync, sync]);
    node.run(&["CLIENT", "KILL", "TYPE", "replica"]);
}

/// Moves the slot of `name` a key at a time, and calls `pause` between the steps.
pub(crate) fn move_slot(cluster: &Cluster, name: &str, mut pause: impl FnMut()) {
    let migration = cluster.begin_migration(name);
    pause();
    for key in migration.keys_left() {
        migration.move_key(&key);
        pause();
    }
    migration.finish();
}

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

/// Moves the slot of `name` a key at a time, and calls `pause` between the steps.
pub(crate) fn move_slot(cluster: &Cluster, name: &str, mut pause: impl FnMut()) {
    let source = cluster.owner(name);
    let others: Vec<_> = cluster.primaries().filter(|node| node.port() != source.port()).collect();
    let target = others[0];
    let slot = source.query::<u16>(&["CLUSTER", "KEYSLOT", name]).to_string();
    let (source_id, target_id) = (Cluster::id(source), Cluster::id(target));

    target.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &source_id]);
    source.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &target_id]);
    pause();
    while let [key] = &source.query::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "1"])[..] {
        source.run(&["MIGRATE", "127.0.0.1", &target.port().to_string(), key, "0", "10000"]);
        pause();
    }
    for node in [target, source].iter().chain(&others[1..]) {
        node.run(&["CLUSTER", "SETSLOT", &slot, "NODE", &target_id]);
    }
}

//! A primary, two replicas and three sentinels.

use std::collections::HashMap;
use std::path::Path;

use leasehold_testkit::{SentinelGroup, Server, ServerBuilder};

use super::{is_replicating, patiently};

const SERVICE: &str = SentinelGroup::SERVICE;
const REPLICAS: usize = 2;

/// Replicas and sentinels log in as `peer`, so that a primary can shut them out and keep its clients.
pub(super) const USERS: &str =
    "user default on nopass ~* &* +@all\nuser peer on >peer ~* &* +@all\n";

type Instance = HashMap<String, String>;

pub(super) fn start(settings: ServerBuilder, users: &Path) -> SentinelGroup {
    let settings = settings.args(["--aclfile", &users.display().to_string()]).args([
        "--masteruser",
        "peer",
        "--masterauth",
        "peer",
    ]);
    let login = format!("sentinel auth-user {SERVICE} peer\nsentinel auth-pass {SERVICE} peer");
    SentinelGroup::start_with(REPLICAS, settings, &login)
}

pub(super) fn isolate(server: &Server, on: bool) {
    server.run(&["ACL", "SETUSER", "peer", if on { "-@all" } else { "+@all" }]);
    server.run(&["CLIENT", "KILL", "USER", "peer"]);
}

pub(super) fn order_failover(group: &SentinelGroup) {
    patiently("a sentinel accepts the order", || {
        group.sentinels[0].try_query::<()>(&["SENTINEL", "FAILOVER", SERVICE]).is_ok()
    });
}

/// Returns whether the group is whole. Once the sentinels agree, it points stray servers at the
/// primary, which they would do themselves some ten seconds later.
pub(super) fn mend(group: &SentinelGroup) -> bool {
    let primary = group.primary();
    let port = primary.port().to_string();
    let agrees = |sentinel: &Server| {
        let seen: Instance = sentinel.query(&["SENTINEL", "MASTER", SERVICE]);
        seen["flags"] == "master" && seen["port"] == port
    };
    let replicas = || group.servers.iter().filter(|server| server.port() != primary.port());
    // Before the sentinels are asked, or a replica that they promote meanwhile would pass for a
    // stray, and no primary would be left.
    let strays: Vec<_> =
        replicas().filter(|replica| replica.info("master_port").as_ref() != Some(&port)).collect();
    if !group.sentinels.iter().all(agrees) {
        return false;
    }
    if !primary.is_primary() {
        // Sentinels never repair a ring of replicas.
        if !group.servers.iter().any(Server::is_primary) {
            eprintln!("no server was a primary, so {port} is made one");
            primary.run(&["REPLICAOF", "NO", "ONE"]);
        }
        return false;
    }
    strays.iter().for_each(|stray| stray.run(&["REPLICAOF", "127.0.0.1", &port]));
    replicas().all(is_replicating) && group.sentinels.iter().all(sees_all)
}

fn sees_all(sentinel: &Server) -> bool {
    [("REPLICAS", "slave"), ("SENTINELS", "sentinel")].iter().all(|(peers, well)| {
        let peers: Vec<Instance> = sentinel.query(&["SENTINEL", peers, SERVICE]);
        peers.iter().all(|peer| peer["flags"] == *well)
    })
}

//! A Redis Cluster.

use crate::{Server, ServerBuilder, eventually};

const PRIMARIES: usize = 3;
const SLOTS: usize = 16_384;

/// Three primaries that share the slots evenly, and their replicas.
#[derive(Debug)]
pub struct Cluster {
    /// The nodes. The first three start as primaries, and node `i` as a replica of node `i % 3`.
    pub nodes: Vec<Server>,
}

impl Cluster {
    /// Starts a cluster, and waits until every node knows all the others.
    pub fn start(replicas_per_primary: usize) -> Self {
        Self::start_with(replicas_per_primary, Server::builder())
    }

    /// Like [`start`](Self::start), with settings for every node.
    pub fn start_with(replicas_per_primary: usize, settings: ServerBuilder) -> Self {
        let settings = settings
            .args(["--cluster-enabled", "yes", "--cluster-node-timeout", "2000"])
            // A replica is left out of `CLUSTER SLOTS` until something has been replicated.
            .args(["--repl-ping-replica-period", "1"]);
        let nodes =
            (0..PRIMARIES * (1 + replicas_per_primary)).map(|_| settings.clone().start()).collect();
        let cluster = Self { nodes };
        cluster.assign_slots();
        cluster.introduce_nodes();
        cluster.attach_replicas();
        cluster.wait_until_ok();
        cluster
    }

    fn assign_slots(&self) {
        for (index, primary) in self.nodes[..PRIMARIES].iter().enumerate() {
            let slots = index * SLOTS / PRIMARIES..(index + 1) * SLOTS / PRIMARIES;
            let slots: Vec<_> = slots.map(|slot| slot.to_string()).collect();
            let mut command = vec!["CLUSTER", "ADDSLOTS"];
            command.extend(slots.iter().map(String::as_str));
            primary.run(&command);
            primary.run(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
        }
    }

    fn introduce_nodes(&self) {
        for (index, node) in self.nodes.iter().enumerate() {
            for other in &self.nodes[..index] {
                node.run(&["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string()]);
            }
        }
        let ids: Vec<_> = self.nodes.iter().map(Self::id).collect();
        for node in &self.nodes {
            eventually("the nodes know each other", || {
                let known = known_nodes(node);
                ids.iter().all(|id| known.contains(id))
            });
        }
    }

    fn attach_replicas(&self) {
        let replicas = &self.nodes[PRIMARIES..];
        for (index, replica) in replicas.iter().enumerate() {
            let primary = Self::id(&self.nodes[index % PRIMARIES]);
            replica.run(&["CLUSTER", "REPLICATE", &primary]);
        }
        replicas.iter().for_each(Server::wait_until_replicating);
        for node in &self.nodes {
            eventually("the nodes know the replicas", || {
                known_nodes(node).matches("slave").count() == replicas.len()
            });
        }
    }

    /// Waits until every running node finds all slots served.
    pub fn wait_until_ok(&self) {
        for node in self.running() {
            eventually("the cluster serves every slot", || {
                node.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
            });
        }
    }

    fn running(&self) -> impl Iterator<Item = &Server> {
        self.nodes.iter().filter(|node| node.is_running())
    }

    /// The URL of the first node.
    pub fn url(&self) -> String {
        self.nodes[0].url()
    }

    /// The id by which the cluster knows `node`.
    pub fn id(node: &Server) -> String {
        node.query(&["CLUSTER", "MYID"])
    }

    /// The running primaries.
    pub fn primaries(&self) -> impl Iterator<Item = &Server> {
        self.nodes.iter().filter(|node| node.is_primary())
    }

    /// The index in [`nodes`](Self::nodes) of the running primary that serves `key`.
    pub fn owner_index(&self, key: &str) -> usize {
        self.nodes
            .iter()
            .position(|node| node.is_primary() && node.try_query::<()>(&["EXISTS", key]).is_ok())
            .unwrap_or_else(|| panic!("no node serves {key:?}"))
    }

    /// The running primary that serves `key`.
    pub fn owner(&self, key: &str) -> &Server {
        &self.nodes[self.owner_index(key)]
    }
}

fn known_nodes(node: &Server) -> String {
    node.query(&["CLUSTER", "NODES"])
}

//! A Redis Cluster.

use std::ops::Range;
use std::time::Duration;

use crate::port::CLUSTER_BUS_OFFSET;
use crate::{Proxy, Scope, Server, ServerBuilder, eventually};

const PRIMARIES: usize = 3;
const SLOTS: usize = 16_384;

/// Three primaries that share the slots evenly, and their replicas.
#[derive(Debug)]
pub struct Cluster {
    /// The nodes. The first three start as primaries, and node `i` as a replica of node `i % 3`.
    pub nodes: Vec<Server>,
    /// If the cluster is divisible, the way to each node's bus.
    buses: Vec<Proxy>,
}

impl Cluster {
    /// Starts a cluster, and waits until every node knows all the others.
    pub fn start(replicas_per_primary: usize) -> Self {
        Self::start_with(replicas_per_primary, Server::builder())
    }

    /// Like [`start`](Self::start), with settings for every node.
    pub fn start_with(replicas_per_primary: usize, settings: ServerBuilder) -> Self {
        Self::build(replicas_per_primary, settings, false)
    }

    /// Like [`start_with`](Self::start_with), for a cluster that can [`cut_off`](Self::cut_off) a node.
    pub fn start_divisible(replicas_per_primary: usize, settings: ServerBuilder) -> Self {
        Self::build(replicas_per_primary, settings, true)
    }

    fn build(replicas_per_primary: usize, settings: ServerBuilder, is_divisible: bool) -> Self {
        let settings = settings
            .args(["--cluster-enabled", "yes", "--cluster-node-timeout", "2000"])
            // A replica is left out of `CLUSTER SLOTS` until something has been replicated.
            .args(["--repl-ping-replica-period", "1"]);
        let mut nodes: Vec<_> =
            (0..PRIMARIES * (1 + replicas_per_primary)).map(|_| settings.clone().start()).collect();
        let buses = nodes.iter_mut().filter(|_| is_divisible).map(proxy_for_bus).collect();
        let cluster = Self { nodes, buses };
        cluster.assign_slots();
        cluster.introduce_nodes();
        cluster.attach_replicas();
        cluster.wait_until_ok();
        cluster
    }

    fn assign_slots(&self) {
        for (index, primary) in self.nodes[..PRIMARIES].iter().enumerate() {
            add_slots(primary, index * SLOTS / PRIMARIES..(index + 1) * SLOTS / PRIMARIES);
            primary.run(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
        }
    }

    fn introduce_nodes(&self) {
        for (index, node) in self.nodes.iter().enumerate() {
            for other in 0..index {
                let port = self.nodes[other].port();
                let bus = self
                    .buses
                    .get(other)
                    .map_or(port + CLUSTER_BUS_OFFSET, |bus| bus.addr().port());
                node.run(&["CLUSTER", "MEET", "127.0.0.1", &port.to_string(), &bus.to_string()]);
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
        self.running().for_each(wait_until_ok);
    }

    /// Makes a server that was started in cluster mode a whole cluster by itself.
    pub fn serve_alone(node: &Server) {
        add_slots(node, 0..SLOTS);
        wait_until_ok(node);
    }

    /// Sets how long a node may be silent before it counts as failed. It starts at 2 s.
    pub fn set_node_timeout(&self, timeout: Duration) {
        for node in self.running() {
            node.run(&["CONFIG", "SET", "cluster-node-timeout", &timeout.as_millis().to_string()]);
        }
    }

    /// Lets nothing pass on the bus between one node and the others. Clients and replicas still
    /// reach it.
    pub fn cut_off(&self, index: usize) {
        self.buses.get(index).expect("the cluster is not divisible").black_hole(Scope::All);
        // Every message on the bus names its sender first.
        let id = Self::id(&self.nodes[index]);
        self.buses.iter().for_each(|bus| bus.black_hole_opened_with(&id));
    }

    /// Undoes [`cut_off`](Self::cut_off).
    pub fn heal(&self) {
        self.buses.iter().for_each(Proxy::heal);
    }

    /// Starts to move the slot of `key` to the next primary.
    pub fn begin_migration(&self, key: &str) -> Migration<'_> {
        let owner = self.owner_index(key);
        let mut others = self.nodes[owner + 1..].iter().chain(&self.nodes[..owner]);
        let to = others.find(|node| node.is_primary()).expect("there is no other primary");
        let from = &self.nodes[owner];
        let slot = from.query::<u16>(&["CLUSTER", "KEYSLOT", key]).to_string();
        to.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &Self::id(from)]);
        from.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &Self::id(to)]);
        Migration { slot, from, to }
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

/// A slot on its way to another node.
#[derive(Debug)]
pub struct Migration<'a> {
    slot: String,
    from: &'a Server,
    to: &'a Server,
}

impl Migration<'_> {
    /// The slot's keys that have not moved yet.
    pub fn keys_left(&self) -> Vec<String> {
        self.from.query(&["CLUSTER", "GETKEYSINSLOT", &self.slot, "10000"])
    }

    /// Moves one key.
    pub fn move_key(&self, key: &str) {
        self.from.run(&["MIGRATE", "127.0.0.1", &self.to.port().to_string(), key, "0", "20000"]);
    }

    /// Moves the remaining keys, and gives the slot to its new node.
    pub fn finish(self) {
        while let Some(key) = self.keys_left().pop() {
            self.move_key(&key);
        }
        for node in [self.to, self.from] {
            node.run(&["CLUSTER", "SETSLOT", &self.slot, "NODE", &Cluster::id(self.to)]);
        }
    }
}

fn add_slots(node: &Server, slots: Range<usize>) {
    let slots: Vec<_> = slots.map(|slot| slot.to_string()).collect();
    let mut command = vec!["CLUSTER", "ADDSLOTS"];
    command.extend(slots.iter().map(String::as_str));
    node.run(&command);
}

fn wait_until_ok(node: &Server) {
    eventually("the cluster serves every slot", || {
        node.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
    });
}

fn proxy_for_bus(node: &mut Server) -> Proxy {
    let proxy = Proxy::start((node.addr().ip(), node.port() + CLUSTER_BUS_OFFSET).into());
    node.configure("cluster-announce-bus-port", &proxy.addr().port().to_string());
    proxy
}

fn known_nodes(node: &Server) -> String {
    node.query(&["CLUSTER", "NODES"])
}

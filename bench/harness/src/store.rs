//! The servers and embedded stores that contenders lock on.

use std::time::Duration;

use leasehold_testkit::{Cluster, Proxy, SentinelGroup, Server, quorum_url};
use tempfile::TempDir;

const ROUND_TRIP: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Loopback,
    /// Behind a proxy that adds 1 ms to a round trip.
    Delayed,
    /// Like `Loopback`, but nothing that another row left is on it.
    Unused,
    /// With a memory limit and `volatile-lru`, as most hosted servers are.
    Evicting,
    Replicated,
    Sentinel,
    Cluster,
    Quorum,
    /// One of the three members is stopped once the client has connected.
    QuorumLessOne,
    Memory,
    File,
    /// The command's `--local`.
    Local,
}

#[derive(Default)]
pub(crate) struct Store {
    pub url: String,
    pub proxy: Option<Proxy>,
    pub servers: Vec<Server>,
    _dir: Option<TempDir>,
}

impl Store {
    pub(crate) fn start(place: Place) -> Self {
        let server = || Server::with_args(["--latency-tracking-info-percentiles", "50", "100"]);
        let mut store = Self::default();
        (store.url, store.servers) = match place {
            Place::Loopback | Place::Unused => {
                let server = server();
                (server.url(), vec![server])
            }
            Place::Evicting => {
                let mut server = server();
                server.configure("maxmemory", "1gb");
                server.configure("maxmemory-policy", "volatile-lru");
                (server.url(), vec![server])
            }
            Place::Delayed => {
                let server = server();
                let proxy = store.proxy.insert(Proxy::start(server.addr()));
                proxy.set_round_trip(ROUND_TRIP);
                (proxy.url(), vec![server])
            }
            Place::Replicated => {
                let primary = server();
                let replica = primary.start_replica();
                (primary.url(), vec![primary, replica])
            }
            Place::Sentinel => {
                let group = SentinelGroup::start(1);
                (group.url(), group.servers.into_iter().chain(group.sentinels).collect())
            }
            Place::Cluster => {
                let cluster = Cluster::start(0);
                (cluster.url(), cluster.nodes)
            }
            Place::Quorum | Place::QuorumLessOne => {
                let members = [server(), server(), server()];
                (quorum_url(members.iter().map(Server::addr)), members.into())
            }
            Place::File => {
                let dir = store._dir.insert(TempDir::new().expect("cannot make a directory"));
                (format!("file://{}", dir.path().display()), Vec::new())
            }
            Place::Memory => ("memory://".into(), Vec::new()),
            Place::Local => (String::new(), Vec::new()),
        };
        store
    }

    /// The server, if there is exactly one.
    pub(crate) fn server(&self) -> Option<&Server> {
        self.servers.first().filter(|_| self.servers.len() == 1)
    }
}

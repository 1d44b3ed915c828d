//! The servers of one run, and the network between them and each host.

mod cluster;
mod sentinel;

use std::fs;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use leasehold_testkit::{Cluster, Proxy, SentinelGroup, Server, within};

pub(crate) use self::cluster::move_slot;
use crate::tasks::HOSTS;

const QUORUM_MEMBERS: usize = 3;
const SWEPT_BY_A_GRANT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Topology {
    Server,
    Sentinel,
    Cluster,
    Quorum,
}

pub(crate) enum Servers {
    /// One server, or the members of a quorum.
    Independent(Vec<Server>),
    Sentinel(SentinelGroup),
    Cluster(Cluster),
}

pub(crate) struct Site {
    pub(crate) servers: Servers,
    /// Each host's proxy for each server, in the order of [`Servers::all`].
    pub(crate) links: Vec<Vec<Proxy>>,
    pub(crate) maxmemory: &'static str,
}

impl Site {
    /// A server that `evicts` has the policy that hosted services have by default.
    pub(crate) fn start(topology: Topology, evicts: bool, dir: &Path) -> Self {
        let (maxmemory, policy) =
            if evicts { ("256mb", "volatile-lru") } else { ("0", "noeviction") };
        let settings =
            Server::builder().args(["--maxmemory", maxmemory, "--maxmemory-policy", policy]);
        let independent =
            |count| Servers::Independent((0..count).map(|_| settings.clone().start()).collect());
        let servers = match topology {
            Topology::Server => independent(1),
            Topology::Quorum => independent(QUORUM_MEMBERS),
            Topology::Sentinel => {
                let users = dir.join("users.acl");
                fs::write(&users, sentinel::USERS).expect("cannot write the servers' users");
                Servers::Sentinel(sentinel::start(settings, &users))
            }
            Topology::Cluster => Servers::Cluster(Cluster::start_divisible(1, settings)),
        };
        let links = (0..HOSTS).map(|_| proxies(&servers)).collect();
        Self { servers, links, maxmemory }
    }

    pub(crate) fn url(&self, host: usize) -> String {
        let addresses: Vec<_> =
            self.links[host].iter().map(|link| link.addr().to_string()).collect();
        match &self.servers {
            Servers::Independent(members) if members.len() > 1 => {
                leasehold_testkit::quorum_url(self.links[host].iter().map(Proxy::addr))
            }
            Servers::Sentinel(group) => {
                let sentinels = addresses[group.servers.len()..].join(",");
                format!("redis+sentinel://{sentinels}/{}", SentinelGroup::SERVICE)
            }
            _ => format!("redis://{}", addresses[0]),
        }
    }
}

fn proxies(servers: &Servers) -> Vec<Proxy> {
    let proxies: Vec<_> = servers.all().map(|server| Proxy::start(server.addr())).collect();
    for (server, alias) in servers.all().zip(&proxies) {
        proxies.iter().for_each(|proxy| proxy.translate(server.addr(), alias.addr()));
    }
    proxies
}

impl Servers {
    pub(crate) fn data(&self) -> &[Server] {
        match self {
            Self::Independent(servers) => servers,
            Self::Sentinel(group) => &group.servers,
            Self::Cluster(cluster) => &cluster.nodes,
        }
    }

    /// The data servers, and then any sentinels. An index of a server is one into this.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Server> {
        let sentinels = if let Self::Sentinel(group) = self { &group.sentinels[..] } else { &[] };
        self.data().iter().chain(sentinels)
    }

    pub(crate) fn get(&mut self, index: usize) -> &mut Server {
        match self {
            Self::Independent(servers) => &mut servers[index],
            Self::Cluster(cluster) => &mut cluster.nodes[index],
            Self::Sentinel(SentinelGroup { servers, sentinels, .. }) => {
                servers.iter_mut().chain(sentinels).nth(index).expect("no such server")
            }
        }
    }

    pub(crate) fn any_primary(&self, random: &mut Rng) -> usize {
        let primaries: Vec<_> = self.indices(Server::is_primary);
        random.choice(primaries).expect("a settled topology has a primary")
    }

    /// A server that the topology can do without, and need not replace.
    pub(crate) fn any_spare(&self, random: &mut Rng) -> usize {
        let is_quorum = matches!(self, Self::Independent(_));
        let spares = self.indices(|server| is_quorum || !server.is_primary());
        random.choice(spares).expect("the topology has spare servers")
    }

    pub(crate) fn replicas_of(&self, primary: usize) -> Vec<usize> {
        let port = Some(self.data()[primary].port().to_string());
        self.indices(|server| server.info("master_port") == port)
    }

    fn indices(&self, wanted: impl Fn(&Server) -> bool) -> Vec<usize> {
        self.all().enumerate().filter(|(_, server)| wanted(server)).map(|(i, _)| i).collect()
    }

    pub(crate) fn wait_for_promotion(&self, replicas: &[usize]) {
        let is_promoted = |replica: &usize| self.data()[*replica].is_primary();
        patiently("a replica is promoted", || replicas.iter().any(is_promoted));
    }

    /// Parts a primary from the other servers and not from its clients, or ends that.
    pub(crate) fn isolate(&self, primary: usize, on: bool) {
        match self {
            Self::Cluster(cluster) => cluster::isolate(cluster, primary, on),
            _ => sentinel::isolate(&self.data()[primary], on),
        }
    }

    /// Orders a failover. Unless it is `forced`, a Cluster first lets the replica catch up.
    pub(crate) fn switch_over(&self, replicas: &[usize], forced: bool) {
        match self {
            Self::Sentinel(group) => sentinel::order_failover(group),
            _ => {
                let order = ["CLUSTER", "FAILOVER", "FORCE"];
                self.data()[replicas[0]].run(&order[..2 + usize::from(forced)]);
            }
        }
    }

    /// Waits until the topology is whole, so that the next fault is the only one.
    pub(crate) fn settle(&self) {
        patiently("the topology is whole again", || match self {
            Self::Independent(_) => true,
            Self::Sentinel(group) => sentinel::mend(group),
            Self::Cluster(cluster) => cluster::is_whole(cluster),
        });
    }

    /// Keys and subscriptions, but for each server's record and each client's own channel.
    pub(crate) fn leftovers(&self) -> Vec<String> {
        let mut found = Vec::new();
        for primary in self.data().iter().filter(|server| server.is_primary()) {
            found.extend(primary.keys().into_iter().filter(|key| !is_spent_ledger(primary, key)));
            for kind in ["CHANNELS", "SHARDCHANNELS"] {
                // Redis 6 has no shard channels.
                let channels: Vec<String> =
                    primary.try_query(&["PUBSUB", kind]).unwrap_or_default();
                found.extend(channels.iter().map(|channel| format!("channel {channel}")));
            }
        }
        let stays = ["leasehold__server", "channel leasehold__client:", "channel __sentinel__"];
        found.retain(|name| !stays.iter().any(|start| name.starts_with(start)));
        found
    }
}

/// A ledger can have no TTL, so the records of a few holds that ran out stay until the next grant.
fn is_spent_ledger(server: &Server, key: &str) -> bool {
    let (seconds, _): (u64, u64) = server.query(&["TIME"]);
    let records_from = |deadline: &str| server.query::<usize>(&["ZCOUNT", key, deadline, "+inf"]);
    key.starts_with("leasehold__ledger")
        && records_from(&(seconds * 1000).to_string()) == 0
        && records_from("-inf") <= SWEPT_BY_A_GRANT
}

fn is_replicating(server: &Server) -> bool {
    server.info("master_link_status").as_deref() == Some("up")
}

/// An election can take several rounds.
fn patiently(what: &str, condition: impl FnMut() -> bool) {
    assert!(within(Duration::from_secs(60), condition), "timed out waiting until {what}");
}

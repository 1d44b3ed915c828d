//! Redis Cluster.

use std::time::Instant;

use futures_util::future::{join, try_join_all};
use leasehold::{Client, ErrorKind, Loss};
use leasehold_testkit::{Cluster, Server, eventually, eventually_async, soon};
use redis::Connection;

use super::deployment::{Deployment, settings, shut_out_peers};
use super::faults::JOB;
use super::gateway::Gateway;
use crate::support::{
    LONG, Primitive, assert_fails_saying, assert_lost, connect, leftovers, longest_queue, secs,
    start,
};

faults!(Cluster);

impl Deployment for Cluster {
    fn start() -> Self {
        // As an argument, the timeout would also slow down the start.
        let cluster = Cluster::start_divisible(1, settings());
        cluster.set_node_timeout(secs(15));
        cluster
    }

    fn address(&self) -> String {
        self.nodes[1].url()
    }

    fn pair(&mut self) -> [&mut Server; 2] {
        self.nodes.get_disjoint_mut([0, 3]).unwrap()
    }

    fn expect_failure(&self) {
        self.set_node_timeout(secs(2));
    }

    fn begin_switch(&mut self) {
        self.replica().run(&["CLUSTER", "FAILOVER"]);
    }

    fn freeze_the_others(&mut self) {
        self.nodes[1..].iter().for_each(Server::pause);
    }

    fn cut_off_primary(&mut self) -> Connection {
        self.cut_off(0);
        shut_out_peers(self.primary())
    }
}

/// Three primaries with no replicas.
pub(super) fn bare_cluster() -> Cluster {
    let cluster = Cluster::start(0);
    cluster.set_node_timeout(secs(15));
    cluster
}

pub(super) async fn client_of(node: &Server, query: &str) -> Client {
    connect(&format!("{}?restart_grace=0&lease=10m&{query}", node.url())).await
}

#[tokio::test]
async fn the_url_of_any_node_leads_to_the_same_locks() {
    let cluster: Cluster = Deployment::start();
    let _holder = cluster.client().await.mutex(JOB).lock().lease(LONG).await.unwrap();
    for node in &cluster.nodes {
        assert!(client_of(node, "").await.mutex(JOB).try_lock().await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_client_outlives_the_node_in_its_url() {
    let mut cluster: Cluster = Deployment::start();
    let client = client_of(&cluster.nodes[0], "").await;
    cluster.expect_failure();
    cluster.primary().kill();
    drop(soon("the replica serves", client.mutex(JOB).lock()).await.unwrap());
}

#[tokio::test]
async fn plain_names_spread_over_the_shards_and_are_all_listed() {
    let cluster = bare_cluster();
    for prefix in ["", "app:", "a{", "a{}", "}{"] {
        let client = client_of(&cluster.nodes[0], &format!("prefix={prefix}")).await;
        let requests = (0..90).map(|index| client.mutex(format!("n{index}")).lock().into_future());
        let guards = try_join_all(requests).await.unwrap();
        for node in &cluster.nodes {
            assert!(leftovers(node, prefix).len() > 15, "{prefix}");
        }
        assert_eq!(client.list("*").await.unwrap().len(), guards.len(), "{prefix}");
        try_join_all(guards.into_iter().map(|guard| guard.release())).await.unwrap();
    }
}

#[tokio::test]
async fn every_primitive_works_whatever_braces_its_name_and_prefix_have() {
    let cluster = bare_cluster();
    for prefix in ["", "{app}:", "a{"] {
        let query = format!("prefix={prefix}");
        let a = client_of(&cluster.nodes[0], &query).await;
        let b = client_of(&cluster.nodes[1], &query).await;
        for name in ["a", "{t}:a", "a{", "a}", "a{}b", "}{"] {
            for primitive in Primitive::ALL {
                let holder = primitive.request(&a, name).await.unwrap();
                assert!(primitive.rival().attempt(&b, name).await.unwrap().is_none());
                let waiter = start(primitive.rival().request(&b, name));
                holder.confirm().await.unwrap();
                holder.release().await.unwrap();
                waiter.outcome().await.unwrap().release().await.unwrap();
            }
        }
    }
}

#[tokio::test]
async fn mutexes_span_shards_and_never_deadlock() {
    let cluster = bare_cluster();
    let names = ["a", "b", "c"];
    assert_eq!(names.map(|name| cluster.owner_index(name)), [2, 0, 1]);
    let (a, b) = (client_of(&cluster.nodes[0], "").await, client_of(&cluster.nodes[1], "").await);

    let obstacle = b.mutex("c").lock().await.unwrap();
    assert!(a.mutexes(names).try_lock().await.unwrap().is_none());
    obstacle.release().await.unwrap();
    let contend = async |client: &Client, names: [&str; 3], rival: &Client| {
        for round in 0..9 {
            let guard = client.mutexes(names).lock().await.unwrap();
            assert!(rival.mutex(names[round % 3]).try_lock().await.unwrap().is_none());
            guard.release().await.unwrap();
        }
    };
    soon("both finish", join(contend(&a, names, &b), contend(&b, ["c", "b", "a"], &a))).await;

    let guard = a.mutexes(names).lock().await.unwrap();
    b.revoke("c").now().await.unwrap();
    assert_eq!(soon("one name's loss is the guard's", guard.lost()).await, Loss::Gone);
    drop(guard);
    eventually("all are free", || cluster.nodes.iter().all(|node| leftovers(node, "").is_empty()));
}

fn has_shard_channels(node: &Server) -> bool {
    node.try_query::<()>(&["PUBSUB", "SHARDCHANNELS"]).is_ok()
}

/// How many of the job's channels have a listener, of the kind that scripts publish on.
fn job_channels(node: &Server) -> usize {
    let kind = if has_shard_channels(node) { "SHARDCHANNELS" } else { "CHANNELS" };
    node.query::<Vec<String>>(&["PUBSUB", kind, "*job*"]).len()
}

#[tokio::test]
async fn a_waiter_listens_in_the_locks_own_shard_and_only_while_it_waits() {
    let cluster = bare_cluster();
    let owner = cluster.owner(JOB);

    let holder = client_of(owner, "").await.mutex(JOB).lock().await.unwrap();
    let client = client_of(&cluster.nodes[1], "").await;
    let waiter = start(client.mutex(JOB).lock());
    eventually_async("it listens", async || {
        longest_queue(owner, "") == 1 && job_channels(owner) == 2
    })
    .await;
    holder.release().await.unwrap();
    waiter.outcome().await.unwrap().release().await.unwrap();
    eventually("it stops listening", || job_channels(owner) == 0);
    assert_eq!(owner.info("cmdstat_publish").is_none(), has_shard_channels(owner));
}

#[tokio::test]
async fn a_lazy_client_that_begins_by_listening_ends_up_on_the_channels_that_scripts_use() {
    let cluster = bare_cluster();
    let owner = cluster.owner(JOB);

    let client = Client::connect_lazy(Cluster::url(&cluster)).unwrap();
    let mut changes = client.election(JOB).changes();
    changes.changed().await.unwrap();
    eventually("it listens", || job_channels(owner) == 2);
}

/// A node that has just started refuses everything for 2 s, also to holders that would check.
#[tokio::test]
async fn the_grace_begins_only_when_a_restarted_node_serves() {
    let mut cluster = bare_cluster();
    let client = connect(&Cluster::url(&cluster)).await;
    let restarted = Instant::now();
    cluster.nodes[0].restart_empty();
    drop(client.mutex(JOB).lock().await.unwrap());
    assert!(restarted.elapsed() >= secs(4), "{:?}", restarted.elapsed());
}

/// Nothing shows how long a node took to load its data, and each slot has a record of its own.
#[tokio::test]
async fn a_node_that_loaded_data_costs_one_grace_and_not_one_for_each_slot() {
    let cluster = Cluster::start_with(0, Server::builder().args(["--appendonly", "yes"]));
    cluster.set_node_timeout(secs(15));
    let client = connect(&Cluster::url(&cluster)).await;
    let one_by_one = async {
        for index in 0..20 {
            drop(client.mutex(format!("n{index}")).lock().await.unwrap());
        }
    };
    soon("twenty slots have served", one_by_one).await;
}

#[tokio::test]
async fn holders_hear_of_a_restart_though_a_proxy_keeps_their_connection_open() {
    let mut cluster = bare_cluster();
    let gateway = Gateway::start(cluster.nodes[0].addr());
    let port = gateway.url.rsplit(':').next().unwrap();
    cluster.nodes[0].configure("cluster-announce-port", port);
    let holder = connect(&gateway.url).await.mutex(JOB).lock().lease(LONG).await.unwrap();
    cluster.nodes[0].restart_empty();
    let _successor = connect(&gateway.url).await.mutex(JOB).lock().await.unwrap();
    assert_lost(holder.check(), Loss::Gone);
}

#[tokio::test]
async fn a_database_number_is_named_as_the_cause() {
    let cluster = bare_cluster();
    let result = Client::connect(format!("{}/3", Cluster::url(&cluster))).await;
    assert_fails_saying(result, ErrorKind::Invalid, &["database"]);
}

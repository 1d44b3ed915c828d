//! The cache where data moves between servers.

use leasehold::{ErrorKind, LoadError, Lookup};
use leasehold_testkit::eventually_async;

use crate::support::source::{Answer, KEY, Source, catalog};
use crate::support::{Quorum, Rig, assert_fails, start};

#[tokio::test]
async fn an_invalidation_waits_for_the_replica() {
    let (rig, source) = (Rig::start(), Source::new(Answer::Value("v1")));
    let replica = rig.server.start_replica();
    let cache = catalog(&rig.client().await);
    let is_copied = || replica.query::<bool>(&["EXISTS", super::VALUE]);
    source.call(&cache).await.unwrap();
    eventually_async("the replica has the value", async || is_copied()).await;

    replica.pause();
    let invalidation = start(cache.invalidate(KEY));
    let is_gone = async || cache.get(KEY).await.unwrap() == Lookup::Miss;
    eventually_async("the primary has dropped the value", is_gone).await;
    tokio::time::sleep(crate::support::ms(100)).await;
    assert!(invalidation.is_pending().await);
    replica.resume();
    invalidation.outcome().await.unwrap();
    assert!(!is_copied());
}

#[cfg(feature = "sentinel")]
#[tokio::test]
async fn a_client_that_only_reads_follows_a_failover() {
    use crate::support::{Deadline, connect};

    let _deadline = Deadline::start();
    let mut group = leasehold_testkit::SentinelGroup::start(2);
    let url = format!("{}?restart_grace=0", group.url());
    let (reader, writer) = (catalog(&connect(&url).await), catalog(&connect(&url).await));
    let source = Source::new(Answer::Value("v1"));
    source.call(&writer).await.unwrap();
    assert_eq!(reader.get(KEY).await.unwrap(), Lookup::Hit("v1".into()));
    writer.invalidate(KEY).await.unwrap();

    group.kill_primary();
    assert_eq!(reader.get(KEY).await.unwrap(), Lookup::Miss);
    source.set(Answer::Value("v2"));
    source.call(&writer).await.unwrap();
    assert_eq!(reader.get(KEY).await.unwrap(), Lookup::Hit("v2".into()));
}

#[cfg(feature = "cluster")]
#[tokio::test]
async fn entries_spread_over_a_cluster_and_are_read_while_their_slot_moves() {
    use futures_util::future::join_all;
    use leasehold_testkit::Cluster;

    use super::VALUE;
    use crate::support::source::Down;
    use crate::support::{Deadline, connect};

    let (_deadline, cluster) = (Deadline::start(), Cluster::start(0));
    let cache = catalog(&connect(&format!("{}?restart_grace=0", cluster.url())).await);
    let keys: Vec<_> = (0..100).map(|n| n.to_string()).chain([KEY.into()]).collect();
    let load = |key: &String| {
        let value = Some(key.clone());
        cache.get_or_load(key.clone(), async || Ok::<_, Down>(value))
    };
    join_all(keys.iter().map(load)).await;
    let assert_hits = async || {
        for (key, hit) in keys.iter().zip(join_all(keys.iter().map(|key| cache.get(key))).await) {
            assert_eq!(hit.unwrap(), Lookup::Hit(key.clone()));
        }
    };
    assert_hits().await;
    for node in cluster.primaries() {
        assert!(node.keys().iter().any(|key| key.starts_with("leasehold__cache")));
    }

    let from = cluster.owner(VALUE);
    let to = cluster.primaries().find(|node| node.port() != from.port()).unwrap();
    let slot = from.query::<u16>(&["CLUSTER", "KEYSLOT", VALUE]).to_string();
    to.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &Cluster::id(from)]);
    from.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &Cluster::id(to)]);
    assert_hits().await;
    for key in from.query::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "100"]) {
        from.run(&["MIGRATE", "127.0.0.1", &to.port().to_string(), &key, "0", "20000"]);
    }
    assert_hits().await;
    for node in [to, from] {
        node.run(&["CLUSTER", "SETSLOT", &slot, "NODE", &Cluster::id(to)]);
    }
    assert_hits().await;
    cache.invalidate(KEY).await.unwrap();
    assert_eq!(cache.get(KEY).await.unwrap(), Lookup::Miss);
}

#[tokio::test]
async fn a_quorum_says_that_it_has_no_cache() {
    let (quorum, source) = (Quorum::start(), Source::new(Answer::Value("v1")));
    let cache = catalog(&quorum.client().await);
    let Err(LoadError::Cache(error)) = source.call(&cache).await else { panic!("no refusal") };
    assert_eq!((error.kind(), source.loads()), (ErrorKind::Unsupported, 0));
    assert_fails(cache.invalidate(KEY).await, ErrorKind::Unsupported);
}

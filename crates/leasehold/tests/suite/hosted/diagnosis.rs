//! What `diagnose` finds.

use leasehold::Severity::{Fine, Problem, Unverified, Warning};
use leasehold::{Client, ErrorKind, Finding, Severity};
use leasehold_testkit::Server;

use crate::support::{Quorum, Rig, assert_fails, minimal_user, with_query};

async fn diagnose(url: &str) -> Vec<Finding> {
    Client::connect_lazy(url).unwrap().diagnose().await.unwrap()
}

/// Checks all that is not fine, apart from the round trip, which depends on the machine's load.
#[track_caller]
fn assert_finds(findings: &[Finding], expected: &[(&str, Severity, &str)]) {
    let found =
        findings.iter().filter(|found| found.severity() != Fine && found.topic() != "round trip");
    let found: Vec<_> = found.collect();
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (finding, &(topic, severity, word)) in found.iter().zip(expected) {
        assert_eq!((finding.topic(), finding.severity()), (topic, severity));
        assert!(finding.message().contains(word) && finding.fix().is_some(), "{finding:?}");
    }
}

#[tokio::test]
async fn a_plain_server_is_fine_and_is_left_as_it_was() {
    let rig = Rig::start();
    let findings = diagnose(&rig.server.url()).await;
    assert_eq!(findings.len(), 8);
    assert_finds(&findings, &[]);
    assert_eq!(rig.server.keys(), [""; 0]);
}

#[tokio::test]
async fn each_eviction_policy_gets_its_verdict() {
    for (policy, severity) in [("volatile-lru", Warning), ("allkeys-lfu", Problem)] {
        let server = Server::with_args(["--maxmemory", "64mb", "--maxmemory-policy", policy]);
        assert_finds(&diagnose(&server.url()).await, &[("eviction", severity, policy)]);
    }
}

#[tokio::test]
async fn what_is_hidden_is_unverified_and_what_is_denied_is_named() {
    let rig = Rig::start();
    let login = minimal_user(&rig.server, "", &["+mget", "+set", "-info", "-publish", "-zadd"]);
    let expected = [
        ("version", Unverified, "does not tell"),
        ("topology", Unverified, "does not tell"),
        ("replicas", Unverified, "does not tell"),
        ("eviction", Unverified, "does not tell"),
        ("permissions", Problem, "lacks ZADD."),
        ("messages", Warning, "PUBLISH"),
    ];
    assert_finds(&diagnose(&with_query(&rig.server.url(), login)).await, &expected);
}

#[tokio::test]
async fn replicas_that_are_not_waited_for_are_reported() {
    let rig = Rig::start();
    let (url, replica) = (rig.server.url(), rig.server.start_replica());
    assert_finds(&diagnose(&url).await, &[]);
    let findings = diagnose(&with_query(&url, "replicas=0")).await;
    assert_finds(&findings, &[("replicas", Warning, "replicas=0")]);
    let login = minimal_user(&rig.server, "", &["+mget", "+set"]);
    assert_finds(&diagnose(&with_query(&url, login)).await, &[("permissions", Problem, "WAIT")]);
    assert_finds(&diagnose(&replica.url()).await, &[("topology", Problem, "replica")]);
}

#[cfg(feature = "cluster")]
#[tokio::test]
async fn every_primary_of_a_cluster_is_examined() {
    let cluster = leasehold_testkit::Cluster::start(0);
    let odd = cluster.primaries().last().unwrap();
    odd.run(&["CONFIG", "SET", "maxmemory", "64mb"]);
    odd.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    let findings = diagnose(&cluster.url()).await;
    assert_finds(&findings, &[("eviction", Problem, "allkeys-lru")]);
    let problem = findings.iter().find(|finding| finding.severity() == Problem).unwrap();
    assert_eq!(problem.server(), Some(&*odd.addr().to_string()));
}

#[cfg(feature = "sentinel")]
#[tokio::test]
async fn the_primary_behind_sentinels_is_examined() {
    let group = leasehold_testkit::SentinelGroup::start(1);
    let findings = diagnose(&group.url()).await;
    assert_finds(&findings, &[]);
    assert!(findings.iter().any(|finding| finding.message().contains("acknowledgement of 1")));
}

#[tokio::test]
async fn a_quorum_says_whether_enough_members_are_left() {
    let mut quorum = Quorum::start();
    let (url, down) = (quorum.url_through(&[]), ("connection", Warning, "cannot be used"));
    quorum.members[0].server.kill();
    assert_finds(&diagnose(&url).await, &[down]);
    quorum.members[1].server.kill();
    assert_finds(&diagnose(&url).await, &[("topology", Problem, "1 can be used"), down, down]);
}

#[tokio::test]
async fn a_server_that_cannot_be_examined_is_an_error() {
    let rig = Rig::on(Server::builder().password("hunter2").start());
    let client = Client::connect_lazy(rig.server.url()).unwrap();
    assert_fails(client.diagnose().await, ErrorKind::Denied);
    rig.server.pause();
    assert_fails(client.diagnose().await, ErrorKind::Unreachable);
    client.close().await;
    assert_fails(client.diagnose().await, ErrorKind::Closed);
}

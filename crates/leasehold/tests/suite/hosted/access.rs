//! Users, passwords that change, and addresses.

use std::sync::{Arc, Mutex};

use leasehold::{Client, ErrorKind};
use leasehold_testkit::Server;

use crate::support::{
    BRIEF, LONG, Rig, assert_fails_saying, assert_hands_over, connect, minimal_user, rules_for,
    with_query,
};

/// What the server has denied, apart from Redisson's channel, which lies outside any prefix.
fn denials(server: &Server) -> Vec<String> {
    let log: Vec<std::collections::HashMap<String, redis::Value>> = server.query(&["ACL", "LOG"]);
    let objects = log.iter().map(|entry| redis::from_redis_value_ref::<String>(&entry["object"]));
    objects.map(Result::unwrap).filter(|object| !object.starts_with("redisson_")).collect()
}

fn user_for(server: &Server, purposes: &[&str]) -> String {
    let rules: Vec<_> = purposes.iter().flat_map(|purpose| rules_for(purpose)).collect();
    let rules: Vec<_> = rules.iter().map(String::as_str).collect();
    format!("restart_grace=0&prefix=app:&{}", minimal_user(server, "app:", &rules))
}

#[tokio::test]
async fn the_manuals_acl_is_denied_nothing_with_a_cache_a_replica_and_a_database() {
    let rig = Rig::start();
    let _replica = rig.server.start_replica();
    let settings = user_for(&rig.server, &["A cache", "Replicas", "A database other than 0"]);
    let url = format!("{}/3?{settings}", rig.server.url());
    let client = connect(&url).await;
    assert_hands_over(&client, &connect(&url).await).await;
    #[cfg(feature = "cache")]
    {
        let cache = client.cache::<u8>("numbers", LONG);
        cache.get_or_load("one", || async { Ok::<_, String>(Some(1)) }).await.unwrap();
        cache.invalidate("one").await.unwrap();
    }
    for finding in client.diagnose().await.unwrap() {
        assert!(
            finding.fix().is_none() || finding.message().contains("restart_grace"),
            "{finding:?}"
        );
    }
    assert_eq!(denials(&rig.server), [""; 0]);
}

#[cfg(feature = "cluster")]
#[tokio::test]
async fn the_manuals_acl_is_denied_nothing_on_a_cluster() {
    let cluster = leasehold_testkit::Cluster::start(0);
    let is_old =
        cluster.primaries().any(|node| node.info("redis_version").unwrap().starts_with("6."));
    let purposes = &["Cluster", "Cluster, from Redis 7.0"][..if is_old { 1 } else { 2 }];
    let settings = cluster.primaries().map(|node| user_for(node, purposes)).collect::<Vec<_>>();
    let url = with_query(&cluster.url(), &settings[0]);
    assert_hands_over(&connect(&url).await, &connect(&url).await).await;
    assert_eq!(cluster.primaries().flat_map(denials).collect::<Vec<_>>(), [""; 0]);
}

#[tokio::test]
async fn a_user_with_no_channels_still_releases_and_hands_over() {
    let rig = Rig::start();
    let login = minimal_user(&rig.server, "app:", &["resetchannels"]);
    let url = with_query(&rig.url(), &format!("prefix=app:&{login}"));
    assert_hands_over(&connect(&url).await, &connect(&url).await).await;
    rig.until_clean().await;
}

#[tokio::test]
async fn a_key_outside_the_users_prefix_is_denied() {
    let rig = Rig::start();
    let url = with_query(&rig.url(), minimal_user(&rig.server, "app:", &[]));
    assert_fails_saying(Client::connect(url).await, ErrorKind::Denied, &["key"]);
}

#[tokio::test]
async fn a_hold_outlasts_the_rotation_of_its_credentials() {
    let rig = Rig::start();
    let current = Arc::new(Mutex::new(Err("the vault is sealed")));
    let source = current.clone();
    let client = Client::builder(with_query(&rig.url(), "username=nobody&password=wrong"))
        .credentials(move || {
            source.lock().unwrap().map(|user: &str| (user.into(), format!("{user}!")))
        })
        .connect_lazy()
        .unwrap();
    let rotate = |user: &'static str| {
        rig.server.run(&["ACL", "SETUSER", user, "on", &format!(">{user}!"), "~*", "&*", "+@all"]);
        if let Ok(old) = std::mem::replace(&mut *current.lock().unwrap(), Ok(user)) {
            rig.server.run(&["ACL", "DELUSER", old]);
        }
    };
    let outcome = client.mutex("held").lock().timeout(3 * BRIEF).await;
    assert_fails_saying(outcome, ErrorKind::Unreachable, &["the vault is sealed"]);

    rotate("monday");
    let guard = client.mutex("held").lock().lease(LONG).await.unwrap();
    rotate("tuesday");
    guard.confirm().await.unwrap();
    assert_hands_over(&rig.client().await, &client).await;
    let listens = async || rig.channels().iter().any(|channel| channel.ends_with(client.id()));
    leasehold_testkit::eventually_async("the client listens again", listens).await;
}

#[tokio::test]
async fn an_ipv6_address_reaches_the_same_lock() {
    let rig = Rig::on(Server::with_args(["--bind", "127.0.0.1", "::1"]));
    let client = connect(&format!("redis://[::1]:{}?restart_grace=0", rig.server.port())).await;
    assert_hands_over(&client, &rig.client().await).await;
}

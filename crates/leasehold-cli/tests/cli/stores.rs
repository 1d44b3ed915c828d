//! The whole command on each kind of store.

use leasehold_testkit::{Cluster, SentinelGroup, Server, eventually, quorum_url};

use crate::support::{STUBBORN, SUCCESSOR, Site};

/// A stuck job is found and revoked, the next one runs, and a handle goes from step to step.
fn operate(site: &Site, store: &str) {
    let name = site.own_name();
    let look = |verb: &str| site.json(&format!("{store} {verb} {name} --json"));
    assert!(site.call(&format!("{store} doctor")).succeeds().contains("topology"));

    // A quorum has no queue and no list, and its holders hear of a revocation when they renew.
    let is_quorum = store.contains("+quorum");
    let nested = format!("leasehold {store} run {name} -n -- printenv LEASEHOLD_TOKEN");
    let stuck = site.hold(
        &format!("{name} {store} --lease 15s --kill-after 1s --label stuck"),
        &format!("{nested}; {STUBBORN}"),
    );
    let token: u64 = stuck.stdout().trim().parse().unwrap();
    assert_eq!(look("status")["holders"][0]["token"], token);
    if is_quorum {
        site.call(&format!("{store} list")).fails(78, "list those of each member");
    } else {
        assert_eq!(look("list")[0]["holders"][0]["label"], "stuck");
    }
    site.call(&format!("{store} run {name} -n -- true")).finds_it_busy();

    let next = site.start(&format!("{name} {store}"), &format!("{SUCCESSOR} && {nested}"));
    eventually("the next job waits", || is_quorum || look("status")["waiter_count"] == 1);
    site.call(&format!("{store} revoke {name} --if-token {token}")).succeeds();
    assert!(!site.job_is_alive());
    stuck.finish().fails(79, "revoked");
    assert!(next.finish().succeeds().trim().parse::<u64>().unwrap() > token);

    let handle = site.call(&format!("{store} acquire {name} --lease 1m")).succeeds();
    site.call(&format!("{store} renew {handle} --lease 2m")).succeeds();
    assert!(look("status")["holders"][0]["left_ms"].as_u64().unwrap() > 60_000);
    site.call(&format!("{store} release {handle}")).succeeds();
    assert_eq!(look("status")["holder_count"], 0);
}

fn flag(url: &str) -> String {
    format!("--url {url}?restart_grace=0")
}

#[test]
fn a_unix_socket() {
    let site = Site::on(Server::with_args(["--unixsocket", "socket"]));
    operate(&site, &flag(&format!("unix://{}/socket", site.server.dir().display())));
}

#[test]
fn sentinel() {
    let group = SentinelGroup::start(1);
    operate(&Site::new(), &flag(&group.url()));
}

#[test]
fn a_cluster() {
    let cluster = Cluster::start(0);
    operate(&Site::new(), &flag(&cluster.url()));
}

#[test]
fn a_quorum() {
    let members = [Server::start(), Server::start(), Server::start()];
    operate(&Site::new(), &flag(&quorum_url(members.iter().map(Server::addr))));
}

#[test]
fn a_directory() {
    let site = Site::new();
    operate(&site, &format!("--url file://{}", site.path("locks").display()));
}

#[test]
fn local() {
    operate(&Site::new(), "--local");
}

//! `doctor`.

use leasehold_testkit::Server;
use serde_json::Value;

use crate::support::Site;

#[test]
fn doctor_covers_what_matters_to_a_lock() {
    let report = Site::new().call("doctor").succeeds();
    for topic in
        ["round trip", "version", "topology", "replicas", "eviction", "persistence", "permissions"]
    {
        assert!(report.contains(topic), "no {topic} in {report}");
    }
}

#[test]
fn a_server_that_can_evict_locks_is_refused_and_doctor_says_how_to_fix_it() {
    let site =
        Site::on(Server::with_args(["--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"]));
    site.call("run x -- true").fails(78, "allkeys-lru");
    assert!(site.call("doctor").exits(78).contains("Fix: "));
    let findings: Vec<Value> = serde_json::from_str(&site.call("doctor --json").exits(78)).unwrap();
    let eviction = findings.iter().find(|finding| finding["topic"] == "eviction").unwrap();
    assert_eq!(eviction["severity"], "problem");
    assert!(eviction["fix"].as_str().unwrap().contains("noeviction"));
}

#[test]
fn doctor_names_a_missing_permission() {
    let site = Site::new();
    site.server.run(&["ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all", "-hset"]);
    let url = format!("--url {}&username=app&password=secret", site.url());
    site.call(&format!("{url} run x -- true")).fails(77, "denied");
    assert!(site.call(&format!("{url} doctor")).exits(78).to_lowercase().contains("hset"));
}

#[test]
fn doctor_tells_a_wrong_password_from_a_server_that_is_down() {
    let mut site = Site::on(Server::builder().password("secret").start());
    site.call("doctor").fails(77, "password");
    site.server.kill();
    site.call("doctor").fails(69, &site.server.addr().to_string());
}

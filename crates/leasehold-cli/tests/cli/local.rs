//! `--local`. Its directory is the user's real one, so each test takes a name of its own.

use crate::support::{HOLD, STUBBORN, SUCCESSOR, Site};

fn own_name(site: &Site) -> String {
    format!("test:{}:{}", std::process::id(), site.server.port())
}

#[test]
fn local_locks_are_the_same_under_cron_and_in_a_shell() {
    let site = Site::new();
    let name = own_name(&site);
    let holder = site.hold(&format!("{name} --local"), &format!("echo $LEASEHOLD_TOKEN; {HOLD}"));
    assert!(!site.is_held(&name), "--local must win over LEASEHOLD_URL");

    let shell = "HOME=$PWD TMPDIR=$PWD XDG_RUNTIME_DIR=$PWD USER=other leasehold --local";
    site.shell(&format!("{shell} run {name} -n -- true")).finds_it_busy();
    assert_eq!(site.json(&format!("--local list {name} --json"))[0]["holder_count"], 1);
    let next = site.start(&format!("{name} --local"), "echo $LEASEHOLD_TOKEN");
    site.touch("finish");
    let tokens = [holder, next].map(|job| job.finish().succeeds().trim().parse::<u64>().unwrap());
    assert!(tokens[0] < tokens[1]);
}

#[test]
fn a_local_job_can_be_revoked() {
    let site = Site::new();
    let name = own_name(&site);
    let holder = site.hold(&format!("{name} --local --kill-after 1s"), STUBBORN);
    let next = site.start(&format!("{name} --local"), SUCCESSOR);
    let token = &site.json(&format!("--local status {name} --json"))["holders"][0]["token"];
    site.call(&format!("--local revoke {name} --if-token {token}")).succeeds();
    next.finish().succeeds();
    holder.finish().fails(79, "revoked");
}

#[test]
fn doctor_accepts_the_local_store() {
    assert!(Site::new().call("--local doctor").succeeds().starts_with("fine"));
}

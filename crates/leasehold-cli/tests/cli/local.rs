//! `--local`.

use crate::support::{HOLD, Site};

#[test]
fn local_locks_are_the_same_under_cron_and_in_a_shell() {
    let site = Site::new();
    let name = site.own_name();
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

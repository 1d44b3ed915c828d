//! A `run` inside the job of another.

use leasehold_testkit::{Server, eventually};
use rustix::process::Signal;

use crate::support::{HOLD, Site};

#[test]
fn a_nested_run_borrows_the_hold_and_never_releases_it() {
    let site = Site::new();
    site.write(
        "inner",
        r#"echo $LEASEHOLD_NAME $LEASEHOLD_TOKEN $(cut -d' ' -f5 /proc/$$/stat); exit 3"#,
    );
    let other_spelling = site.url().replace("redis://", "REDIS://");
    let job = format!(
        "sh inner
        leasehold run x -- sh inner
        timeout 60 leasehold --url {other_spelling} run x -s -- sh inner; echo $? >status
        {HOLD}"
    );
    let outer = site.hold("x", &job);
    site.call("run x -n -- true").finds_it_busy();
    site.touch("finish");
    let output = outer.finish().succeeds();
    assert_eq!(output, output.split_inclusive('\n').next().unwrap().repeat(3));
    assert_eq!(site.read("status"), "3\n");
}

#[test]
fn a_hold_is_borrowed_through_a_run_on_another_name_and_still_guarded() {
    let site = Site::new();
    site.write("inner", "exec 9>alive; flock 9; touch started; exec sleep 60");
    let outer = site.hold("x", "leasehold run y -- leasehold run x -n -- sh inner");
    assert!(site.is_held("y"));
    outer.signal(Signal::KILL);
    eventually("the innermost job is dead", || !site.job_is_alive());
}

#[test]
fn the_same_name_on_another_store_is_another_lock() {
    let (site, other) = (Site::new(), Server::start());
    let url = format!("{}?restart_grace=0", other.url());
    let _outer = site
        .hold("x", &format!("leasehold --url {url} run x -- sh -c 'touch started; exec sleep 60'"));
    assert!(other.query::<bool>(&["EXISTS", "x"]));
}

#[test]
fn a_daemon_that_inherited_the_environment_borrows_nothing() {
    let site = Site::new();
    site.start("x", "setsid -w leasehold run x -n -- true").finish().finds_it_busy();
    site.start("x", "setsid -w leasehold run y -- leasehold run x -n -- true")
        .finish()
        .finds_it_busy();
}

#[test]
fn a_shared_hold_is_lent_only_on_the_same_terms() {
    let site = Site::new();
    site.start("x -s", "leasehold run x -s -- true").finish().succeeds();
    site.start("x --limit 1", "leasehold run x --limit 1 -- true").finish().succeeds();
    site.start("x -s", "leasehold run x -- true").finish().fails(64, "wait for ever");
    site.start("x --limit 2", "leasehold run x -s -- true").finish().fails(64, "wait for ever");
}

#[test]
fn a_nested_run_waits_in_an_outage_as_long_as_any_other() {
    let site = Site::new();
    let (proxy, url) = site.proxy();
    proxy.refuse();
    let inner = |flags| site.start("x", &format!("leasehold {url} run x {flags} -- true"));
    inner("-w 0.5").finish().fails(69, "500ms");
    inner("--lease 6s").finish().fails(69, "6s");
}

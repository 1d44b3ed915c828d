//! `acquire`, `renew` and `release`.

use leasehold_testkit::eventually;

use crate::support::Site;

#[test]
fn separate_processes_acquire_renew_and_release() {
    let site = Site::new();
    let handle = site.call("acquire x --lease 1m").succeeds();
    site.call("acquire x --lease 1m -n").finds_it_busy();
    site.call(&format!("renew {handle} --lease 1h")).succeeds();
    assert!(site.server.query::<i64>(&["PTTL", "x"]) > 3_000_000);
    // As it comes out of a file, with its line ending.
    site.spawn(site.command("release").arg(&handle)).finish().succeeds();
    assert!(!site.is_held("x"));
}

#[test]
fn a_handle_whose_lease_has_ended_exits_79_and_spares_the_next_holder() {
    let site = Site::new();
    let late = site.call("acquire x --lease 1s").succeeds();
    eventually("the lease has ended", || !site.is_held("x"));
    let next = site.json("acquire x --lease 1m --json");
    site.call(&format!("renew {late} --lease 1h")).fails(79, "lost");
    site.call(&format!("release {late}")).fails(79, "lost");
    assert_eq!(
        site.json("status x --json")["holders"][0]["token"],
        next["token"].as_u64().unwrap()
    );
    site.call(&format!("release {}", next["handle"].as_str().unwrap())).succeeds();
}

#[test]
fn a_handle_that_cannot_be_printed_is_released() {
    let site = Site::new();
    site.shell("leasehold acquire x --lease 1h >/dev/full").fails(70, "released");
    assert!(!site.is_held("x"));
}

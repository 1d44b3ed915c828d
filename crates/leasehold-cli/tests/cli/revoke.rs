//! `revoke`.

use leasehold_testkit::{Server, eventually};

use crate::support::{HOLD, STUBBORN, SUCCESSOR, Site};

#[test]
fn revoke_names_the_holder_and_returns_once_its_job_is_dead() {
    let site = Site::new();
    let holder = site.hold("x --lease 1h --kill-after 1s --label stuck", STUBBORN);
    let next = site.queue("", SUCCESSOR);
    let said = site.call("revoke x").succeeds();
    assert!(!site.job_is_alive());
    next.finish().succeeds();
    assert!(said.contains(&format!(":{} \"stuck\"", holder.process.id())), "{said}");
    assert!(site.has("leader-term") && site.has("worker-term"));
    holder.finish().fails(79, "revoked");
}

#[test]
fn revoke_waits_out_the_lease_of_a_holder_that_cannot_hear() {
    let site = Site::new();
    let holder = site.hold("x --lease 3s", STUBBORN);
    holder.process.pause();
    site.call("revoke x").succeeds();
    assert!(!site.job_is_alive() && !site.is_held("x"));
}

#[test]
fn revoke_now_frees_the_lock_and_the_job_is_killed_without_grace() {
    let site = Site::new();
    let holder = site.hold("x --lease 1h", STUBBORN);
    site.call("revoke x --now").succeeds();
    assert!(!site.is_held("x"));
    holder.finish().fails(79, "lost");
    assert!(!site.job_is_alive() && !site.has("leader-term"));
}

#[test]
fn a_revoked_job_loses_its_grace_with_its_hold() {
    let ways: [fn(&mut Site); 3] = [
        |site| site.server.restart_empty(),
        |site| site.server.pause(),
        |site| drop(site.call("revoke x --now").succeeds()),
    ];
    for end_the_hold in ways {
        let mut site = Site::new();
        let holder = site.hold("x --lease 1h --kill-after 30m", STUBBORN);
        let _revoke = site.spawn(&mut site.command("revoke x"));
        site.await_file("worker-term");
        end_the_hold(&mut site);
        eventually("the job is dead", || !site.job_is_alive());
        holder.finish().fails(79, "revoked");
    }
}

#[test]
fn revoke_goes_on_waiting_when_the_revoked_hold_is_evicted() {
    let site =
        Site::on(Server::with_args(["--maxmemory", "1gb", "--maxmemory-policy", "volatile-lru"]));
    let holder = site.hold("x --lease 6s", STUBBORN);
    holder.process.pause();
    let revoke = site.spawn(&mut site.command("revoke x"));
    revoke.await_output("waiting");
    site.server.run(&["DEL", "x"]);
    revoke.finish().succeeds();
    assert!(!site.job_is_alive());
}

#[test]
fn if_token_spares_any_other_holder() {
    let site = Site::new();
    let holder = site.hold("x", &format!("echo $LEASEHOLD_TOKEN >token; {HOLD}"));
    site.call("revoke x --if-token 1").fails(75, "no holder");
    assert_eq!(site.json("status x --json")["holders"][0]["state"], "held");
    site.call(&format!("revoke x --if-token {}", site.read("token"))).succeeds();
    holder.finish().fails(79, "revoked");
}

#[test]
fn revoke_frees_a_finished_hold_and_accepts_a_free_name() {
    let site = Site::new();
    site.call("run x --hold-at-least 1h -- true").succeeds();
    site.call("revoke x").succeeds();
    assert!(site.call("revoke x").succeeds().contains("no holder"));
}

#[test]
fn revoke_leaves_other_data_alone_and_needs_now_for_redisson() {
    let site = Site::new();
    site.server.run(&["SET", "session", "data", "EX", "600"]);
    site.call("revoke session --now").fails(78, "session");
    assert!(site.is_held("session"));

    site.server.run(&["HSET", "x", "0c9b7d52-6a1e-4c3f-9b1a-2f6d8e4a7c10:1", "1"]);
    site.server.run(&["EXPIRE", "x", "600"]);
    site.call("revoke x").fails(78, "--now");
    assert!(site.call("revoke x --now").succeeds().contains("redisson"));
    assert!(!site.is_held("x"));
}

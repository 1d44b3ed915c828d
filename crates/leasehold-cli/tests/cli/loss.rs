//! The job is dead before anyone else can get its lock.

use std::fs;

use leasehold_testkit::{Scope, eventually};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::{HOLD, Running, STUBBORN, SUCCESSOR, Site};

fn guardian_of(holder: &Running) -> Option<Pid> {
    let parent = format!("\nPPid:\t{}\n", holder.process.id());
    fs::read_dir("/proc").unwrap().find_map(|entry| {
        let path = entry.ok()?.path();
        let read = |file| fs::read_to_string(path.join(file)).ok();
        let is_it = read("status")?.contains(&parent) && read("cmdline")? == "lock-guardian\0";
        Pid::from_raw(path.file_name()?.to_str()?.parse().ok().filter(|_| is_it)?)
    })
}

#[test]
fn when_renewals_fail_the_whole_group_gets_term_then_kill_inside_the_lease() {
    let site = Site::new();
    let (proxy, url) = site.proxy();
    let holder = site.hold(&format!("x --lease 4s {url}"), STUBBORN);
    let next = site.queue("", SUCCESSOR);
    proxy.black_hole(Scope::All);
    next.finish().succeeds();
    assert!(site.has("leader-term") && site.has("worker-term"));
    holder.finish().fails(79, "lost");
}

#[test]
fn a_loss_exits_79_even_if_the_job_then_exits_0() {
    let site = Site::new();
    let job = format!("exec 2>&-; trap 'touch term; exit 0' TERM; {HOLD}");
    let holder = site.hold("x --lease 3s", &job);
    site.server.pause();
    holder.finish().fails(79, "lost");
    assert!(site.has("term"));
}

#[test]
fn an_outage_that_ends_in_time_does_not_disturb_the_job() {
    let site = Site::new();
    let (proxy, url) = site.proxy();
    let holder = site.hold(&format!("x {url}"), HOLD);
    let before = proxy.connections();
    proxy.cut();
    eventually("the holder has reconnected", || proxy.connections() > before);
    site.touch("finish");
    holder.finish().succeeds();
    assert!(!site.is_held("x"));
}

#[test]
fn when_the_lock_is_already_gone_the_group_is_killed_at_once() {
    let site = Site::new();
    let holder = site.hold("x --lease 6s", STUBBORN);
    site.server.run(&["DEL", "x"]);
    holder.finish().fails(79, "lost");
    assert!(!site.job_is_alive() && !site.has("leader-term"));
}

#[test]
fn a_loss_that_only_the_release_finds_still_exits_79() {
    let site = Site::new();
    let holder = site.hold("x --lease 1h", HOLD);
    site.server.run(&["DEL", "x"]);
    site.touch("finish");
    holder.finish().fails(79, "lost");
}

#[test]
fn the_job_dies_on_time_while_leasehold_is_stopped() {
    let site = Site::new();
    let holder = site.hold("x --lease 4s", STUBBORN);
    let next = site.queue("", SUCCESSOR);
    holder.process.pause();
    next.finish().succeeds();
    assert!(site.has("leader-term") && site.has("worker-term"));
    holder.process.resume();
    holder.finish().fails(79, "lost");
}

#[test]
fn the_job_dies_when_leaseholds_whole_group_is_killed() {
    let site = Site::new();
    let holder = site.hold("x --lease 1h", STUBBORN);
    kill_process_group(Pid::from_raw(holder.process.id() as i32).unwrap(), Signal::KILL).unwrap();
    eventually("the job is dead", || !site.job_is_alive());
    assert!(site.is_held("x"));
}

#[test]
fn a_guardian_that_is_killed_is_replaced() {
    let site = Site::new();
    let holder = site.hold("x --lease 1h", STUBBORN);
    let first = guardian_of(&holder).unwrap();
    kill_process(first, Signal::KILL).unwrap();
    eventually("there is a new guardian", || {
        guardian_of(&holder).is_some_and(|next| next != first)
    });
    // Once this has been passed on, the new guardian has its orders.
    holder.signal(Signal::TERM);
    site.await_file("leader-term");
    holder.signal(Signal::KILL);
    eventually("the job is dead", || !site.job_is_alive());
}

#[test]
fn a_stopped_job_is_killed_too() {
    let site = Site::new();
    let holder = site.hold(
        "x --lease 3s",
        "mark_alive; trap '' TERM; touch started; kill -STOP $$; await never",
    );
    site.server.pause();
    holder.finish().fails(79, "lost");
    assert!(!site.job_is_alive());
}

//! Signals sent to `leasehold` itself.

use leasehold_testkit::{Scope, eventually};
use rustix::process::Signal;

use crate::support::{HOLD, Site};

const SIGNALS: [Signal; 5] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1];

#[test]
fn a_signal_while_waiting_leaves_the_queue_and_exits() {
    let site = Site::new();
    let _holder = site.hold("x", HOLD);
    for signal in SIGNALS {
        let waiter = site.queue("", "touch ran");
        waiter.signal(signal);
        waiter.finish().exits(128 + signal.as_raw());
        assert_eq!(site.waiters(), 0);
    }
    assert!(!site.has("ran"));
}

#[test]
fn a_signal_is_heeded_while_the_store_is_silent() {
    let site = Site::new();
    let (proxy, url) = site.proxy();
    proxy.black_hole(Scope::All);
    let waiter = site.start(&format!("x --lease 1h {url}"), "true");
    eventually("it has connected", || proxy.connections() > 0);
    waiter.signal(Signal::TERM);
    waiter.finish().exits(143);
}

#[test]
fn a_signal_is_forwarded_and_the_lock_is_kept_until_the_job_ends() {
    for signal in SIGNALS {
        let site = Site::new();
        let number = signal.as_raw();
        let job = format!("ulimit -c 0; exec 2>&-; trap 'touch got' {number}; {HOLD}; exit 7");
        let holder = site.hold("x", &job);
        holder.signal(signal);
        site.await_file("got");
        assert!(site.is_held("x"));
        site.touch("finish");
        holder.finish().exits(7);
        assert!(!site.is_held("x"));
    }
}

#[test]
fn the_lease_is_renewed_while_the_job_shuts_down() {
    let site = Site::new();
    let holder = site.hold("x --lease 2s", &format!("exec 2>&-; trap 'touch got' TERM; {HOLD}"));
    holder.signal(Signal::TERM);
    site.await_file("got");
    site.call("run x -w 3s -- true").finds_it_busy();
    site.touch("finish");
    holder.finish().succeeds();
}

#[test]
fn a_signal_reaches_the_jobs_children() {
    let site = Site::new();
    let holder = site.hold("x", &format!("mark_alive; await never & {HOLD}"));
    holder.signal(Signal::TERM);
    holder.finish().exits(143);
    assert!(!site.job_is_alive() && !site.is_held("x"));
}

#[test]
fn a_signal_that_nohup_ignores_stays_ignored_for_the_job() {
    let output =
        Site::new().shell("nohup leasehold run x -- sh -c 'kill -HUP $PPID $$; echo alive'");
    assert_eq!(output.succeeds(), "alive\n");
}

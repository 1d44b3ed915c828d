//! `run` when nothing goes wrong with the lock.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use leasehold_testkit::eventually;
use rustix::process::Signal;

use crate::support::{HOLD, SUCCESSOR, Site};

const NOTE_TOKEN: &str = "echo $LEASEHOLD_TOKEN >>tokens";

fn assert_rising_tokens(site: &Site, count: usize) {
    let tokens: Vec<u64> = site.read("tokens").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(tokens.len(), count);
    assert!(tokens.is_sorted_by(|a, b| a < b), "{tokens:?}");
}

#[test]
fn two_commands_take_turns_with_rising_tokens() {
    let site = Site::new();
    let first = site.hold("x", &format!("mark_alive; {NOTE_TOKEN}; {HOLD}"));
    let second = site.queue("", &format!("{NOTE_TOKEN}; {SUCCESSOR}"));
    site.touch("finish");
    first.finish().succeeds();
    second.finish().succeeds();
    assert_rising_tokens(&site, 2);
    assert!(!site.is_held("x"));
}

#[test]
fn killing_the_holder_ends_its_job_and_lets_the_next_in_within_one_lease() {
    let site = Site::new();
    let job = format!("mark_alive; {NOTE_TOKEN}; await never & {HOLD}");
    let first = site.hold("x --lease 3s", &job);
    let second = site.queue("", &format!("{NOTE_TOKEN}; {SUCCESSOR}"));
    first.signal(Signal::KILL);
    assert_eq!(first.finish().status, -libc::SIGKILL);
    assert!(site.server.query::<i64>(&["PTTL", "x"]) <= 3_000);
    second.finish().succeeds();
    assert_rising_tokens(&site, 2);
}

#[test]
fn parallel_jobs_lose_no_update() {
    let site = Site::new();
    site.write("count", "0");
    let job = format!("n=$(cat count); {NOTE_TOKEN}; sleep 0.01; echo $((n + 1)) >count");
    let jobs: Vec<_> = (0..16).map(|_| site.start("x", &job)).collect();
    for job in jobs {
        job.finish().succeeds();
    }
    assert_eq!(site.read("count"), "16\n");
    assert_rising_tokens(&site, 16);
}

#[test]
fn the_job_owns_its_streams_and_knows_its_lock() {
    let output = Site::new()
        .shell("echo in | leasehold run '库存 {1}' -- sh -c 'cat; echo $LEASEHOLD_NAME'");
    assert_eq!(output.succeeds(), "in\n库存 {1}\n");
}

#[test]
fn arguments_pass_through_byte_for_byte() {
    let site = Site::new();
    let arguments: [&[u8]; 7] = [b"", b"a b", b"$HOME;*", b"--", b"--url", b"-n", b"\xff\n"];
    let mut command = site.command("run x -- sh -c");
    command.args([r#"printf '%s|' "$@" >arguments"#, "sh"]).args(arguments.map(OsStr::from_bytes));
    site.spawn(&mut command).finish().succeeds();
    assert_eq!(fs::read(site.path("arguments")).unwrap(), b"|a b|$HOME;*|--|--url|-n|\xff\n|");
}

#[test]
fn the_exit_status_is_the_jobs() {
    let site = Site::new();
    site.start("x", "exit 3").finish().exits(3);
    site.start("x", "kill -TERM $$").finish().exits(143);
    site.start("x", "kill -KILL $$").finish().exits(137);
    assert!(!site.is_held("x"));
}

#[test]
fn a_command_that_cannot_start_exits_as_in_a_shell_and_frees_the_lock() {
    let site = Site::new();
    site.touch("plain-file");
    site.call("run x -- ./plain-file").fails(126, "./plain-file");
    site.call("run x -- ./missing").fails(127, "command not found");
    site.shell("leasehold run x -- 'echo hello'").fails(127, "no implicit shell");
    assert!(!site.is_held("x"));
}

#[test]
fn a_busy_lock_exits_75_or_as_asked() {
    let site = Site::new();
    let _holder = site.hold("x", HOLD);
    site.call("run x -n -- touch ran").finds_it_busy();
    site.call("run x -w 0 -- touch ran").finds_it_busy();
    site.call("run x -w 1.5 -E 9 -- touch ran").fails(9, "is busy: held by");
    site.call("run x -n -E 0 -- touch ran").succeeds();
    assert!(!site.has("ran"));
    assert_eq!(site.waiters(), 0);
}

#[test]
fn nonblock_waits_out_the_grace_of_a_server_that_has_just_started() {
    let site = Site::new();
    site.call(&format!("--url {} run x -n -- true", site.server.url())).succeeds();
}

#[test]
fn the_lock_is_renewed_for_as_long_as_the_job_runs() {
    let site = Site::new();
    let holder = site.hold("x --lease 2s", &format!("mark_alive; {HOLD}"));
    site.call("run x -w 5s -- true").finds_it_busy();
    assert!(site.job_is_alive());
    site.touch("finish");
    holder.finish().succeeds();
}

#[test]
fn a_job_that_waited_gets_its_whole_lease() {
    let site = Site::new();
    let _first = site.hold("x", HOLD);
    let second = site.queue("--lease 1h", "sleep 0.2");
    site.touch("finish");
    second.finish().succeeds();
}

#[test]
fn the_lock_is_held_until_the_jobs_group_is_empty() {
    let site = Site::new();
    let holder =
        site.hold("x", &format!("(while kill -0 $$; do sleep 0.02; done 2>&-; {HOLD}) & exit 4"));
    site.call("run x -n -- true").finds_it_busy();
    site.touch("finish");
    holder.finish().exits(4);
    assert!(!site.is_held("x"));
}

#[test]
fn shared_jobs_run_together_and_keep_a_sole_one_out() {
    let site = Site::new();
    let _readers = [site.hold("x -s", HOLD), site.hold("x --shared", HOLD)];
    site.call("run x -n -- true").finds_it_busy();
}

#[test]
fn a_limit_admits_that_many_jobs() {
    let site = Site::new();
    let _jobs = [site.hold("x --limit 2", HOLD), site.hold("x --limit 2", HOLD)];
    site.call("run x --limit 2 -n -- true").finds_it_busy();
    site.call("run x --limit 3 -n -- true").fails(78, "limit of 2");
}

#[test]
fn a_job_started_on_twenty_hosts_within_hold_at_least_runs_once() {
    let site = Site::new();
    let start = || site.start("x --hold-at-least 10m", "echo ran >>log");
    let mut statuses = Vec::new();
    // The second half starts after the job is over.
    for _ in 0..2 {
        let hosts: Vec<_> = (0..10).map(|_| start()).collect();
        statuses.extend(hosts.into_iter().map(|host| host.finish().status));
    }
    statuses.sort();
    assert_eq!(statuses, [&[0][..], &[75; 19]].concat());
    assert_eq!(site.read("log"), "ran\n");
    assert!(site.server.query::<i64>(&["PTTL", "x"]) > 500_000);
}

#[test]
fn hold_at_least_waits_if_told_to_and_counts_from_the_grant() {
    let site = Site::new();
    let _first = site.hold("x", HOLD);
    let second = site.queue("--hold-at-least 10m -w 1m", "true");
    site.touch("finish");
    second.finish().succeeds();
    assert!(site.server.query::<i64>(&["PTTL", "x"]) > 500_000);
}

#[test]
fn max_hold_sends_term_then_kill_and_exits_124() {
    let site = Site::new();
    let job = "mark_alive; exec 2>&-; trap 'touch term' TERM; await never";
    site.start("x --max-hold 2s --kill-after 1s", job).finish().fails(124, "--max-hold");
    assert!(site.has("term") && !site.job_is_alive() && !site.is_held("x"));
}

#[test]
fn a_job_that_ends_during_an_outage_keeps_its_status() {
    let site = Site::new();
    let (proxy, url) = site.proxy();
    let holder = site.hold(&format!("x {url}"), &format!("{HOLD}; exit 3"));
    proxy.refuse();
    eventually("the link is down", || proxy.open_connections() == 0);
    site.touch("finish");
    holder.finish().fails(3, "until its lease ends");
}

//! An interactive shell on a pseudo-terminal.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use leasehold_testkit::{PATIENCE, Process, eventually};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{HOLD, SUCCESSOR, Site};

pub(crate) const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
const PROMPT: &str = "prompt>";

/// Says `ready`, then answers one line of input.
const ASK: &str = r#"sh -c 'echo re""ady; read line; echo "got $line"'"#;

pub(crate) struct Shell {
    keyboard: File,
    unread: Arc<Mutex<Vec<u8>>>,
    _process: Process,
}

impl Shell {
    pub(crate) fn open(site: &Site) -> Self {
        let keyboard =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device =
            rustix::fs::open(ptsname(&keyboard, []).unwrap(), flags, Mode::empty()).unwrap();
        let stream = || device.try_clone().unwrap();

        let mut command = site.program("bash");
        command.args(["--norc", "--noediting", "-i"]);
        command.envs([("PS1", PROMPT), ("TERM", "xterm"), ("HISTFILE", "")]);
        command.stdin(stream()).stdout(stream()).stderr(stream());
        // SAFETY: the closure only makes a system call.
        unsafe { command.pre_exec(|| Ok(rustix::process::ioctl_tiocsctty(io::stdin())?)) };
        let process = Process::spawn(&mut command);

        let keyboard = File::from(keyboard);
        let unread = Arc::new(Mutex::new(Vec::new()));
        let (mut screen, sink) = (keyboard.try_clone().unwrap(), Arc::clone(&unread));
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        let shell = Self { keyboard, unread, _process: process };
        shell.expect(PROMPT);
        shell
    }

    pub(crate) fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    pub(crate) fn enter(&self, line: &str) {
        self.press(&format!("{line}\n"));
    }

    /// Waits for `text`, and returns all that was shown up to its end.
    #[track_caller]
    pub(crate) fn expect(&self, text: &str) -> String {
        let start = Instant::now();
        loop {
            let mut unread = self.unread.lock().unwrap();
            if let Some(at) =
                unread.windows(text.len()).position(|window| window == text.as_bytes())
            {
                return String::from_utf8(unread.drain(..at + text.len()).collect()).unwrap();
            }
            let shown = String::from_utf8_lossy(&unread).into_owned();
            drop(unread);
            assert!(start.elapsed() < PATIENCE, "no {text:?} in {shown:?}");
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Waits for the command to end, and returns what it showed.
    #[track_caller]
    pub(crate) fn expect_status(&self, status: i32) -> String {
        let shown = self.expect(PROMPT);
        self.enter(r#"echo "status"=$?"#);
        self.expect("status=");
        assert_eq!(self.expect("\n").trim(), status.to_string(), "{shown:?}");
        self.expect(PROMPT);
        shown
    }

    fn ask(site: &Site, before: &str, after: &str) -> Self {
        let shell = Self::open(site);
        shell.enter(&format!("{before} -- {ASK} {after}"));
        shell.expect("ready");
        shell
    }

    #[track_caller]
    fn answer(&self) {
        self.enter("hello");
        self.expect("got hello");
    }
}

#[test]
fn a_job_reads_from_the_terminal_even_in_a_pipeline_or_under_two_locks() {
    let site = Site::new();
    for (before, after) in [
        ("leasehold run x", ""),
        ("leasehold run x", "| cat"),
        ("leasehold run x -- leasehold run x", ""),
        ("leasehold run x -- leasehold run y", ""),
    ] {
        let shell = Shell::ask(&site, before, after);
        shell.answer();
        shell.expect_status(0);
    }
}

#[test]
fn a_script_has_the_terminal_back_after_the_job() {
    let site = Site::new();
    site.write("script", format!("leasehold run x -- true; leasehold run x -- ./missing; {ASK}"));
    let shell = Shell::open(&site);
    shell.enter("sh script");
    shell.expect("ready");
    shell.answer();
    shell.expect_status(0);
}

#[test]
fn ctrl_c_ends_the_job_and_the_loop_around_it_and_frees_the_lock() {
    let site = Site::new();
    site.write("script", format!("for i in 1 2; do leasehold run x -- {ASK}; touch went-on; done"));
    let shell = Shell::open(&site);
    shell.enter("bash script");
    shell.expect("ready");
    shell.press(CTRL_C);
    shell.expect_status(130);
    assert!(!site.is_held("x") && !site.has("went-on"));
}

#[test]
fn ctrl_z_suspends_the_job_and_fg_resumes_it() {
    let site = Site::new();
    for after in ["", "| cat"] {
        let shell = Shell::ask(&site, "leasehold run x", after);
        shell.press(CTRL_Z);
        shell.expect("Stopped");
        shell.expect(PROMPT);
        assert!(site.is_held("x"));
        shell.enter("fg");
        shell.answer();
        shell.expect_status(0);
        assert!(!site.is_held("x"));
    }
}

#[test]
fn a_job_left_suspended_is_dead_before_the_next_one_starts() {
    let site = Site::new();
    let shell = Shell::ask(&site, "leasehold run x --lease 3s -- flock alive env", "");
    shell.press(CTRL_Z);
    shell.expect("resume it within");
    shell.expect(PROMPT);
    site.start("x", SUCCESSOR).finish().succeeds();
    shell.enter("fg");
    assert!(shell.expect_status(79).contains("lost"));
}

#[test]
fn a_background_job_that_wants_input_stops_until_it_is_in_the_foreground() {
    let site = Site::new();
    let shell = Shell::ask(&site, "set -b; leasehold run x", "&");
    shell.expect("Stopped");
    shell.enter("fg");
    shell.answer();
    shell.expect_status(0);
}

#[test]
fn echo_comes_back_when_a_password_prompt_is_killed() {
    let site = Site::new();
    site.write("script", "leasehold run x -- sh -c 'stty -echo; kill -KILL $$'; stty -a");
    let shell = Shell::open(&site);
    shell.enter("sh script");
    assert!(shell.expect_status(0).contains(" echo "));
}

#[test]
fn ctrl_c_while_waiting_leaves_the_queue() {
    let site = Site::new();
    let _holder = site.hold("x", HOLD);
    let shell = Shell::open(&site);
    shell.enter("leasehold run x -- true");
    eventually("it is in the queue", || site.waiters() == 1);
    shell.press(CTRL_C);
    shell.expect_status(130);
    assert_eq!(site.waiters(), 0);
}

//! The running test again, in a process of its own.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::{env, io, thread};

use crate::{PATIENCE, Process};

const ARGS_VARIABLE: &str = "LEASEHOLD_TEST_WORKER";
const SEPARATOR: &str = "\n";
/// Tells the worker's words from the test harness's.
const MARK: &str = "worker says: ";

/// A child process that runs the current test, in which [`Worker::args`] is `Some`.
///
/// ```no_run
/// # use leasehold_testkit::Worker;
/// // In a #[test] function:
/// if let Some([name]) = Worker::args() {
///     Worker::say(&format!("hello, {name}"));
///     return;
/// }
/// let worker = Worker::spawn(["parent"]);
/// assert_eq!(worker.hear(), "hello, parent");
/// ```
#[derive(Debug)]
pub struct Worker {
    /// The process, to kill, pause or wait for.
    pub process: Process,
    lines: Receiver<String>,
}

impl Worker {
    /// Starts a worker. Call it on the test's own thread, whose name says which test to run.
    pub fn spawn<const N: usize>(args: [&str; N]) -> Self {
        Self::start(&mut Self::command(args))
    }

    /// What [`spawn`](Self::spawn) runs, for a test that changes it before it [starts](Self::start).
    pub fn command<const N: usize>(args: [&str; N]) -> Command {
        assert!(
            env::var_os(ARGS_VARIABLE).is_none(),
            "a worker must not start workers: check Worker::args first"
        );
        let test = thread::current();
        let test = test.name().expect("not on a test's thread");
        let mut command = Command::new(env::current_exe().expect("cannot find the test binary"));
        command.args(["--exact", test, "--nocapture"]).env(ARGS_VARIABLE, args.join(SEPARATOR));
        command
    }

    /// Starts another program as a worker. It begins each line for the test with `worker says: `.
    pub fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let output = BufReader::new(process.child.stdout.take().expect("stdout is piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .filter_map(|line| Some(line.split_once(MARK)?.1.to_owned()))
                .try_for_each(|line| sender.send(line))
        });
        Self { process, lines }
    }

    /// Waits for the next line that the worker [says](Self::say).
    #[track_caller]
    pub fn hear(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("the worker said nothing")
    }

    /// Sends a line to a worker that [listens](Self::listen).
    pub fn tell(&mut self, line: &str) {
        let input = self.process.child.stdin.as_mut().expect("stdin is piped");
        writeln!(input, "{line}").expect("the worker is gone");
    }

    /// Waits until the worker ends, and checks that it succeeded.
    #[track_caller]
    pub fn finish(mut self) {
        let status = self.process.wait();
        assert!(status.success(), "the worker ended with {status}");
    }

    /// In a worker, the arguments given to [`spawn`](Self::spawn). In the test itself, `None`.
    pub fn args<const N: usize>() -> Option<[String; N]> {
        let args = env::var(ARGS_VARIABLE).ok()?;
        let args: Vec<_> = args.split(SEPARATOR).map(str::to_owned).collect();
        Some(args.try_into().expect("wrong number of worker arguments"))
    }

    /// In a worker, sends a line to the test.
    pub fn say(line: &str) {
        println!("{MARK}{line}");
    }

    /// In a worker, blocks until the test [tells](Self::tell) it a line.
    pub fn listen() -> String {
        let line = io::stdin().lines().next().expect("the test is gone");
        line.expect("cannot read from the test")
    }
}

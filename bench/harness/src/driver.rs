//! The processes that run the libraries.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use leasehold_bench_driver::protocol::{Cycle, Facts, Job, SECOND, Verb, duration};

/// How much longer than its job a driver may take before it counts as hung.
const PATIENCE: i64 = 30 * SECOND;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Program {
    Leasehold,
    Command,
    Flock,
    Peers,
    Go,
    Java,
}

impl Program {
    pub(crate) fn build(self) -> Result<()> {
        let name = match self {
            Self::Leasehold | Self::Flock => return Ok(()),
            Self::Command => "command",
            Self::Peers => "peers",
            Self::Go => "go",
            Self::Java => "java",
        };
        let status = Command::new("bench/build").arg(name).status()?;
        ensure!(status.success(), "`bench/build {name}` failed");
        Ok(())
    }

    pub(crate) fn command(self) -> Command {
        let words: &[&str] = match self {
            Self::Leasehold => &["target/release/bench-leasehold"],
            Self::Command => &["target/release/leasehold"],
            Self::Flock => &["flock"],
            Self::Peers => &["target/release/bench-peers"],
            Self::Go => &["target/release/bench-go"],
            Self::Java => &["java", "-cp", "target/bench-java:target/bench-java/*", "Driver"],
        };
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        command
    }
}

pub(crate) type Reply = (Vec<Cycle>, Facts);

/// A driver ends when it is dropped, or when its input closes because the harness has died.
pub(crate) struct Driver {
    child: Child,
    replies: Receiver<Result<Reply>>,
    pub program: Program,
    /// A job is unanswered.
    pub busy: bool,
}

impl Driver {
    pub(crate) fn spawn(program: Program) -> Result<Self> {
        let mut command = program.command();
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(child.stdout.take().context("no output")?);
        let (sender, replies) = mpsc::channel();
        thread::spawn(
            move || while sender.send(read_reply(&mut output)).is_ok() && !ended(&mut output) {},
        );
        Ok(Self { child, replies, program, busy: false })
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn send(&mut self, job: &Job) -> Result<()> {
        self.busy = true;
        let input = self.child.stdin.as_mut().context("no input")?;
        Ok(writeln!(input, "{}", serde_json::to_string(job)?)?)
    }

    pub(crate) fn receive(&mut self, job: &Job) -> Result<Reply> {
        let reply = self.replies.recv_timeout(duration(job.window + job.grace + PATIENCE));
        let reply = reply.map_err(|error| match error {
            RecvTimeoutError::Timeout => anyhow!("the driver hung"),
            RecvTimeoutError::Disconnected => anyhow!("the driver ended"),
        })??;
        self.busy = false;
        Ok(reply)
    }

    pub(crate) fn ask(&mut self, verb: Verb, job: &Job) -> Result<Facts> {
        self.send(&Job { verb, ..job.clone() })?;
        Ok(self.receive(job)?.1)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // Both fail only if it is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn ended(output: &mut impl BufRead) -> bool {
    output.fill_buf().map_or(true, <[u8]>::is_empty)
}

fn read_reply(output: &mut impl BufRead) -> Result<Reply> {
    let mut cycles = Vec::new();
    for line in output.lines() {
        let line = line?;
        if line.starts_with('{') {
            return Ok((cycles, serde_json::from_str(&line)?));
        }
        cycles.push(line.parse()?);
    }
    Err(anyhow!("the driver ended"))
}

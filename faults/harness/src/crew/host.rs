//! One worker process, under a wall clock that can be stepped.

use std::fs;
use std::io::{PipeWriter, pipe};
use std::path::{Path, PathBuf};
use std::process::Command;

use leasehold_testkit::Process;

pub(crate) struct Host {
    command: Command,
    pub(crate) process: Process,
    /// The worker finishes when this is closed.
    input: Option<PipeWriter>,
    clock_file: PathBuf,
}

impl Host {
    pub(super) fn start(mut command: Command, libfaketime: &Path, clock_file: PathBuf) -> Self {
        set_offset(&clock_file, 0);
        command
            .env("LD_PRELOAD", libfaketime)
            .env("FAKETIME_TIMESTAMP_FILE", &clock_file)
            .env("FAKETIME_CACHE_DURATION", "1")
            .env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        let (process, input) = spawn(&mut command);
        Self { command, process, input, clock_file }
    }

    pub(crate) fn kill_and_restart(&mut self) {
        self.kill();
        (self.process, self.input) = spawn(&mut self.command);
    }

    pub(crate) fn set_clock(&self, seconds_ahead: i64) {
        set_offset(&self.clock_file, seconds_ahead);
    }

    pub(super) fn finish(&mut self) {
        self.input = None;
    }

    fn kill(&mut self) {
        // Only a process that exits by itself lets libfaketime remove these.
        for file in ["faketime_shm", "sem.faketime_sem"] {
            let _ = fs::remove_file(format!("/dev/shm/{file}_{}", self.process.id()));
        }
        self.process.kill();
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(command: &mut Command) -> (Process, Option<PipeWriter>) {
    let (reader, writer) = pipe().expect("cannot make a pipe");
    (Process::spawn(command.stdin(reader)), Some(writer))
}

/// The worker must never read a file that is half written.
fn set_offset(clock_file: &Path, seconds: i64) {
    let draft = clock_file.with_extension("new");
    fs::write(&draft, format!("{seconds:+}\n"))
        .and_then(|()| fs::rename(&draft, clock_file))
        .expect("cannot set a worker's clock");
}

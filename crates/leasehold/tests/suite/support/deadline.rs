//! The last defence against a test that hangs.

use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::{io, process, thread};

use super::secs;

/// Ends the whole run, naming the test, unless it is dropped within two minutes.
pub(crate) struct Deadline {
    _cancel: Sender<()>,
}

impl Deadline {
    pub(crate) fn start() -> Self {
        let test = thread::current();
        let (_cancel, cancelled) = mpsc::channel();
        thread::spawn(move || {
            if cancelled.recv_timeout(secs(120)) == Err(RecvTimeoutError::Timeout) {
                // The harness would capture `eprintln!`, and never show it.
                let _ = writeln!(io::stderr(), "{} hangs", test.name().unwrap_or("a test"));
                process::exit(1);
            }
        });
        Self { _cancel }
    }
}

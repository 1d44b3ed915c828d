//! `leasehold run`, again and again.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use leasehold_testkit::Process;

use super::Feed;

const UNREACHABLE: i32 = 69;
const LOST: i32 = 79;
const SIGKILL: i32 = 9;

pub(crate) struct Runner {
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    running: Mutex<Option<Process>>,
    finishing: AtomicBool,
}

impl Runner {
    pub(super) fn start(command: impl Fn() -> Command + Send + 'static, feed: Feed) -> Self {
        let shared = Arc::<Shared>::default();
        let thread = thread::spawn({
            let shared = shared.clone();
            move || {
                while shared.step(&command, &feed) {
                    thread::sleep(Duration::from_millis(50));
                }
            }
        });
        Self { shared, thread }
    }

    /// No other command starts until `strike` returns.
    pub(crate) fn strike(&self, strike: impl FnOnce(&mut Process)) {
        if let Some(process) = &mut *self.shared.running.lock().unwrap() {
            strike(process);
        }
    }

    pub(super) fn finish(&self) {
        self.shared.finishing.store(true, SeqCst);
    }

    pub(super) fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.finish();
        if let Ok(mut running) = self.shared.running.lock() {
            *running = None;
        }
    }
}

impl Shared {
    /// Returns whether there is more to do.
    fn step(&self, command: impl Fn() -> Command, feed: &Feed) -> bool {
        let mut running = self.running.lock().unwrap();
        if let Some(process) = &mut *running {
            let Some(status) = process.status() else { return true };
            if !matches!(status.code(), Some(0 | UNREACHABLE | LOST))
                && status.signal() != Some(SIGKILL)
            {
                feed.heard().history.surprises.push(format!("leasehold run ended with {status}"));
            }
        }
        *running = (!self.finishing.load(SeqCst)).then(|| Process::spawn(&mut command()));
        running.is_some()
    }
}

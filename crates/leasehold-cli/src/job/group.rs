//! The job's process group.

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

/// A process group, named by the process that leads it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Group(pub(super) Pid);

impl Group {
    pub(super) fn signal(self, signal: Signal) {
        // This fails if the group is empty or now another user's. Neither can be helped.
        let _ = kill_process_group(self.0, signal);
    }

    /// Sends a signal that must be acted on even if the group is stopped.
    pub(super) fn interrupt(self, signal: Signal) {
        self.signal(signal);
        self.signal(Signal::CONT);
    }

    pub(super) fn is_empty(self) -> bool {
        test_kill_process_group(self.0) == Err(Errno::SRCH)
    }
}

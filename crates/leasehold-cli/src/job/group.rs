//! The job's process group.

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group, setpgid, test_kill_process_group};

use super::terminal::Terminal;

/// A process group, named by the process that leads it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Group(pub(crate) Pid);

impl Group {
    /// `None` in a container whose first process was left in a group outside it.
    pub(crate) fn ours() -> Option<Self> {
        // SAFETY: it takes no arguments and cannot fail. rustix's wrapper assumes that it is not 0.
        Pid::from_raw(unsafe { libc::getpgrp() }).map(Self)
    }

    pub(crate) fn is_ours(self) -> bool {
        Self::ours() == Some(self)
    }

    /// Moves this process into the group, with the terminal if we had it. That works only from the
    /// group's own session, and while it has a member.
    pub(crate) fn join(self) -> bool {
        if self.is_ours() {
            return true;
        }
        let terminal = Terminal::open().filter(Terminal::is_ours);
        let joined = setpgid(None, Some(self.0)).is_ok();
        if let Some(terminal) = terminal.filter(|_| joined) {
            terminal.give_to(self);
        }
        joined
    }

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

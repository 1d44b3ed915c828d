//! Lending the controlling terminal to the job's process group, and taking it back.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use rustix::process::Signal;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp};

use super::group::Group;
use crate::os::disposition;

/// Errors are ignored throughout: they mean that the terminal has hung up, and a `HUP` follows.
#[derive(Clone)]
pub(crate) struct Terminal {
    device: Arc<File>,
    modes: Option<Termios>,
}

impl Terminal {
    /// `None` under cron, systemd and the like.
    pub(crate) fn open() -> Option<Self> {
        let device = Arc::new(File::open("/dev/tty").ok()?);
        Some(Self { device, modes: None })
    }

    /// Whether our own process group is in the foreground.
    pub(crate) fn is_ours(&self) -> bool {
        Group::ours().is_some_and(|group| self.belongs_to(group))
    }

    pub(super) fn belongs_to(&self, group: Group) -> bool {
        tcgetpgrp(&self.device) == Ok(group.0)
    }

    /// Whether the job should get the terminal before it asks. In a pipeline it should not, since a
    /// pager beside us may need it.
    pub(super) fn is_for_job(&self) -> bool {
        io::stdin().is_terminal() && io::stdout().is_terminal() && self.is_ours()
    }

    /// Does not allocate, so it can be called between fork and exec.
    pub(super) fn give_to(&self, group: Group) {
        // From the background this call would stop us.
        let _ = disposition::while_ignored(Signal::TTOU, || tcsetpgrp(&self.device, group.0));
    }

    pub(super) fn take_back(&self) {
        if let Some(ours) = Group::ours() {
            self.give_to(ours);
        }
    }

    /// Returns whether the group had it.
    pub(super) fn take_from(&self, group: Group) -> bool {
        let had_it = self.belongs_to(group);
        if had_it {
            self.take_back();
        }
        had_it
    }

    pub(super) fn save_modes(&mut self) {
        self.modes = self.modes.take().or_else(|| tcgetattr(&self.device).ok());
    }

    /// Undoes what a killed editor or password prompt left behind.
    pub(super) fn restore_modes(&self) {
        if let Some(modes) = &self.modes {
            let _ = tcsetattr(&self.device, OptionalActions::Now, modes);
        }
    }
}

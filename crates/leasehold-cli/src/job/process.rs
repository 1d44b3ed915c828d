//! The job's processes: starting them, passing signals on, and job control in a terminal.

use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitStatus, getpid};

use super::group::Group;
use super::guardian::{Guardian, Order};
use super::launch::Launch;
use super::terminal::Terminal;
use crate::exit::{Exit, Failure};
use crate::os::{self, disposition};
use crate::signals::FATAL;
use crate::text;

pub(super) struct Job {
    pub(super) group: Group,
    terminal: Option<Terminal>,
    /// How the group's leader ended. Others may outlive it.
    exit: Option<Exit>,
    /// It is stopped for want of a terminal that we do not have either.
    starved: bool,
    /// We have passed on a fatal signal.
    was_signalled: bool,
    told_of_stragglers: bool,
}

impl Job {
    /// Starts the job in a new process group. `None` means that `kill_at` came first.
    pub(super) fn spawn(
        mut launch: Launch,
        mut terminal: Option<Terminal>,
        guardian: &Guardian,
        kill_at: Duration,
        grace: Duration,
    ) -> Result<Option<Self>, Failure> {
        let socket = guardian.socket().try_clone()?;
        let lent = terminal.as_mut().filter(|terminal| terminal.is_for_job()).map(|terminal| {
            terminal.save_modes();
            terminal.clone()
        });
        let for_child = lent.clone();
        // The new process does this itself, so there is no instant at which it runs unknown to the
        // guardian, after its lease, or without its terminal.
        let prepare = move || {
            let group = Group(getpid());
            Order { group, term_at: kill_at.saturating_sub(grace), kill_at }.send(&socket)?;
            if os::now() >= kill_at {
                return Err(Errno::TIME.into());
            }
            if let Some(terminal) = &for_child {
                terminal.give_to(group);
            }
            Ok(())
        };
        // SAFETY: `prepare` only makes system calls.
        match unsafe { launch.spawn(prepare) } {
            Ok(child) => Ok(Some(Self {
                group: Group(Pid::from_child(&child)),
                terminal,
                exit: None,
                starved: false,
                was_signalled: false,
                told_of_stragglers: false,
            })),
            Err(error) => {
                guardian.dismiss();
                if let Some(terminal) = lent {
                    terminal.take_back();
                }
                match Errno::from_io_error(&error) {
                    Some(Errno::TIME) => Ok(None),
                    _ => Err(launch.failure(&error)),
                }
            }
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.exit.is_some() && self.group.is_empty()
    }

    pub(super) fn forward(&mut self, signal: Signal) {
        if FATAL.contains(&signal) {
            self.was_signalled = true;
            self.group.interrupt(signal);
        } else {
            self.group.signal(signal);
        }
    }

    /// One of our children has stopped or ended. Left unrenewed, the job gets TERM at `term_at`.
    pub(super) fn on_change(&mut self, pid: Pid, status: WaitStatus, term_at: Duration) {
        if let Some(signal) = status.stopping_signal() {
            let is_straggler = || rustix::process::getpgid(Some(pid)) == Ok(self.group.0);
            if pid == self.group.0 || (self.exit.is_some() && is_straggler()) {
                self.on_stop(signal, term_at);
            }
        } else if pid == self.group.0 {
            self.on_exit(status);
        }
    }

    fn on_exit(&mut self, status: WaitStatus) {
        let lent = self.terminal.as_ref().filter(|terminal| terminal.take_from(self.group));
        self.exit = Some(match status.terminating_signal() {
            Some(signal) => {
                lent.inspect(|terminal| terminal.restore_modes());
                let is_ctrl_c = signal == libc::SIGINT && lent.is_some() && !self.was_signalled;
                if is_ctrl_c { Exit::CtrlC } else { Exit::Signal(signal) }
            }
            None => Exit::Status(status.exit_status().unwrap_or_default() as u8),
        });
    }

    /// Does for the job what a shell would, then has the shell above us do the same for us.
    fn on_stop(&mut self, signal: i32, term_at: Duration) {
        let Some(terminal) = &mut self.terminal else { return };
        let wants_terminal = [libc::SIGTTIN, libc::SIGTTOU].contains(&signal);
        if !(wants_terminal && terminal.is_ours()) {
            let had_terminal = terminal.take_from(self.group);
            if !had_terminal && signal == libc::SIGSTOP {
                // A debugger or an operator, who will also continue it. The lock stays renewed.
                return;
            }
            if terminal.is_ours() {
                let left = text::rough(term_at.saturating_sub(os::now()));
                text::warn(format_args!("a suspended job is not renewed: resume it within {left}"));
            }
            disposition::suffer_with_group(Signal::TSTP);
        }
        if terminal.is_for_job() || (wants_terminal && terminal.is_ours()) {
            terminal.save_modes();
            terminal.give_to(self.group);
        } else if wants_terminal {
            // Continued now, it would stop again at once, and so on in a tight loop.
            self.starved = true;
            return;
        }
        self.group.signal(Signal::CONT);
    }

    pub(super) fn needs_ticks(&self) -> bool {
        self.starved || self.exit.is_some()
    }

    pub(super) fn on_tick(&mut self) {
        if std::mem::take(&mut self.starved) {
            self.group.signal(Signal::CONT);
        }
        let is_watched = || self.terminal.as_ref().is_some_and(Terminal::is_ours);
        if self.exit.is_some() && !self.told_of_stragglers && !self.is_over() && is_watched() {
            self.told_of_stragglers = true;
            let group = self.group.0;
            text::warn(format_args!("holding the lock until process group {group} is empty"));
        }
    }

    pub(super) fn finish(self) -> Option<Exit> {
        if let Some(terminal) = &self.terminal {
            terminal.take_from(self.group);
        }
        self.exit
    }
}

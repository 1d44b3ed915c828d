//! Runs a command so that it is dead before anyone else can get its lock.

mod group;
pub(crate) mod guardian;
mod launch;
mod process;
mod terminal;
mod timing;

use std::pin::pin;
use std::time::Duration;

use leasehold::{Guard, Loss};
use rustix::process::{Signal, WaitOptions, wait};

pub(crate) use self::group::Group;
use self::guardian::{Guardian, Order};
pub(crate) use self::launch::{GROUP_VARIABLE, Launch};
use self::process::Job;
pub(crate) use self::terminal::Terminal;
pub(crate) use self::timing::Timing;
use crate::exit::{Exit, Failure};
use crate::os;
use crate::signals::Signals;

/// How often to look at what no signal reports, such as a process leaving the group.
const POLL: Duration = Duration::from_millis(100);

/// How long to wait for processes that survive KILL, once the lock protects them no longer.
const PATIENCE: Duration = Duration::from_secs(2);

/// Why the job's group is empty.
pub(crate) enum Ending {
    /// It ended by itself, or by a signal that we passed on.
    Finished(Exit),
    MaxHold,
    Lost(Loss),
}

/// Runs the job until its whole process group has ended. `unprotected` is awaited after a revocation,
/// and resolves once the revoked hold may keep others out no longer.
pub(crate) async fn run(
    launch: Launch,
    guard: &Guard,
    unprotected: impl Future<Output = ()>,
    timing: Timing,
    guardian: &mut Guardian,
    signals: &mut Signals,
) -> Result<Ending, Failure> {
    signals.catch(Signal::CHILD)?;
    let terminal = Terminal::open();
    if terminal.is_some() {
        signals.catch_unless_ignored(&[Signal::TSTP, Signal::WINCH])?;
    }
    // The wait for the lock may have been long.
    if guardian.is_gone() {
        *guardian = Guardian::start()?;
    }
    os::platform::adopt_orphans();

    let start = os::now();
    let lease_kill_at = timing.kill_for_lease(start, guard.remaining());
    let max_hold_kill_at = timing.kill_for_max_hold(start);
    let kill_at = lease_kill_at.min(max_hold_kill_at);
    let Some(job) = Job::spawn(launch, terminal, guardian, kill_at, timing.grace)? else {
        return Ok(Ending::Lost(Loss::Expired));
    };
    let supervisor =
        Supervisor { job, guard, guardian, timing, lease_kill_at, max_hold_kill_at, stopped: None };
    Ok(supervisor.supervise(unprotected, signals).await)
}

struct Supervisor<'a> {
    job: Job,
    guard: &'a Guard,
    guardian: &'a mut Guardian,
    timing: Timing,
    lease_kill_at: Duration,
    max_hold_kill_at: Duration,
    /// Set once the job is being stopped. The first reason stands, except that a loss outranks.
    stopped: Option<Ending>,
}

impl Supervisor<'_> {
    async fn supervise(
        mut self,
        unprotected: impl Future<Output = ()>,
        signals: &mut Signals,
    ) -> Ending {
        let (mut lost_at, mut has_grace) = (None, false);
        let mut unprotected = pin!(unprotected);
        while !self.job.is_over() && lost_at.is_none_or(|at| os::now() < at + PATIENCE) {
            let pause = self.pause();
            tokio::select! {
                biased;
                loss = self.guard.lost(), if lost_at.is_none() => {
                    self.on_loss(loss);
                    lost_at = Some(self.lease_kill_at.max(os::now()));
                    has_grace = loss == Loss::Revoked;
                }
                () = &mut unprotected, if has_grace => {
                    has_grace = false;
                    self.abort();
                }
                signal = signals.next() => self.on_signal(signal),
                () = tokio::time::sleep(pause) => self.job.on_tick(),
            }
            self.instruct_guardian();
        }
        self.note_strike();
        self.guardian.dismiss();
        let exit = self.job.finish();
        self.stopped.or(exit.map(Ending::Finished)).unwrap_or(Ending::Lost(Loss::Expired))
    }

    /// Renewals happen unseen, so look for one ever more often as the time for TERM comes near.
    fn pause(&self) -> Duration {
        if self.stopped.is_some() {
            return POLL;
        }
        let until_term = self.lease_kill_at.saturating_sub(os::now() + self.timing.grace);
        let pause = (until_term / 3).max(Duration::from_millis(2));
        if self.job.needs_ticks() { pause.min(POLL) } else { pause }
    }

    fn on_loss(&mut self, loss: Loss) {
        if matches!(loss, Loss::Revoked) {
            // A revoked hold keeps others out until its last lease ends.
            self.lease_kill_at = self.lease_kill_at.min(os::now() + self.timing.grace);
        } else {
            self.job.group.signal(Signal::KILL);
        }
        self.stopped = Some(Ending::Lost(loss));
    }

    fn on_signal(&mut self, signal: Signal) {
        if signal != Signal::CHILD {
            return self.job.forward(signal);
        }
        while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
            if !self.guardian.is(pid) {
                if status.stopped() {
                    // We may be about to stop too, so the guardian needs the latest renewal.
                    self.instruct_guardian();
                }
                self.job.on_change(pid, status, self.term_at());
            } else if status.stopped() {
                self.guardian.signal(Signal::CONT);
            } else {
                self.guardian.forget();
                self.note_strike();
                // A guardian that was killed is replaced. One that exited has killed the job.
                match status.signaled().then(Guardian::start) {
                    Some(Ok(next)) => *self.guardian = next,
                    _ => self.abort(),
                }
            }
        }
    }

    fn abort(&mut self) {
        self.job.group.signal(Signal::KILL);
        self.stopped.get_or_insert(Ending::Lost(Loss::Expired));
    }

    fn instruct_guardian(&mut self) {
        self.note_strike();
        if self.stopped.is_none() {
            let renewed = self.timing.kill_for_lease(os::now(), self.guard.remaining());
            // Nothing remains of a revoked lease, but the last deadline still stands.
            self.lease_kill_at = self.lease_kill_at.max(renewed);
        }
        let order =
            Order { group: self.job.group, term_at: self.term_at(), kill_at: self.kill_at() };
        // If this fails the guardian is dead, and `CHILD` is on its way.
        let _ = order.send(self.guardian.socket());
    }

    fn note_strike(&mut self) {
        if self.guardian.has_struck() {
            let max_hold = self.max_hold_kill_at <= self.lease_kill_at;
            let reason = if max_hold { Ending::MaxHold } else { Ending::Lost(Loss::Expired) };
            self.stopped.get_or_insert(reason);
        }
    }

    fn kill_at(&self) -> Duration {
        self.lease_kill_at.min(self.max_hold_kill_at)
    }

    fn term_at(&self) -> Duration {
        self.kill_at().saturating_sub(self.timing.grace)
    }
}

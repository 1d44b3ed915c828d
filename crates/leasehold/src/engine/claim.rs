//! The life of one request: it waits, it holds, it leaves.

use std::time::Duration;

use super::holding::Holding;
use super::lanes::Track;
use super::leaving::Leaving;
use super::validity::usable;
use super::waiting::{Grant, Waiting};
use super::{Ask, Change, Parting, Sent, Setback, Stub, View};
use crate::clock::Time;
use crate::error::{Error, Loss};
use crate::protocol::{Mode, Name, Obstacle, Outcome, Release, Verb};
use crate::telemetry;

/// How long a bar keeps out a copy of a request. A later one blocks for one lease.
const LONGEST_BAR: Duration = Duration::from_secs(10);

pub(super) struct Claim {
    ask: Ask,
    stub: Stub,
    phase: Phase,
    trace: Trace,
    /// What the operation in flight is.
    in_flight: Option<Asked>,
    /// Only readers of its owner are left to receive the write that it waits for.
    downgrades: bool,
    /// A handle will release it, which cannot know of a copy of the request.
    transfers: bool,
}

enum Phase {
    Waiting(Waiting),
    Holding(Holding),
    Leaving(Leaving),
}

/// What the request may have left on the server.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trace {
    None,
    Known,
    /// A copy of it may still arrive, or may have queued it again.
    Unsure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Asked {
    Acquire,
    Upkeep,
    Release,
}

/// What the rest of the engine keeps count of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Asking,
    Queued,
    Holding,
    Lost,
    Leaving,
    Done,
}

impl Claim {
    pub(super) fn new(ask: Ask, stub: Stub, now: Time) -> Self {
        Self {
            ask,
            stub,
            phase: Phase::Waiting(Waiting::new(now)),
            trace: Trace::None,
            in_flight: None,
            downgrades: false,
            transfers: false,
        }
    }

    pub(super) fn name(&self) -> &Name {
        self.stub.name()
    }

    pub(super) fn mode(&self) -> Mode {
        self.ask.terms.mode
    }

    pub(super) fn queues(&self) -> bool {
        self.ask.wait.queues
    }

    pub(super) fn stage(&self) -> Stage {
        match &self.phase {
            Phase::Waiting(waiting) if waiting.is_queued() => Stage::Queued,
            Phase::Waiting(_) => Stage::Asking,
            Phase::Holding(holding) if holding.is_lost => Stage::Lost,
            Phase::Holding(_) => Stage::Holding,
            Phase::Leaving(leaving) if leaving.is_done => Stage::Done,
            Phase::Leaving(_) if self.trace == Trace::None && self.in_flight.is_none() => {
                Stage::Done
            }
            Phase::Leaving(_) => Stage::Leaving,
        }
    }

    pub(super) fn is_untold(&self, now: Time) -> bool {
        matches!(&self.phase, Phase::Waiting(waiting) if waiting.is_untold(now))
    }

    /// False once the reply to the operation in flight has ceased to matter.
    pub(super) fn awaits_reply(&self) -> bool {
        self.in_flight.is_some()
    }

    /// When the next operation should be sent, and how urgent it is.
    pub(super) fn due(&self) -> (Time, Track) {
        match &self.phase {
            Phase::Waiting(waiting) if !waiting.is_queued() => (waiting.due(), Track::Acquire),
            Phase::Waiting(waiting) if waiting.asks_in_full() => (waiting.due(), Track::Recheck),
            Phase::Waiting(waiting) => (waiting.due(), Track::Refresh),
            Phase::Holding(holding) => (holding.due(), Track::Renewal),
            Phase::Leaving(_) => (Time::ZERO, Track::Release),
        }
    }

    /// When something ends, whatever the server does.
    pub(super) fn deadline(&self) -> Time {
        match &self.phase {
            Phase::Waiting(waiting) => waiting.deadline(&self.ask),
            Phase::Holding(holding) => holding.deadline(),
            Phase::Leaving(leaving) => leaving.deadline(),
        }
    }

    /// Draws the consequences of the time and of the last change.
    pub(super) fn review(&mut self, view: &View) {
        match &mut self.phase {
            Phase::Waiting(waiting) => {
                if let Some(grant) = waiting.take_offer(&self.ask, view) {
                    self.hold(&grant, view.now);
                } else if let Some(error) = waiting.review(&self.ask, view) {
                    self.refuse(&error, view.now);
                }
            }
            Phase::Holding(holding) => holding.review(&self.stub, view.now),
            Phase::Leaving(leaving) => leaving.review(&self.stub, view.now),
        }
    }

    pub(super) fn next_verb(&mut self, now: Time, behind_own_release: bool) -> Verb {
        let bar = if self.transfers { self.bar() } else { Duration::ZERO };
        let verb = match &mut self.phase {
            Phase::Waiting(waiting) => waiting.next_verb(&self.ask, now, behind_own_release),
            Phase::Holding(holding) => holding.next_verb(&self.ask.terms, bar, now),
            Phase::Leaving(leaving) => {
                let undo = leaving.undo;
                Verb::Release(self.release(undo))
            }
        };
        self.in_flight = Some(match verb {
            Verb::Acquire { .. } => Asked::Acquire,
            Verb::Release(_) => Asked::Release,
            _ => Asked::Upkeep,
        });
        verb
    }

    fn release(&self, undo: bool) -> Release {
        let terms = &self.ask.terms;
        let (unsure, promised) = (self.trace == Trace::Unsure, !terms.at_least.is_zero());
        if !(undo || unsure || promised) {
            return if terms.mode == Mode::Write { Release::Sole } else { Release::Shared };
        }
        Release::Any {
            undo: (undo || (unsure && !promised)).then(|| terms.clone()),
            bar: self.bar(),
        }
    }

    fn bar(&self) -> Duration {
        match self.trace {
            Trace::Unsure => self.ask.terms.ttl.min(LONGEST_BAR),
            Trace::None | Trace::Known => Duration::ZERO,
        }
    }

    pub(super) fn answered(&mut self, outcome: &Outcome, sent: Sent, now: Time) {
        let Some(asked) = self.in_flight.take() else { return };
        let left_nothing = matches!(outcome, Outcome::Blocked(blocked) if blocked.place == 0);
        if !left_nothing {
            self.trace = self.trace.max(Trace::Known);
        }
        match (&mut self.phase, asked, outcome) {
            (Phase::Waiting(waiting), Asked::Acquire, Outcome::Done(token)) => {
                if let Some(grant) = waiting.granted(*token, &self.ask, sent, now) {
                    self.hold(&grant, now);
                }
            }
            (Phase::Waiting(waiting), Asked::Acquire, Outcome::Blocked(blocked)) => {
                match waiting.blocked(*blocked, &self.ask, self.stub.name(), sent, now) {
                    Some(busy) => self.refuse(&busy, now),
                    None if waiting.is_queued() => {
                        self.stub.queue(blocked.obstacle == Obstacle::Starting, now)
                    }
                    None => {}
                }
            }
            (Phase::Waiting(_), Asked::Acquire, Outcome::Revoked) => {
                self.refuse(&Error::lost(self.name().as_str(), Loss::Revoked), now);
            }
            (Phase::Waiting(_), Asked::Acquire, _) => self.refuse(&Error::unexpected_reply(), now),
            (Phase::Waiting(waiting), _, Outcome::Done(_)) => {
                waiting.refreshed(sent, now);
                self.stub.queue(false, now);
            }
            (Phase::Waiting(waiting), ..) => waiting.entry_missing(now),
            // The grant came by message. If the request ran after it, it should have found the hold.
            (Phase::Holding(holding), Asked::Acquire, _) => {
                let found = matches!(outcome, Outcome::Done(token) if *token == holding.token);
                if !found && sent.token_floor >= holding.token {
                    self.trace = Trace::Unsure;
                    holding.renewed(outcome, sent.at, &self.stub);
                }
            }
            (Phase::Holding(holding), ..) => holding.renewed(outcome, sent.at, &self.stub),
            (Phase::Leaving(leaving), Asked::Release, _) => leaving.answered(outcome, &self.stub),
            (Phase::Leaving(_), ..) => {}
        }
    }

    pub(super) fn failed(&mut self, error: &Error, setback: Setback, now: Time) {
        let Some(asked) = self.in_flight.take() else { return };
        if asked == Asked::Acquire && setback.may_have_run {
            // The server has finished with a request that it refused.
            self.trace = self.trace.max(if setback.refused { Trace::Known } else { Trace::Unsure });
        }
        match &mut self.phase {
            Phase::Waiting(_) if setback.refused => self.refuse(error, now),
            Phase::Waiting(waiting) => {
                waiting.failed(error.clone(), now);
                self.stub.note_trouble(now);
            }
            Phase::Holding(holding) => {
                telemetry::renewal_failed(self.stub.name(), error);
                holding.renew_now(now);
            }
            Phase::Leaving(leaving) if asked == Asked::Release => {
                leaving.failed(error.clone(), setback, &self.stub, now);
            }
            Phase::Leaving(_) => {}
        }
    }

    pub(super) fn offer(&mut self, token: u64, place: u64) {
        if let Phase::Waiting(waiting) = &mut self.phase {
            waiting.offer(token, place);
        }
    }

    /// Asks the server how the request stands.
    pub(super) fn look(&mut self, now: Time, heard_release: bool) {
        match &mut self.phase {
            Phase::Waiting(waiting) => waiting.look(now, heard_release),
            Phase::Holding(holding) => holding.renew_now(now),
            Phase::Leaving(_) => {}
        }
    }

    /// The server may have forgotten the request.
    pub(super) fn doubt(&mut self, now: Time) {
        match &mut self.phase {
            Phase::Waiting(waiting) => waiting.doubt(now),
            _ => self.look(now, false),
        }
    }

    pub(super) fn confirm(&mut self, number: u64, change: Change, now: Time) {
        let Phase::Holding(holding) = &mut self.phase else {
            self.downgrades |= matches!(change, Change::Downgrade);
            return;
        };
        match change {
            Change::None => {}
            Change::Transfer => self.transfers = true,
            Change::Downgrade => self.ask.terms.mode = Mode::Read,
            Change::Limit(limit) => holding.set_limit(limit, now + usable(self.ask.terms.ttl), now),
        }
        holding.confirm(number, now);
    }

    pub(super) fn leave(&mut self, parting: Parting, now: Time) {
        let undo = match &self.phase {
            Phase::Waiting(_) => true,
            Phase::Holding(holding) => {
                telemetry::released(self.name(), holding.token, now.since(holding.since));
                parting == Parting::Undo
            }
            Phase::Leaving(_) => return,
        };
        let terms = &self.ask.terms;
        let lasts = if undo { terms.ttl.max(terms.at_least) } else { terms.ttl };
        let mut leaving = Leaving::new(undo, lasts, now);
        leaving.is_done = parting == Parting::Detach;
        self.enter(Phase::Leaving(leaving));
    }

    pub(super) fn close(&mut self, now: Time) {
        match &mut self.phase {
            Phase::Waiting(_) => self.refuse(&Error::closed(), now),
            Phase::Holding(holding) => {
                holding.lose(Loss::Closed, &self.stub);
                self.leave(Parting::Release, now);
            }
            Phase::Leaving(_) => {}
        }
    }

    fn hold(&mut self, grant: &Grant, now: Time) {
        if let Phase::Waiting(waiting) = &self.phase {
            telemetry::granted(self.name(), grant.token, now.since(waiting.started));
        }
        self.enter(Phase::Holding(Holding::new(grant, self.ask.limit, &self.stub, now)));
        if self.downgrades {
            self.confirm(0, Change::Downgrade, now);
        }
    }

    fn refuse(&mut self, error: &Error, now: Time) {
        self.stub.refuse(error);
        self.leave(Parting::Undo, now);
    }

    fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        // Nothing may overtake an acquire. A refresh or a renewal that lands late does no harm.
        self.in_flight = self.in_flight.filter(|asked| *asked == Asked::Acquire);
    }
}

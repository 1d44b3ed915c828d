//! What claims and queries share: one operation in flight at a time, and pauses between failures.

use std::time::Duration;

use super::claim::{Claim, Stage};
use super::lanes::{Spot, Track};
use super::query::Query;
use super::{Sent, Setback, View};
use crate::clock::Time;
use crate::error::Error;
use crate::protocol::{Failure, Fate, HoldId, Name, Op, Outcome};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Job {
    pub(super) work: Work,
    pub(super) flight: Flight,
    /// The stage that the engine has counted.
    pub(super) stage: Stage,
    /// The timer that the engine has set.
    pub(super) timer: Time,
    /// The next operation goes in a call of its own.
    pub(super) alone: bool,
    not_before: Time,
    pause: Duration,
}

pub(super) enum Work {
    Claim(Claim),
    Query(Query),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flight {
    Idle,
    Ready(Spot),
    /// The number of the call.
    Sent(u64),
}

impl Job {
    pub(super) fn new(work: Work) -> Self {
        Self {
            work,
            flight: Flight::Idle,
            stage: Stage::Asking,
            timer: Time::NEVER,
            alone: false,
            not_before: Time::ZERO,
            pause: Duration::ZERO,
        }
    }

    pub(super) fn name(&self) -> &Name {
        match &self.work {
            Work::Claim(claim) => claim.name(),
            Work::Query(query) => &query.op.name,
        }
    }

    /// Brings the job up to date, and returns its stage.
    pub(super) fn review(&mut self, view: &View) -> Stage {
        match &mut self.work {
            Work::Claim(claim) => {
                claim.review(view);
                if matches!(self.flight, Flight::Sent(_)) && !claim.awaits_reply() {
                    self.flight = Flight::Idle;
                }
                claim.stage()
            }
            Work::Query(query) => {
                query.review(view);
                if query.is_done { Stage::Done } else { Stage::Asking }
            }
        }
    }

    pub(super) fn due(&self) -> (Time, Track) {
        let (due, track) = match &self.work {
            Work::Claim(claim) => claim.due(),
            Work::Query(query) => (Time::ZERO, query.track()),
        };
        (due.max(self.not_before), track)
    }

    pub(super) fn deadline(&self) -> Time {
        match &self.work {
            Work::Claim(claim) => claim.deadline(),
            Work::Query(query) => query.deadline,
        }
    }

    /// Whether its next operation may go in the call that begins with `first`.
    pub(super) fn may_join(&self, first: &Op) -> bool {
        !self.alone && !matches!(&self.work, Work::Query(query) if !query.op.may_join(first))
    }

    pub(super) fn next_op(
        &mut self,
        serial: u64,
        now: Time,
        is_leaving: impl Fn(&Name) -> bool,
    ) -> Op {
        match &mut self.work {
            Work::Claim(claim) => {
                let behind_own_release = !claim.queues() && is_leaving(claim.name());
                let verb = claim.next_verb(now, behind_own_release);
                Op { name: claim.name().clone(), hold: HoldId::Own(serial), verb }
            }
            Work::Query(query) => query.op.clone(),
        }
    }

    pub(super) fn answered(&mut self, outcome: Outcome, sent: Sent, now: Time) {
        if let Outcome::Failed(error) = &outcome {
            return self.set_back(error, Setback { may_have_run: true, refused: true }, now);
        }
        (self.flight, self.alone, self.pause) = (Flight::Idle, false, Duration::ZERO);
        match &mut self.work {
            Work::Claim(claim) => claim.answered(&outcome, sent, now),
            Work::Query(query) => query.answered(outcome),
        }
    }

    pub(super) fn failed(&mut self, failure: &Failure, now: Time) {
        self.alone |= failure.fate == Fate::Split;
        let setback = Setback {
            may_have_run: failure.fate == Fate::Unknown,
            refused: failure.fate == Fate::Refused,
        };
        self.set_back(&failure.error, setback, now);
    }

    fn set_back(&mut self, error: &Error, setback: Setback, now: Time) {
        self.flight = Flight::Idle;
        self.not_before = now + self.pause;
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        match &mut self.work {
            Work::Claim(claim) => claim.failed(error, setback, now),
            Work::Query(query) => query.failed(error, setback),
        }
    }
}

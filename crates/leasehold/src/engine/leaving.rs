//! A hold or a request on its way out of the server.

use std::time::Duration;

use super::{PATIENCE, Setback, Stub};
use crate::clock::Time;
use crate::error::{Error, Loss};
use crate::protocol::{ENTRY_LIFE, Outcome};

/// How often a release that the server refuses is tried.
const REFUSALS: u8 = 3;

pub(super) struct Leaving {
    pub(super) undo: bool,
    started: Time,
    /// When the caller hears that the server is silent. The release goes on after that.
    report_at: Time,
    /// By then the server has dropped the hold by itself.
    give_up_at: Time,
    resent: bool,
    refusals: u8,
    trouble: Option<Error>,
    pub(super) is_done: bool,
}

impl Leaving {
    pub(super) fn new(undo: bool, ttl: Duration, now: Time) -> Self {
        Self {
            undo,
            started: now,
            report_at: now + PATIENCE,
            give_up_at: now + (ttl + ENTRY_LIFE).max(PATIENCE),
            resent: false,
            refusals: 0,
            trouble: None,
            is_done: false,
        }
    }

    pub(super) fn deadline(&self) -> Time {
        self.report_at.min(self.give_up_at)
    }

    pub(super) fn review(&mut self, stub: &Stub, now: Time) {
        if now >= self.report_at {
            self.report_failure(stub, now);
        }
        self.is_done |= now >= self.give_up_at;
    }

    fn report_failure(&mut self, stub: &Stub, now: Time) {
        self.report_at = Time::NEVER;
        let error =
            self.trouble.take().unwrap_or_else(|| Error::no_answer(now.since(self.started)));
        stub.report_release(Err(error.during(format_args!("cannot release {:?}", stub.name()))));
    }

    pub(super) fn answered(&mut self, outcome: &Outcome, stub: &Stub) {
        self.is_done = true;
        // An earlier copy of this release leaves nothing to find.
        stub.report_release(match outcome {
            Outcome::Gone if !self.resent && !self.undo => {
                Err(Error::lost(stub.name().as_str(), Loss::Gone))
            }
            _ => Ok(()),
        });
    }

    pub(super) fn failed(&mut self, error: Error, setback: Setback, stub: &Stub, now: Time) {
        self.resent |= setback.may_have_run;
        self.trouble = Some(error);
        self.refusals += u8::from(setback.refused);
        if self.refusals >= REFUSALS {
            self.report_failure(stub, now);
            self.is_done = true;
        }
    }
}

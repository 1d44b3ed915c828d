//! An operation that holds nothing, and is sent until it is answered.

use futures_channel::oneshot;

use super::{Answer, Setback};
use crate::clock::Time;
use crate::error::{Error, Result};
use crate::protocol::{Op, Outcome};

pub(super) struct Query {
    pub(super) op: Op,
    started: Time,
    pub(super) deadline: Time,
    answer: Option<oneshot::Sender<Result<Answer>>>,
    resent: bool,
    trouble: Option<Error>,
    pub(super) is_done: bool,
}

impl Query {
    pub(super) fn new(
        op: Op,
        deadline: Time,
        answer: Option<oneshot::Sender<Result<Answer>>>,
        now: Time,
    ) -> Self {
        Self { op, started: now, deadline, answer, resent: false, trouble: None, is_done: false }
    }

    pub(super) fn review(&mut self, now: Time) {
        self.is_done |= self.answer.as_ref().is_some_and(oneshot::Sender::is_canceled);
        if now >= self.deadline && !self.is_done {
            let error = self.trouble.take();
            self.finish(Err(error.unwrap_or_else(|| Error::no_answer(now.since(self.started)))));
        }
    }

    pub(super) fn answered(&mut self, outcome: Outcome) {
        self.finish(Ok(Answer { outcome, resent: self.resent }));
    }

    pub(super) fn failed(&mut self, error: &Error, setback: Setback) {
        self.resent |= setback.may_have_run;
        if setback.refused {
            self.finish(Err(error.clone()));
        }
        self.trouble = Some(error.clone());
    }

    pub(super) fn finish(&mut self, result: Result<Answer>) {
        self.is_done = true;
        if let Some(answer) = self.answer.take() {
            // The caller may have gone.
            let _ = answer.send(result);
        }
    }
}

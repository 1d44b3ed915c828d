//! An operation that holds nothing, and is sent until it is answered.

use std::time::Duration;

use futures_channel::oneshot;

use super::lanes::Track;
use super::{Answer, Setback, View};
use crate::clock::Time;
use crate::error::{Error, Result};
use crate::protocol::{Op, Outcome, Verb};

pub(super) struct Query {
    pub(super) op: Op,
    started: Time,
    patience: Duration,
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
        let patience = deadline.since(now);
        Self {
            op,
            started: now,
            patience,
            deadline,
            answer,
            resent: false,
            trouble: None,
            is_done: false,
        }
    }

    pub(super) fn track(&self) -> Track {
        match &self.op.verb {
            Verb::Ping => Track::Refresh,
            Verb::Get { .. } => Track::Read,
            verb if verb.needs_acknowledgement() => Track::Acquire,
            _ => Track::Query,
        }
    }

    pub(super) fn review(&mut self, view: &View) {
        let now = view.now;
        // A cache that took its own backlog for an outage would load most when it is busiest. One
        // shard's answers say nothing of another.
        let is_hasty = matches!(self.op.verb, Verb::Get { .. } | Verb::Fill(_));
        if is_hasty && self.trouble.is_none() && !view.facts.sharded {
            self.deadline = self.deadline.max(view.last_reply + self.patience);
        }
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

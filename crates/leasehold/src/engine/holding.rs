//! A hold from its grant to its release or loss.

use std::time::Duration;

use super::validity::{covering, usable};
use super::waiting::Grant;
use super::{Limit, Stub};
use crate::clock::Time;
use crate::error::Loss;
use crate::protocol::{Outcome, Terms, Verb};
use crate::telemetry;

/// A hold that is released sooner than this after a hand-over costs no call to extend it.
const EXTEND_AFTER: Duration = Duration::from_millis(20);

pub(super) struct Holding {
    pub(super) token: u64,
    pub(super) since: Time,
    valid_until: Time,
    /// When a fixed lease or `max_hold` ends the hold.
    limit: (Time, Loss),
    renew_at: Time,
    /// The lease and the confirmation that the renewal in flight asks for.
    asked: (Duration, u64),
    confirmation_wanted: u64,
    pub(super) is_lost: bool,
}

impl Holding {
    pub(super) fn new(grant: &Grant, limit: Limit, stub: &Stub, now: Time) -> Self {
        let mut holding = Self {
            token: grant.token,
            since: now,
            valid_until: grant.sent + usable(grant.span),
            limit: (Time::NEVER, Loss::Expired),
            renew_at: if grant.provisional { now + EXTEND_AFTER } else { Time::NEVER },
            asked: (Duration::ZERO, 0),
            confirmation_wanted: 0,
            is_lost: false,
        };
        holding.set_limit(limit, holding.valid_until, now);
        holding.plan_renewal(grant.sent, grant.span);
        stub.grant(grant.token, holding.end());
        holding
    }

    pub(super) fn set_limit(&mut self, limit: Limit, lease_end: Time, now: Time) {
        if limit.fixed_lease {
            self.limit = (lease_end, Loss::Expired);
        }
        if let Some(end) =
            limit.max_hold.map(|longest| now + longest).filter(|end| *end < self.limit.0)
        {
            self.limit = (end, Loss::MaxHold);
        }
    }

    fn end(&self) -> (Time, Loss) {
        if self.limit.0 <= self.valid_until {
            self.limit
        } else {
            (self.valid_until, Loss::Expired)
        }
    }

    fn plan_renewal(&mut self, sent: Time, span: Duration) {
        if self.valid_until < self.limit.0 {
            self.renew_at = self.renew_at.min((sent + span / 3).round_down(span / 30));
        }
    }

    pub(super) fn due(&self) -> Time {
        if self.is_lost { Time::NEVER } else { self.renew_at }
    }

    pub(super) fn deadline(&self) -> Time {
        if self.is_lost { Time::NEVER } else { self.end().0 }
    }

    pub(super) fn review(&mut self, stub: &Stub, now: Time) {
        if now >= self.deadline() {
            self.lose(self.end().1, stub);
        }
    }

    pub(super) fn lose(&mut self, loss: Loss, stub: &Stub) {
        if !std::mem::replace(&mut self.is_lost, true) {
            match stub.lose(loss) {
                Loss::Released => {}
                loss => telemetry::lost(stub.name(), self.token, loss),
            }
        }
    }

    pub(super) fn renew_now(&mut self, now: Time) {
        self.renew_at = self.renew_at.min(now);
    }

    pub(super) fn confirm(&mut self, number: u64, now: Time) {
        self.confirmation_wanted = self.confirmation_wanted.max(number);
        self.renew_now(now);
    }

    /// Even a check of a fixed lease writes its deadline, since a snapshot can revive an older one.
    pub(super) fn next_verb(&mut self, terms: &Terms, bar: Duration, now: Time) -> Verb {
        let ttl = terms.ttl.min(covering(self.limit.0.since(now)));
        self.asked = (ttl, self.confirmation_wanted);
        self.renew_at = Time::NEVER;
        Verb::Renew { ttl, mode: terms.mode, bar }
    }

    pub(super) fn renewed(&mut self, outcome: &Outcome, sent: Time, stub: &Stub) {
        match outcome {
            Outcome::Done(token) if *token == self.token => {
                let (ttl, confirmation) = self.asked;
                self.valid_until = self.valid_until.max(sent + usable(ttl));
                self.plan_renewal(sent, ttl);
                if let Err(loss) = stub.renew(self.end(), confirmation) {
                    self.lose(loss, stub);
                }
            }
            Outcome::Revoked => self.lose(Loss::Revoked, stub),
            // Under another token, a late copy of the request has taken the lock anew.
            _ => self.lose(Loss::Gone, stub),
        }
    }
}

//! Putting ready jobs into calls, and handing each job its part of the reply.

use std::time::Duration;

use super::claim::Stage;
use super::job::{Flight, Work};
use super::lanes::LaneId;
use super::watches::Sighting;
use super::{Engine, HEARTBEAT_SERIAL, Sent};
use crate::clock::Time;
use crate::protocol::{Call, Failure, Outcome, Reply};

/// How long a reply may take before its call is sent again on a new connection.
const TIMEOUT: Duration = Duration::from_millis(2500);
/// A restart can leave a connection silent, and holders must hear of it within the grace.
const HOLDERS_TIMEOUT: Duration = Duration::from_secs(1);
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(200);

/// A call on its way. It comes back to the engine with its result.
pub(crate) struct Dispatch {
    pub(crate) call: Call,
    number: u64,
    lane: LaneId,
    sent: Time,
    /// The job of each operation.
    serials: Vec<u64>,
}

impl Engine {
    /// The next call to send. `now` must not be later than its sending.
    pub(crate) fn next_call(&mut self, now: Time) -> Option<Dispatch> {
        self.view.now = now;
        loop {
            let (lane, size) = self.lanes.next_open()?;
            let dispatch = self.fill(lane, size);
            if !dispatch.serials.is_empty() {
                self.lanes.sent(lane, dispatch.serials.len());
                return Some(dispatch);
            }
        }
    }

    fn fill(&mut self, lane: LaneId, size: usize) -> Dispatch {
        self.calls_made += 1;
        let (number, now) = (self.calls_made, self.view.now);
        let (mut ops, mut serials) = (Vec::with_capacity(size), Vec::with_capacity(size));
        let mut timeout = TIMEOUT;
        while ops.len() < size {
            let Some((spot, serial)) = self.lanes.pop(lane) else { break };
            let Some(job) =
                self.jobs.get_mut(&serial).filter(|job| job.flight == Flight::Ready(spot))
            else {
                continue;
            };
            if ops.first().is_some_and(|first| !job.may_join(first)) {
                self.lanes.put_back(spot, serial);
                break;
            }
            if job.stage == Stage::Holding {
                // Leaves time for another try.
                timeout = timeout.min(job.deadline().since(now) / 2);
            }
            // After a failure, calls need the time to open a connection.
            if (job.stage == Stage::Holding || serial == HEARTBEAT_SERIAL) && !self.last_call_failed
            {
                self.answer_due = self.answer_due.min(now + HOLDERS_TIMEOUT);
                timeout = timeout.min(self.answer_due.since(now));
            }
            job.flight = Flight::Sent(number);
            ops.push(job.next_op(serial, now, |name| self.leaving.contains_key(name)));
            serials.push(serial);
            if job.alone {
                break;
            }
        }
        let timeout = timeout.max(SHORTEST_TIMEOUT).max(TIMEOUT.min(2 * self.round_trip));
        let call = Call { ops, facts: self.view.facts, slot: lane.slot, timeout };
        Dispatch { call, number, lane, sent: now, serials }
    }

    pub(crate) fn complete(
        &mut self,
        dispatch: Dispatch,
        result: Result<Reply, Failure>,
        now: Time,
    ) {
        self.view.now = now;
        self.lanes.finished(dispatch.lane, dispatch.serials.len());
        (self.answer_due, self.last_call_failed) = (Time::NEVER, result.is_err());
        let flight = Flight::Sent(dispatch.number);
        match result {
            Ok(reply) => {
                self.view.last_reply = now;
                self.round_trip = now.since(dispatch.sent);
                if reply.epoch != 0 && !dispatch.call.facts.sharded {
                    self.note_epoch(reply.epoch);
                }
                let sent = Sent { at: dispatch.sent, token_floor: reply.token_floor };
                for (serial, outcome) in dispatch.serials.into_iter().zip(reply.outcomes) {
                    self.deliver(serial, flight, outcome, sent);
                }
            }
            Err(failure) => {
                for serial in dispatch.serials {
                    self.update(serial, |job| {
                        if job.flight == flight {
                            job.failed(&failure, now);
                        }
                    });
                }
            }
        }
    }

    fn note_epoch(&mut self, epoch: u64) {
        let before = std::mem::replace(&mut self.epoch, epoch);
        if before != 0 && before != epoch {
            self.doubt_all();
        }
    }

    fn deliver(&mut self, serial: u64, flight: Flight, outcome: Outcome, sent: Sent) {
        let now = self.view.now;
        let (mut sighted, mut missed_grant) = (None, false);
        self.update(serial, |job| {
            if job.flight != flight {
                return;
            }
            let seen = match &outcome {
                Outcome::Blocked(blocked) => Some((Some(blocked.obstacle), blocked.retry_in)),
                Outcome::Done(ms) => Some((None, Duration::from_millis(*ms))),
                _ => None,
            };
            let was_handed_over =
                matches!(outcome, Outcome::Done(token) if token <= sent.token_floor);
            let was_untold = matches!(&job.work, Work::Claim(claim) if claim.is_untold(now));
            job.answered(outcome, sent, now);
            missed_grant = was_handed_over
                && was_untold
                && matches!(&job.work, Work::Claim(claim) if claim.stage() == Stage::Holding);
            if let (Work::Claim(claim), Some((obstacle, retry_in))) = (&job.work, seen)
                && claim.stage() == Stage::Queued
            {
                sighted = Some((
                    claim.name().clone(),
                    Sighting { mode: claim.mode(), obstacle, retry_in },
                ));
            }
        });
        if missed_grant {
            self.view.reception.missed_grant(now);
        }
        if let Some((name, sighting)) = sighted {
            self.watches.sighted(&name, sighting, &self.view, &mut self.timers);
        }
    }
}

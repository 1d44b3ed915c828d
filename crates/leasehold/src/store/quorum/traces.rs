//! What one member may have of this client's holds, and what is owed to it.

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::protocol::{Failure, Fate, HoldId, Op, Outcome, Verb};

#[derive(Default)]
pub(super) struct Traces {
    /// When each hold that the member may have ends by itself.
    holds: FxHashMap<u64, Instant>,
    /// The releases and retractions that have not got through, one for each hold.
    debts: FxHashMap<u64, Op>,
}

impl Traces {
    /// Whether the member certainly has none of the votes that `ops` would take back.
    pub(super) fn is_needless(&self, ops: &[Op]) -> bool {
        ops.iter().all(|op| match (&op.verb, &op.hold) {
            (Verb::Retract { .. }, HoldId::Own(serial)) => !self.holds.contains_key(serial),
            _ => false,
        })
    }

    pub(super) fn record(&mut self, ops: &[Op], answer: Result<&[Outcome], &Failure>) {
        let now = Instant::now();
        // A hold that was passed on as a handle is never released here.
        if self.holds.len() == self.holds.capacity() {
            self.holds.retain(|_, end| *end > now);
            self.holds.reserve(self.holds.len());
        }
        for (index, op) in ops.iter().enumerate() {
            let HoldId::Own(serial) = op.hold else { continue };
            let may_hold = match answer {
                Ok(outcomes) => matches!(outcomes.get(index), Some(Outcome::Done(_))),
                Err(failure) => failure.fate == Fate::Unknown,
            };
            match &op.verb {
                Verb::Vote { terms } | Verb::Adopt { terms, .. } if may_hold => {
                    self.holds.insert(serial, now + terms.ttl.max(terms.at_least));
                }
                Verb::Renew { ttl, .. } if may_hold => drop(self.holds.insert(serial, now + *ttl)),
                Verb::Release(_) | Verb::Retract { .. } => {
                    let was_there = self.holds.remove(&serial).is_some();
                    let is_owed = answer.is_err_and(|failure| failure.fate != Fate::Refused);
                    if is_owed && (was_there || self.debts.contains_key(&serial)) {
                        self.debts.insert(serial, op.clone());
                    }
                }
                _ => {}
            }
        }
    }

    pub(super) fn has_debts(&self) -> bool {
        !self.debts.is_empty()
    }

    pub(super) fn take_debts(&mut self, count: usize) -> Vec<(u64, Op)> {
        self.debts.extract_if(|_, _| true).take(count).collect()
    }

    /// Takes back debts that could not be paid. A newer one for the same hold stands.
    pub(super) fn restore_debts(&mut self, debts: Vec<(u64, Op)>) {
        for (serial, op) in debts {
            self.debts.entry(serial).or_insert(op);
        }
    }
}

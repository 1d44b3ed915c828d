//! Releases do not wait for replicas, so a failover can bring a released hold back for a whole
//! lease. The latest ones are kept, to be sent again to a new primary.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use crate::protocol::{Call, Facts, Op, Verb};

const MOST: usize = 4096;
const OPS_PER_CALL: usize = 64;
const CALL_TIMEOUT: Duration = Duration::from_millis(2500);

#[derive(Default)]
pub(in crate::store) struct Releases(VecDeque<(Instant, Op)>);

impl Releases {
    /// By then a hold with the default lease has ended by itself.
    pub(in crate::store) const KEPT_FOR: Duration = Duration::from_secs(30);

    pub(in crate::store) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::store) fn note(&mut self, call: &Call, now: Instant) {
        for op in call.ops.iter().filter(|op| matches!(op.verb, Verb::Release(_))) {
            if self.0.len() == MOST {
                self.0.pop_front();
            }
            self.0.push_back((now, op.clone()));
        }
    }

    pub(in crate::store) fn forget_old(&mut self, now: Instant) {
        self.0.retain(|(at, _)| now - *at < Self::KEPT_FOR);
        self.0.shrink_to_fit();
    }

    /// The latest come first, since they are the likeliest to have been lost.
    pub(in crate::store) fn into_calls(self, facts: Facts) -> Vec<Call> {
        let mut calls: Vec<Call> = Vec::new();
        let mut latest_for_slot = BTreeMap::new();
        for (_, op) in self.0.into_iter().rev() {
            let slot = facts.sharded.then(|| op.name.slot());
            match latest_for_slot.get(&slot).and_then(|index| calls.get_mut::<usize>(*index)) {
                Some(call) if call.ops.len() < OPS_PER_CALL => call.ops.push(op),
                _ => {
                    latest_for_slot.insert(slot, calls.len());
                    calls.push(Call { ops: vec![op], facts, slot, timeout: CALL_TIMEOUT });
                }
            }
        }
        calls
    }
}

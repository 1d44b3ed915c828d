//! Whether the counters kept every increment that they acknowledged.

use std::collections::HashSet;

use leasehold_faults_workload::resource;

use super::{Check, Verdict};
use crate::history::History;

/// An increment is lost if another wrote the same value, or if the counter ended below it.
pub(super) fn check(history: &History, verdict: &mut Verdict) {
    let mut written = HashSet::new();
    for update in &history.updates {
        let key = resource::key(&update.name, update.fenced);
        let last = history.counters.get(&key).copied().unwrap_or(0);
        let is_lost = update.value > last || !written.insert((key, update.value));
        if !update.fenced {
            verdict.unfenced.0 += 1;
            verdict.unfenced.1 += usize::from(is_lost);
        } else if is_lost {
            verdict.object(Check::LostUpdate, format!("{} = {}", update.name, update.value));
        }
    }
}

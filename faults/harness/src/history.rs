//! All that happened in one run, on the clock that every process of the machine shares.

use std::collections::{BTreeMap, HashMap};

use leasehold_faults_workload::protocol::{Hold, State, Update};

use crate::schedule::Kind;

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) kind: Kind,
    /// What it struck, in words.
    pub(crate) target: String,
    pub(crate) began: i64,
    pub(crate) healed: i64,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) began: i64,
    /// By name.
    pub(crate) holds: BTreeMap<String, Vec<Hold>>,
    /// Where the holds are that will be reported again.
    open: HashMap<(u64, String), usize>,
    pub(crate) faults: Vec<Fault>,
    /// The names that must be granted again soon after each fault.
    pub(crate) quick_names: Vec<String>,
    pub(crate) updates: Vec<Update>,
    /// The value of each counter at the end, by its key.
    pub(crate) counters: HashMap<String, u64>,
    /// The workers with a request that never ended.
    pub(crate) stuck: Vec<String>,
    /// The keys and channels that the servers still had at the end.
    pub(crate) leftovers: Vec<String>,
    pub(crate) surprises: Vec<String>,
}

impl History {
    /// A later report of a hold replaces the earlier one.
    pub(crate) fn note(&mut self, hold: Hold) {
        let holds = self.holds.entry(hold.name.clone()).or_default();
        let key = (hold.id, hold.name.clone());
        let index = self.open.remove(&key).unwrap_or(holds.len());
        if hold.state == State::Held {
            self.open.insert(key, index);
        }
        match holds.get_mut(index) {
            Some(earlier) => *earlier = hold,
            None => holds.push(hold),
        }
    }

    /// Puts each name's holds in the order of their grants, which the checks count on.
    pub(crate) fn close(&mut self) {
        self.open.clear();
        self.holds.values_mut().for_each(|holds| holds.sort_by_key(|hold| hold.granted));
    }

    pub(crate) fn fault_before(&self, time: i64) -> Option<&Fault> {
        self.faults.iter().rfind(|fault| fault.began <= time)
    }

    pub(crate) fn seconds(&self, time: i64) -> f64 {
        (time - self.began) as f64 / 1e9
    }
}

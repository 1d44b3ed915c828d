//! First come, first served, and nothing left behind: what can be seen on the server.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Referee;
use crate::protocol::{Call, HoldId, Name, Op, Outcome, Reply, Verb};
use crate::simulation::scene::ms;
use crate::simulation::world::{Hold, Server};

/// How long an undo or a release may take where nothing goes wrong.
const TIDYING: Duration = ms(100);
/// How long a waiter may take to find out that a hold has ended without a release.
const NOTICING: Duration = ms(1100);

/// The referee's own record of a name, made from the requests in the order in which they ran.
#[derive(Default)]
pub(super) struct Queue {
    /// Each request's number in that order.
    arrivals: BTreeMap<String, u64>,
    waiters: BTreeMap<u64, Waiter>,
    tokens: BTreeSet<u64>,
    revoked_at: Option<Duration>,
    /// Since when audits have found it free in front of a waiter.
    stalled_since: Option<Duration>,
}

#[derive(Debug)]
struct Waiter {
    process: usize,
    since: Duration,
}

impl Referee {
    pub(in crate::simulation) fn served(
        &mut self,
        process: usize,
        call: &Call,
        reply: &Reply,
        server: &mut Server,
    ) {
        self.tally.calls += 1;
        if self.is_retired(process) {
            // Nobody is left to undo it, so it may block for a lease.
            self.disturb(process, self.longest_lease);
        }
        for (op, outcome) in call.ops.iter().zip(&reply.outcomes) {
            assert!(!matches!(outcome, Outcome::Failed(_)), "{op:?} failed: {outcome:?}");
            self.note_op(process, op, outcome);
        }
        for name in BTreeSet::from_iter(call.ops.iter().map(|op| &op.name)) {
            if self.queues.contains_key(name) {
                let is_release = |op: &Op| op.name == *name && matches!(op.verb, Verb::Release(_));
                let holds = server.holds(name);
                let is_freed = holds.is_empty() && call.ops.iter().any(is_release);
                self.check_holds(name.as_str(), &holds);
                self.check_order(name, holds);
                let skipped = self.first_waiter(name).filter(|_| is_freed);
                assert!(skipped.is_none(), "never served: {name:?} was not handed to {skipped:?}");
            }
        }
    }

    fn note_op(&mut self, process: usize, op: &Op, outcome: &Outcome) {
        let id = |serial| format!("{}{serial}", self.processes[process].id_prefix);
        match (&op.verb, &op.hold) {
            (Verb::Acquire { place, .. }, HoldId::Own(serial)) => {
                let (id, queue) = (id(serial), self.queues.entry(op.name.clone()).or_default());
                if let Entry::Vacant(arrival) = queue.arrivals.entry(id) {
                    let is_blocked = matches!(outcome, Outcome::Blocked(_));
                    self.tally.requests += 1;
                    self.tally.blocked += u64::from(is_blocked);
                    arrival.insert(self.tally.requests);
                    if is_blocked && place.is_some() {
                        queue
                            .waiters
                            .insert(self.tally.requests, Waiter { process, since: self.now });
                    }
                }
            }
            (Verb::Release(_), HoldId::Own(serial)) => {
                if let Some(queue) = self.queues.get_mut(&op.name)
                    && let Some(arrival) = queue.arrivals.get(&id(serial))
                {
                    queue.waiters.remove(arrival);
                }
            }
            (Verb::Revoke { .. }, _) => {
                self.queues.entry(op.name.clone()).or_default().revoked_at = Some(self.now);
            }
            (Verb::Invalidate(entry), _) => self.note_void(entry.value.key()),
            _ => {}
        }
    }

    fn check_order(&mut self, name: &Name, mut holds: Vec<Hold>) {
        holds.sort_by_key(|hold| hold.token);
        for hold in holds {
            let queue = self.queues.get_mut(name).unwrap();
            if queue.tokens.insert(hold.token) {
                queue.stalled_since = None;
                let arrival = queue.arrivals[&hold.id];
                queue.waiters.remove(&arrival);
                let passed = self.first_waiter(name).filter(|(first, _)| **first < arrival);
                assert!(
                    passed.is_none(),
                    "out of order: {} passed {passed:?} on {name:?}",
                    hold.id
                );
            }
        }
    }

    /// The first of those that no fault has touched.
    fn first_waiter(&self, name: &Name) -> Option<(&u64, &Waiter)> {
        let mut waiters = self.queues[name].waiters.iter();
        waiters.find(|(_, waiter)| !self.was_disturbed(waiter.process, waiter.since))
    }

    pub(in crate::simulation) fn was_revoked(&self, name: &str, since: Duration) -> bool {
        let mut queues = self.queues.iter();
        queues.any(|(key, queue)| key.as_str() == name && queue.revoked_at >= Some(since))
    }

    pub(in crate::simulation) fn audit(&mut self, server: &mut Server) {
        for name in Vec::from_iter(self.queues.keys().cloned()) {
            let mut holds = server.holds(&name);
            holds.retain(|hold| !server.has_lapsed(&name, hold));
            self.check_holds(name.as_str(), &holds);
            let is_stalled = holds.is_empty() && self.first_waiter(&name).is_some();
            let stalled_since = &mut self.queues.get_mut(&name).unwrap().stalled_since;
            *stalled_since = is_stalled.then_some(stalled_since.unwrap_or(self.now));
            let is_overdue = stalled_since.is_some_and(|since| self.now > since + NOTICING);
            assert!(!is_overdue, "never served: {name:?} stays free in front of a waiter");

            for id in holds.into_iter().map(|hold| hold.id).chain(server.waiters(&name)) {
                assert!(self.is_wanted(&name, &id), "left behind on {name:?}: {id}");
            }
        }
    }

    fn is_wanted(&self, name: &Name, id: &str) -> bool {
        let process =
            self.processes.iter().position(|each| id.starts_with(&each.id_prefix)).unwrap();
        let (standing, lately) = (&self.processes[process], self.now.saturating_sub(TIDYING));
        // A cache's lock has a name of its own, which contains the entry's.
        let mut uses = standing.uses.iter().filter(|(used, _)| name.as_str().contains(**used));
        // A scenario that is written by hand reports no uses.
        standing.uses.is_empty()
            || self.was_disturbed(process, lately)
            || uses.any(|(_, used)| used.operations > 0 || used.lingers_until >= lately)
    }
}

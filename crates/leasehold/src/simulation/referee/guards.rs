//! One holder, rising tokens, and final loss: what callers see of their guards.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Referee;
use crate::simulation::scene::ms;
use crate::simulation::world::Hold;
use crate::{Lease, Mode};

/// One name of a guard that was handed to a caller.
#[derive(Clone, Copy, Debug)]
pub(in crate::simulation) struct Grant {
    pub(in crate::simulation) process: usize,
    /// Only the guards of one operation have the same owner.
    pub(in crate::simulation) operation: u64,
    pub(in crate::simulation) name: &'static str,
    pub(in crate::simulation) mode: Mode,
    pub(in crate::simulation) token: u64,
    pub(in crate::simulation) asked_at: Duration,
    pub(in crate::simulation) at_least: Duration,
}

struct Live {
    grant: Grant,
    lease: Lease,
    is_lost: bool,
}

#[derive(Default)]
pub(super) struct Guards {
    live: BTreeMap<u64, Live>,
    /// Each with the time at which it was handed out.
    past: BTreeMap<&'static str, Vec<(Grant, Duration)>>,
    /// When the server first showed each token.
    issued: BTreeMap<u64, Duration>,
}

impl Referee {
    /// Returns the number by which the guard is known from now on.
    pub(in crate::simulation) fn handed_out(&mut self, grant: Grant, lease: Lease) -> u64 {
        assert!(lease.check().is_ok(), "handed out after its loss: {grant:?}");
        self.tally.guards += 1;
        self.guards.live.insert(self.tally.guards, Live { grant, lease, is_lost: false });
        self.check_guards();
        let past = self.guards.past.get(grant.name).map_or(&[][..], Vec::as_slice);
        if !past.iter().any(|(earlier, _)| is_same_hold(earlier, &grant)) {
            past.iter().for_each(|(earlier, at)| self.check_succession(earlier, *at, &grant));
        }
        self.guards.past.entry(grant.name).or_default().push((grant, self.now));
        self.tally.guards
    }

    pub(in crate::simulation) fn downgraded(&mut self, guard: u64) {
        self.guards.live.get_mut(&guard).unwrap().grant.mode = Mode::Read;
    }

    pub(in crate::simulation) fn given_up(&mut self, guard: u64) {
        self.tally.lost += u64::from(self.guards.live.remove(&guard).unwrap().is_lost);
    }

    fn note_losses(&mut self) {
        for live in self.guards.live.values_mut() {
            let is_lost = live.lease.remaining().is_zero();
            assert!(is_lost || !live.is_lost, "valid again after its loss: {:?}", live.grant);
            live.is_lost = is_lost;
        }
    }

    /// The guards of a paused process count too, since it may wake at any moment.
    pub(in crate::simulation) fn check_guards(&mut self) {
        self.note_losses();
        let valid = || self.valid().filter(|grant| !self.cannot_know(grant));
        for (index, grant) in valid().enumerate() {
            let mut permits = 0;
            let others = valid().take(index).filter(|other| other.name == grant.name);
            let mut counted = vec![];
            for other in others.filter(|other| !is_same_hold(other, grant)) {
                assert!(may_share(other.mode, grant.mode), "two holders: {other:?} and {grant:?}");
                if !counted.contains(&other.token) {
                    counted.push(other.token);
                    permits += other.mode.permits().0;
                }
            }
            let (count, limit) = grant.mode.permits();
            assert!(permits + count <= limit, "two holders: {permits} permits beside {grant:?}");
        }
    }

    /// The holder hears first: the server has the hold of every valid guard, unless it forgot.
    pub(super) fn check_holds(&mut self, name: &str, holds: &[Hold]) {
        self.note_losses();
        for hold in holds {
            self.guards.issued.entry(hold.token).or_insert(self.now);
        }
        for grant in self.valid().filter(|grant| grant.name == name) {
            let is_there = holds.iter().any(|hold| hold.token == grant.token);
            let was_forgotten = self.forgot_at >= Some(self.granted_at(grant));
            assert!(is_there || was_forgotten, "valid without a hold on the server: {grant:?}");
        }
    }

    fn check_succession(&self, earlier: &Grant, handed_out: Duration, grant: &Grant) {
        let may_share = may_share(earlier.mode, grant.mode);
        let must_rise = !may_share || handed_out < grant.asked_at;
        let has_risen = grant.token > earlier.token || (!must_rise && grant.token != earlier.token);
        assert!(has_risen || self.cannot_know(grant), "the token fell: {earlier:?} to {grant:?}");

        if !may_share && !earlier.at_least.is_zero() && has_risen {
            let granted = self.granted_at(earlier);
            let is_kept = self.granted_at(grant) + ms(1) >= granted + earlier.at_least;
            let is_void = self.forgot_at >= Some(granted) || self.was_revoked(grant.name, granted);
            assert!(is_kept || is_void, "hold_at_least was cut short: {earlier:?} by {grant:?}");
        }
    }

    fn valid(&self) -> impl Iterator<Item = &Grant> {
        self.guards.live.values().filter(|live| !live.is_lost).map(|live| &live.grant)
    }

    fn granted_at(&self, grant: &Grant) -> Duration {
        *self.guards.issued.get(&grant.token).unwrap_or_else(|| panic!("never granted: {grant:?}"))
    }

    /// The one excuse for two holders: a restart erased the hold, another fault may have kept that
    /// from its holder, and the grace is shorter than a lease.
    fn cannot_know(&self, grant: &Grant) -> bool {
        self.restart_grace < self.longest_lease
            && self.restarts.iter().any(|&restart| {
                self.granted_at(grant) <= restart
                    && self.processes[grant.process].disturbed_until >= Some(restart)
            })
    }
}

fn is_same_hold(a: &Grant, b: &Grant) -> bool {
    (a.operation, a.token) == (b.operation, b.token)
}

fn may_share(a: Mode, b: Mode) -> bool {
    match (a, b) {
        (Mode::Permits { count, limit }, Mode::Permits { count: more, .. }) => {
            count + more <= limit
        }
        _ => (a, b) == (Mode::Read, Mode::Read),
    }
}

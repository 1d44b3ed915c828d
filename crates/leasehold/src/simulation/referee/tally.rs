//! How much a run has exercised.

use std::fmt;
use std::ops::AddAssign;

#[derive(Clone, Default)]
pub(in crate::simulation) struct Tally {
    pub(in crate::simulation) operations: u64,
    pub(in crate::simulation) dropped: u64,
    pub(in crate::simulation) faults: u64,
    pub(super) calls: u64,
    pub(super) requests: u64,
    pub(super) blocked: u64,
    pub(super) guards: u64,
    pub(super) lost: u64,
    pub(super) loads: u64,
}

impl Tally {
    pub(in crate::simulation) fn is_mostly_contended(&self) -> bool {
        2 * self.blocked > self.requests
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.operations += other.operations;
        self.dropped += other.dropped;
        self.faults += other.faults;
        self.calls += other.calls;
        self.requests += other.requests;
        self.blocked += other.blocked;
        self.guards += other.guards;
        self.lost += other.lost;
        self.loads += other.loads;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operations, dropped, faults, calls, requests, blocked, guards, lost, loads } =
            self;
        write!(
            f,
            "{operations} operations ({dropped} dropped), {faults} faults, {calls} calls, \
             {requests} requests ({blocked} contended), {guards} guards ({lost} lost), {loads} loads"
        )
    }
}

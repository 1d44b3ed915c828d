//! What differs from seed to seed. Each seed has only some operations and some faults, since rare
//! combinations are found sooner when the rest is out of the way.

use std::time::Duration;

use super::scene::{chance, ms, pick};
use super::workload::Operation;
use super::world::FaultKind;
use crate::protocol::{Eviction, Facts};

pub(super) struct Plan {
    pub(super) processes: usize,
    pub(super) workers: usize,
    /// How many operations all workers start together.
    pub(super) operations: usize,
    /// A kind that is listed twice is twice as likely.
    pub(super) mix: Vec<Operation>,
    pub(super) leases: Vec<Duration>,
    pub(super) serves_stale: bool,
    pub(super) restart_grace: Duration,
    pub(super) facts: Facts,
    pub(super) answers_info: bool,
    /// The longest way of a message that no fault touches.
    pub(super) latency: Duration,
    /// How far a client's clock may run fast or slow, as a fraction.
    pub(super) drift: f64,
    pub(super) faults: Vec<FaultKind>,
    pub(super) longest_calm: Duration,
}

/// The stage for a scenario that is written by hand: nothing happens by itself.
impl Default for Plan {
    fn default() -> Self {
        Self {
            processes: 0,
            workers: 0,
            operations: 0,
            mix: Vec::new(),
            leases: vec![ms(30_000)],
            serves_stale: false,
            restart_grace: ms(2000),
            facts: Facts::default(),
            answers_info: true,
            latency: ms(1),
            drift: 0.0,
            faults: Vec::new(),
            longest_calm: Duration::ZERO,
        }
    }
}

impl Plan {
    pub(super) fn random() -> Self {
        let mut mix = Operation::ALL.to_vec();
        for _ in 0..fastrand::usize(1..=2) {
            mix.extend([pick(Operation::CONTENDED); 24]);
        }
        let facts = Facts {
            sharded: chance(0.1),
            replicated: chance(0.15),
            eviction: if chance(0.2) { Eviction::Expiring } else { Eviction::Never },
            ..Facts::default()
        };
        let is_possible = |kind: &FaultKind| match kind {
            FaultKind::Evict => facts.eviction == Eviction::Expiring,
            // A sharded store notices restarts itself, and stores are not simulated.
            FaultKind::Restart => !facts.sharded,
            _ => true,
        };
        let share = pick(&[0.0, 0.2, 0.2, 0.5, 0.5, 0.5, 1.0, 1.0]);
        let faults = FaultKind::ALL.iter().copied().filter(is_possible);
        let leases = [100, 300, 600, 1000, 1000, 2000, 2000, 4000, 8000, 30_000];
        let mut plan = Self {
            processes: fastrand::usize(2..=5),
            workers: fastrand::usize(3..=5),
            operations: 200,
            mix,
            leases: (0..fastrand::usize(1..=3)).map(|_| ms(pick(&leases))).collect(),
            serves_stale: chance(0.3),
            facts,
            answers_info: facts.sharded || chance(0.8),
            latency: Duration::from_micros(pick(&[100, 1000, 3000])),
            drift: pick(&[0.0, 0.001, 0.009]),
            faults: faults.filter(|_| chance(share)).collect(),
            longest_calm: ms(pick(&[500, 2000, 2000, 6000])),
            ..Self::default()
        };
        if chance(0.4) {
            plan.restart_grace = plan.longest_lease();
        }
        plan
    }

    pub(super) fn longest_lease(&self) -> Duration {
        self.leases.iter().copied().max().unwrap_or_default()
    }
}

//! The faults, and their order for a seed.

use fastrand::Rng;

use crate::site::Topology;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Kind {
    /// SIGKILL to a worker, which is then started anew
    KillWorker,
    /// SIGSTOP to a worker, for longer than its short leases
    PauseWorker,
    /// SIGSTOP to a worker, for up to about a short lease
    StallWorker,
    /// SIGKILL to the `leasehold run` whose job is running
    KillCommand,
    /// SIGSTOP to the same, for longer than its lease
    PauseCommand,
    /// A worker's wall clock jumps by up to a day, either way
    StepClock,
    /// Connections are closed
    CutLinks,
    /// Connections are closed, and new ones refused
    RefuseLinks,
    /// Nothing gets through, and it all arrives late
    BlackHole,
    /// Open connections go silent while new ones work, and old requests arrive after newer ones
    StaleLinks,
    /// No published message gets through
    LoseMessages,
    /// Requests get through, and their replies are lost
    LoseReplies,
    /// Up to 400 ms each way
    Delay,
    /// SIGSTOP to a server or a sentinel
    PauseServer,
    /// SIGKILL to a primary, which comes back with no data
    RestartEmpty,
    /// SIGKILL to a primary, which comes back with an older snapshot
    RestartStale,
    /// A primary saves, stops and comes back
    RestartSaved,
    /// `SCRIPT FLUSH` on every server
    FlushScripts,
    /// A primary is over its `maxmemory`, and evicts if its policy lets it
    FillMemory,
    /// SIGKILL to a replica or a sentinel, or a quorum's member stops with its data, for a while
    KillSpare,
    /// SIGKILL to a primary, until a replica has its place
    KillPrimary,
    /// SIGSTOP to a primary, which wakes after a replica has its place
    FreezePrimary,
    /// A primary keeps its clients, and loses every other server
    IsolatePrimary,
    /// A failover on an operator's order, while the primary is well
    Switchover,
    /// A lock's slot moves to another primary
    Reshard,
}

impl Kind {
    pub(crate) fn applies_to(self, topology: Topology) -> bool {
        match self {
            Self::KillSpare => topology != Topology::Server,
            Self::KillPrimary | Self::FreezePrimary | Self::IsolatePrimary | Self::Switchover => {
                matches!(topology, Topology::Sentinel | Topology::Cluster)
            }
            Self::Reshard => topology == Topology::Cluster,
            _ => true,
        }
    }

    /// Whether it strikes a host alone, or is a milder form of another kind.
    pub(crate) fn is_minor(self) -> bool {
        use Kind::*;
        self <= StepClock
            || matches!(self, CutLinks | RefuseLinks | Delay | PauseServer | RestartSaved)
    }

    /// Whether a server can forget a hold through it.
    pub(crate) fn erases(self) -> bool {
        matches!(self, Self::RestartEmpty | Self::RestartStale | Self::FillMemory)
    }

    pub(crate) fn label(self) -> String {
        let value = clap::ValueEnum::to_possible_value(&self);
        value.map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// Every kind once in a random order, again and again. Each fault has a generator of its own, so
/// what one draws does not change the next.
pub(crate) fn schedule(kinds: &[Kind], seed: u64) -> impl Iterator<Item = (Kind, Rng)> {
    let mut random = Rng::with_seed(seed);
    let rounds = std::iter::repeat_with(move || {
        let mut round: Vec<_> = kinds.iter().map(|kind| (*kind, random.fork())).collect();
        random.shuffle(&mut round);
        round
    });
    rounds.take_while(|round| !round.is_empty()).flatten()
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn a_seed_fixes_the_schedule_and_each_round_has_every_kind() {
        let kinds = Kind::value_variants();
        let round = |seed| -> Vec<_> { schedule(kinds, seed).take(kinds.len()).collect() };
        assert_eq!(round(1), round(1));
        assert_ne!(round(1), round(2));
        let mut seen: Vec<_> = round(1).into_iter().map(|(kind, _)| kind).collect();
        seen.sort();
        assert_eq!(seen, kinds);
    }
}

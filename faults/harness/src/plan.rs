//! Which runs there are, and what each must show.

use std::fmt;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::check::{Check, Verdict};
use crate::schedule::Kind;
use crate::site::Topology;
use crate::tasks::Mix;

/// What a full run must reach with Leasehold, the controls aside.
pub(crate) const FULL_FAULTS: usize = 1000;
pub(crate) const FULL_GRANTS: usize = 1_000_000;

/// Nine pauses in ten catch a worker between a read and a write.
const CONTROL_PAUSES: usize = 8;

#[derive(Args)]
pub(crate) struct Choice {
    /// Run 1,000 faults, and rslock and rlock too. The default is a short round
    #[arg(long)]
    pub(crate) full: bool,
    /// Fixes each run's faults, their targets and their lengths
    #[arg(long, default_value_t = 1)]
    pub(crate) seed: u64,
    /// Only the runs whose name contains one of these, such as `leasehold-cluster` or `control`
    #[arg(long, value_delimiter = ',')]
    pub(crate) runs: Vec<String>,
    /// Only these faults, in every run but the controls
    #[arg(long, value_delimiter = ',')]
    pub(crate) kinds: Vec<Kind>,
    /// How many faults each of those runs gets
    #[arg(long)]
    pub(crate) faults: Option<usize>,
}

/// `scripts/faults` builds or finds these.
#[derive(Args)]
pub(crate) struct Programs {
    #[arg(long, hide = true)]
    pub(crate) leasehold: PathBuf,
    #[arg(long, hide = true)]
    pub(crate) peers: PathBuf,
    #[arg(long, hide = true)]
    pub(crate) libfaketime: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Library {
    Leasehold,
    Recipe,
    Rslock,
    Rlock,
}

impl Library {
    pub(crate) fn is_peer(self) -> bool {
        matches!(self, Self::Rslock | Self::Rlock)
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

pub(crate) struct Plan {
    pub(crate) library: Library,
    pub(crate) topology: Topology,
    pub(crate) evicts: bool,
    pub(crate) is_control: bool,
    is_full: bool,
    pub(crate) seed: u64,
    pub(crate) kinds: Vec<Kind>,
    pub(crate) faults: usize,
}

impl Plan {
    pub(crate) fn name(&self) -> String {
        let place = if self.is_control { "control".into() } else { format!("{:?}", self.topology) };
        let evicts = if self.evicts { "-evicting" } else { "" };
        format!("{}-{}{evicts}", self.library, place.to_lowercase())
    }

    pub(crate) fn mix(&self) -> Mix {
        if self.library != Library::Leasehold || self.topology == Topology::Quorum {
            Mix::Mutexes
        } else if self.is_full && !self.is_control {
            Mix::Heavy
        } else {
            Mix::Light
        }
    }

    pub(crate) fn counts_for_the_total(&self) -> bool {
        self.library == Library::Leasehold && !self.is_control
    }

    /// Why the run fails, if it does. The peers are only reported.
    pub(crate) fn objection(&self, verdict: &Verdict) -> Option<&'static str> {
        if verdict.grants == 0 {
            Some("nothing was granted")
        } else if self.library == Library::Leasehold && !verdict.violations.is_empty() {
            Some("a promise was broken")
        } else if self.is_control && verdict.unfenced.1 == 0 {
            Some("the checker saw no lost update where tokens are ignored")
        } else if self.library == Library::Recipe && verdict.count(Check::TwoHolders) == 0 {
            Some("the checker saw no second holder under the bare recipe")
        } else {
            None
        }
    }
}

impl Choice {
    pub(crate) fn plans(&self) -> Vec<Plan> {
        use Topology::*;
        let mut pairs: Vec<_> =
            Topology::value_variants().iter().map(|place| (Library::Leasehold, *place)).collect();
        if self.full {
            pairs.extend([(Library::Rslock, Server), (Library::Rslock, Quorum)]);
            pairs.push((Library::Rlock, Server));
        }
        let mut plans = Vec::new();
        for (library, topology) in pairs {
            // A short round has one run for each topology, and the seed says which of them evict.
            let short = [(self.seed ^ topology as u64) & 1 == 0];
            for &evicts in if self.full { &[false, true][..] } else { &short } {
                plans.push(self.plan(library, topology, evicts));
            }
        }
        plans.extend([Library::Leasehold, Library::Recipe].map(|library| Plan {
            is_control: true,
            kinds: vec![Kind::PauseWorker],
            faults: CONTROL_PAUSES,
            ..self.plan(library, Server, false)
        }));
        let is_chosen = |plan: &Plan| self.runs.iter().any(|part| plan.name().contains(part));
        plans.retain(|plan| self.runs.is_empty() || is_chosen(plan));
        plans
    }

    /// The schedule does not depend on the library.
    fn plan(&self, library: Library, topology: Topology, evicts: bool) -> Plan {
        let mut kinds = self.kinds.clone();
        if kinds.is_empty() {
            kinds.extend(Kind::value_variants());
            // A short round leaves the minor faults to one server.
            kinds.retain(|kind| self.full || topology == Topology::Server || !kind.is_minor());
        }
        kinds.retain(|kind| kind.applies_to(topology));
        let faults = match topology {
            _ if !self.full => kinds.len(),
            // A failover takes longer than any other fault.
            Topology::Sentinel | Topology::Cluster => 100,
            Topology::Server | Topology::Quorum => 155,
        };
        let seed = self.seed.wrapping_mul(8).wrapping_add(2 * topology as u64 + u64::from(evicts));
        let faults = self.faults.unwrap_or(faults);
        Plan {
            library,
            topology,
            evicts,
            is_control: false,
            is_full: self.full,
            seed,
            kinds,
            faults,
        }
    }

    /// Whether this is the whole of a full run, which must reach its totals.
    pub(crate) fn is_whole(&self) -> bool {
        self.full && self.runs.is_empty() && self.kinds.is_empty() && self.faults.is_none()
    }
}

//! The promises, as checks that panic.
//!
//! Some promises hold only where no fault interferes. So the referee is told whom each fault
//! touches, and excuses those and nobody else.

mod cache;
mod guards;
mod queues;
mod tally;

use std::collections::BTreeMap;
use std::time::Duration;

use self::cache::Entries;
pub(super) use self::guards::Grant;
use self::guards::Guards;
use self::queues::Queue;
pub(super) use self::tally::Tally;
use super::plan::Plan;
use super::scene::ms;
use super::world::{Memory, Threads};
use crate::protocol::Name;

/// How long a fault can still be felt: a call times out, and an entry lapses.
const AFTERMATH: Duration = ms(4000);

#[derive(Default)]
pub(super) struct Referee {
    pub(super) now: Duration,
    pub(super) tally: Tally,
    longest_lease: Duration,
    restart_grace: Duration,
    processes: Vec<Standing>,
    /// Until when the server's own faults touch everybody.
    upheaval_until: Option<Duration>,
    restarts: Vec<Duration>,
    /// When the server last lost data, and last went back to older data.
    forgot_at: Option<Duration>,
    rolled_back_at: Option<Duration>,
    guards: Guards,
    queues: BTreeMap<Name, Queue>,
    entries: Entries,
}

#[derive(Default)]
struct Standing {
    /// What the ids of its requests begin with.
    id_prefix: String,
    disturbed_until: Option<Duration>,
    paused_until: Option<Duration>,
    is_retired: bool,
    uses: BTreeMap<&'static str, Use>,
}

/// Why a process may have something on the server under a name.
#[derive(Default)]
struct Use {
    operations: usize,
    lingers_until: Duration,
}

impl Referee {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            longest_lease: plan.longest_lease(),
            restart_grace: plan.restart_grace,
            // A server that will not say how long it has been up counts as just started.
            upheaval_until: (!plan.answers_info).then_some(plan.restart_grace + AFTERMATH),
            ..Self::default()
        }
    }

    pub(super) fn add_process(&mut self, client: &str) {
        self.processes.push(Standing { id_prefix: format!("{client}:"), ..Standing::default() });
    }

    pub(super) fn disturb(&mut self, process: usize, lasts: Duration) {
        extend(&mut self.processes[process].disturbed_until, self.now + lasts + AFTERMATH);
    }

    /// A blocked application must lose neither its holds nor its place.
    pub(super) fn pause(&mut self, process: usize, threads: Threads, lasts: Duration) {
        extend(&mut self.processes[process].paused_until, self.now + lasts + ms(1));
        if threads != Threads::Application {
            self.disturb(process, lasts);
        }
    }

    /// It was killed or closed.
    pub(super) fn retire(&mut self, process: usize) {
        self.processes[process].is_retired = true;
        self.disturb(process, self.longest_lease);
    }

    pub(super) fn restarted(&mut self, memory: Memory, lasts: Duration) {
        let now = Some(self.now);
        let mut lasts = lasts + self.restart_grace;
        self.restarts.push(self.now);
        match memory {
            Memory::Everything => {}
            Memory::Nothing => self.forgot_at = now,
            Memory::Snapshot => {
                (self.forgot_at, self.rolled_back_at) = (now, now);
                lasts += self.longest_lease;
            }
        }
        extend(&mut self.upheaval_until, self.now + lasts + AFTERMATH);
    }

    pub(super) fn evicted(&mut self) {
        self.forgot_at = Some(self.now);
        extend(&mut self.upheaval_until, self.now + self.longest_lease + AFTERMATH);
    }

    pub(super) fn is_retired(&self, process: usize) -> bool {
        self.processes[process].is_retired
    }

    pub(super) fn was_disturbed(&self, process: usize, since: Duration) -> bool {
        self.processes[process].disturbed_until.max(self.upheaval_until) >= Some(since)
    }

    pub(super) fn was_paused(&self, process: usize, since: Duration) -> bool {
        self.processes[process].paused_until >= Some(since)
    }

    /// When the last fault so far ceases to be felt by anyone.
    pub(super) fn calm_from(&self) -> Duration {
        let ends = self.processes.iter().map(|each| each.disturbed_until.max(each.paused_until));
        ends.max().flatten().max(self.upheaval_until).unwrap_or_default()
    }

    pub(super) fn begin_use(&mut self, process: usize, name: &'static str) {
        self.processes[process].uses.entry(name).or_default().operations += 1;
    }

    /// What the operation leaves on purpose may stay for `lingers`.
    pub(super) fn end_use(&mut self, process: usize, name: &'static str, lingers: Duration) {
        let used = self.processes[process].uses.entry(name).or_default();
        used.operations -= 1;
        used.lingers_until = used.lingers_until.max(self.now + lingers);
    }

    pub(super) fn unfinished(&self) -> String {
        let uses = self.processes.iter().enumerate().flat_map(|(process, standing)| {
            let open = standing.uses.iter().filter(|(_, used)| used.operations > 0);
            open.map(move |(name, _)| format!("p{process} on {name}"))
        });
        Vec::from_iter(uses).join(", ")
    }
}

fn extend(until: &mut Option<Duration>, to: Duration) {
    *until = (*until).max(Some(to));
}

//! The agenda of everything that is going to happen, and the loop that works through it.

mod faults;
mod network;
mod process;
mod server;
mod tasks;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

pub(super) use self::faults::{Fault, FaultKind};
pub(super) use self::network::Weather;
use self::network::{Line, Parcel};
use self::process::Process;
pub(super) use self::process::Threads;
pub(super) use self::server::{Hold, Memory, Server};
use self::tasks::Tasks;
use super::plan::Plan;
use super::referee::Tally;
use super::scene::{Scene, ms, up_to};
use super::workload;
use crate::protocol::{Event, Failure, Reply};

const AUDIT: Duration = ms(250);
/// Far more than all operations take one after another, with a lease for each.
const LONGEST_RUN: Duration = Duration::from_secs(3600);
const MOST_STEPS: u64 = 2_000_000;

/// A process is known by its number, which no other takes after it.
enum Step {
    Poll { task: u64 },
    Wake(Waker),
    Drive { process: usize },
    Arrive(Parcel),
    Answer { process: usize, call: u64, result: Result<Reply, Failure> },
    Tell { process: usize, event: Event },
    Subscribe { process: usize },
    Boot,
    Misfortune,
    Audit,
}

pub(super) struct World {
    pub(super) scene: Rc<Scene>,
    agenda: BTreeMap<(Duration, u64), Step>,
    steps: u64,
    /// The ones that are alive.
    processes: BTreeMap<usize, Process>,
    /// One for each process that ever was.
    lines: Vec<Line>,
    tasks: Tasks,
    server: Server,
}

impl World {
    pub(super) fn new(plan: Plan, traces: bool) -> Self {
        Self {
            server: Server::new(plan.answers_info),
            scene: Rc::new(Scene::new(plan, traces)),
            agenda: BTreeMap::new(),
            steps: 0,
            processes: BTreeMap::new(),
            lines: Vec::new(),
            tasks: Tasks::default(),
        }
    }

    /// Runs the plan's workload under the plan's faults.
    pub(super) fn play(&mut self) -> Tally {
        for _ in 0..self.scene.plan.processes {
            self.start_workers();
        }
        if !self.scene.plan.faults.is_empty() {
            self.after(up_to(self.scene.plan.longest_calm), Step::Misfortune);
        }
        self.finish();
        self.scene.referee().tally.clone()
    }

    fn start_workers(&mut self) {
        let process = self.start_process();
        for _ in 0..self.scene.plan.workers {
            self.spawn(process, workload::work);
        }
    }

    pub(super) fn run_for(&mut self, duration: Duration) {
        let end = self.now() + duration;
        while self.agenda.first_key_value().is_some_and(|((at, _), _)| *at <= end) {
            self.step();
        }
        self.set_time(end);
    }

    /// Runs until every task has ended, and then until nothing may be left of them.
    pub(super) fn finish(&mut self) {
        self.after(AUDIT, Step::Audit);
        while self.has_work() {
            assert!(
                self.now() < LONGEST_RUN,
                "never served: {}",
                self.scene.referee().unfinished()
            );
            self.step();
        }
        let troubles = self.scene.referee().calm_from().saturating_sub(self.now());
        self.run_for(troubles + 2 * self.scene.plan.longest_lease() + ms(15_000));

        let keys = self.server.keys();
        assert!(keys.is_empty(), "left behind on the server: {keys:?}");
        for (number, process) in &self.processes {
            assert!(process.is_idle(), "left behind in p{number}: a timer or a call");
            let channels = self.lines[*number].channels_of_names();
            assert!(channels.is_empty(), "left behind in p{number}: {channels:?}");
        }
    }

    /// While every process is closing there is no task, and their successors are yet to start.
    fn has_work(&self) -> bool {
        !self.tasks.is_empty() || self.scene.operations_left.get() > 0
    }

    fn step(&mut self) {
        let ((at, _), step) = self.agenda.pop_first().expect("audits go on while there are tasks");
        assert!(self.steps < MOST_STEPS, "something spins");
        self.set_time(at);
        match step {
            Step::Poll { task } => self.poll(task),
            Step::Wake(waker) => waker.wake(),
            Step::Drive { process } => self.drive(process),
            Step::Arrive(parcel) => self.arrive(&parcel),
            Step::Answer { process, call, result } => self.answer(process, call, result),
            Step::Tell { process, event } => self.tell(process, event),
            Step::Subscribe { process } => self.subscribe(process),
            Step::Boot => self.server.boot(),
            Step::Misfortune => self.misfortune(),
            Step::Audit => self.audit(),
        }
        self.schedule_tasks();
        self.scene.referee().check_guards();
    }

    fn audit(&mut self) {
        self.scene.referee().audit(&mut self.server);
        if self.has_work() || !self.server.keys().is_empty() {
            self.after(AUDIT, Step::Audit);
        }
    }

    fn now(&self) -> Duration {
        self.scene.now()
    }

    fn set_time(&mut self, now: Duration) {
        self.scene.set_time(now);
        self.server.set_time(now);
        self.processes.values().for_each(|process| process.set_time(now));
    }

    fn at(&mut self, at: Duration, step: Step) {
        self.steps += 1;
        self.agenda.insert((at.max(self.now()), self.steps), step);
    }

    fn after(&mut self, delay: Duration, step: Step) {
        self.at(self.now() + delay, step);
    }
}

/// How long a thread takes to notice that it has work. It decides which of two comes first.
fn reaction() -> Duration {
    up_to(Duration::from_micros(100))
}

//! A row is a workload, its contenders and its targets.

use anyhow::Result;
use leasehold_bench_driver::protocol::{Job, Kind, SECOND, Style};

use crate::driver::Program;
use crate::lab::Lab;
use crate::methods;
use crate::metric::{Metric, Sample};
use crate::store::Place;
use crate::target::Target;

/// Measures one contender once.
pub(crate) type Method = fn(&Lab, &Contender) -> Result<Sample>;

pub(crate) struct Row {
    pub name: &'static str,
    pub title: &'static str,
    pub method: Method,
    /// The columns of the table. The first is charted.
    pub columns: Vec<Metric>,
    pub targets: Vec<Target>,
    pub rounds: usize,
    /// Runs shorter than this are not judged.
    pub least_window: i64,
    pub job: Job,
    pub labels: Vec<&'static str>,
    place: Place,
}

impl Row {
    /// Three rounds of half a second, in which one task cycles on a mutex of its own, on loopback.
    pub(crate) fn new(name: &'static str, title: &'static str) -> Self {
        Self {
            name,
            title,
            method: methods::cycles,
            columns: vec![Metric::Rate, Metric::LongestWait, Metric::ServerTime],
            targets: Vec::new(),
            rounds: 3,
            least_window: 0,
            job: Job {
                processes: 1,
                tasks: 1,
                window: SECOND / 2,
                grace: SECOND,
                ..Job::default()
            },
            labels: Vec::new(),
            place: Place::Loopback,
        }
    }

    pub(crate) fn job(mut self, change: impl FnOnce(&mut Job)) -> Self {
        change(&mut self.job);
        self
    }

    pub(crate) fn tasks(self, processes: i64, tasks: i64) -> Self {
        self.job(|job| (job.processes, job.tasks) = (processes, tasks))
    }

    pub(crate) fn runs(mut self, rounds: usize, seconds: f64) -> Self {
        self.rounds = rounds;
        self.job(|job| job.window = (seconds * SECOND as f64) as i64)
    }

    /// One round, which would miss renewals or refreshes if it were shorter.
    pub(crate) fn watches(self, seconds: f64) -> Self {
        let row = self.runs(1, seconds);
        Self { least_window: row.job.window, ..row }
    }

    pub(crate) fn on(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn by(self, method: Method) -> Self {
        Self { method, ..self }
    }

    pub(crate) fn shows(mut self, columns: &[Metric]) -> Self {
        self.columns = columns.to_vec();
        self
    }

    /// Adds contenders by their labels, separated by spaces.
    pub(crate) fn with(mut self, labels: &'static str) -> Self {
        self.labels.extend(labels.split(' '));
        self
    }

    pub(crate) fn must(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    pub(crate) fn contenders(&self) -> impl Iterator<Item = Contender> {
        self.labels.iter().map(|label| Contender::new(label, self))
    }
}

/// A label is a library, followed by whatever sets it apart in its row: `rlock/current/drop`.
#[derive(Clone)]
pub(crate) struct Contender {
    pub label: &'static str,
    pub program: Program,
    /// The last process runs Redisson instead.
    pub beside_java: bool,
    pub place: Place,
    pub job: Job,
}

impl Contender {
    fn new(label: &'static str, row: &Row) -> Self {
        let mut parts = label.split('/');
        let library = parts.next().unwrap_or_default();
        let (mut job, mut place, mut beside_java) = (row.job.clone(), row.place, false);
        job.library = library.to_owned();
        for variant in parts {
            match variant {
                "current" => job.style = Style::CurrentThread,
                "blocking" => job.style = Style::Threads,
                "drop" => job.on_drop = true,
                "mutex" => job.kind = Kind::Mutex,
                "java" => beside_java = true,
                "memory" => place = Place::Memory,
                "file" => place = Place::File,
                "local" => place = Place::Local,
                "evicting" => place = Place::Evicting,
                "replica" => place = Place::Replicated,
                "sentinel" => place = Place::Sentinel,
                "cluster" => place = Place::Cluster,
                "stopped" => place = Place::QuorumLessOne,
                tasks => job.tasks = tasks.parse().expect("a known variant, or a number of tasks"),
            }
        }
        let program = match library {
            "leasehold" => Program::Leasehold,
            "command" => Program::Command,
            "flock" => Program::Flock,
            "redisson" | "redisson-fair" => Program::Java,
            "rueidislock" | "redsync" => Program::Go,
            _ => Program::Peers,
        };
        Self { label, program, beside_java, place, job }
    }
}

pub(crate) fn is_ours(label: &str) -> bool {
    label.starts_with("leasehold") || label.starts_with("command")
}

//! The pipe on which every worker and job reports, and what has come through it so far.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, PipeWriter, pipe};
use std::sync::{Arc, Mutex, MutexGuard};

use leasehold_faults_workload::protocol::{Event, MILLISECOND, State};

use crate::history::History;
use crate::tasks::{HOSTS, JOB};

#[derive(Default)]
pub(crate) struct Heard {
    pub(crate) history: History,
    /// For each name, when the latest request was made that got a valid guard.
    pub(crate) served: HashMap<String, i64>,
    /// The host of the job that reported last, and when.
    pub(crate) job: (usize, i64),
    pub(crate) clocks: [i64; HOSTS],
    pub(crate) idle: [bool; HOSTS],
}

#[derive(Clone)]
pub(crate) struct Feed {
    heard: Arc<Mutex<Heard>>,
    writer: Arc<PipeWriter>,
}

impl Feed {
    pub(super) fn start() -> Self {
        let (reader, writer) = pipe().expect("cannot make a pipe");
        let heard = Arc::<Mutex<Heard>>::default();
        std::thread::spawn({
            let heard = heard.clone();
            move || {
                for line in BufReader::new(reader).lines().map_while(Result::ok) {
                    let event = serde_json::from_str(&line)
                        .unwrap_or_else(|_| Event::Surprise(format!("a worker said {line:?}")));
                    heard.lock().unwrap().note(event);
                }
            }
        });
        Self { heard, writer: Arc::new(writer) }
    }

    pub(super) fn writer(&self) -> PipeWriter {
        self.writer.try_clone().expect("cannot share the pipe")
    }

    /// Whether every counter has been written since there were `count` updates.
    pub(crate) fn has_all_updated(&self, count: usize) -> bool {
        let updates = &self.heard().history.updates;
        let names = |from: usize| -> HashSet<_> {
            updates[from..].iter().map(|update| &update.name).collect()
        };
        names(count) == names(0)
    }

    pub(crate) fn heard(&self) -> MutexGuard<'_, Heard> {
        self.heard.lock().unwrap()
    }
}

impl Heard {
    fn note(&mut self, event: Event) {
        match event {
            Event::Hold(hold) => {
                if let Some(until) = hold.valid_until {
                    let served = self.served.entry(hold.name.clone()).or_default();
                    *served = hold.asked.max(*served);
                    // The workers' own holds of this name are shorter.
                    let is_long = until - hold.granted > 150 * MILLISECOND;
                    if hold.name == JOB && hold.state == State::Held && is_long {
                        self.job = (hold.host, until);
                    }
                }
                self.history.note(hold);
            }
            Event::Update(update) => self.history.updates.push(update),
            Event::Clock { host, ahead } => self.clocks[host] = ahead,
            Event::Surprise(text) => self.history.surprises.push(text),
            Event::Idle { host } => self.idle[host] = true,
        }
    }
}

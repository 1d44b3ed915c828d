//! What outlasts a single measurement: the stores, and the warm JVMs.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use leasehold_bench_driver::protocol::{Facts, Job, MILLISECOND, Names, SECOND, Style, Verb, now};

use crate::driver::{Driver, Program};
use crate::history::History;
use crate::row::Contender;
use crate::store::{Place, Store};

#[derive(Default)]
pub(crate) struct Lab {
    pub jvm_warm_up: i64,
    pub first_round: Cell<bool>,
    stores: RefCell<HashMap<Place, Rc<Store>>>,
    jvms: RefCell<Vec<Driver>>,
}

impl Lab {
    pub(crate) fn new(jvm_warm_up: i64) -> Self {
        Self { jvm_warm_up, ..Self::default() }
    }

    pub(crate) fn store(&self, place: Place) -> Rc<Store> {
        let mut stores = self.stores.borrow_mut();
        stores.entry(place).or_insert_with(|| Store::start(place).into()).clone()
    }

    /// Stops the stores that only one row uses.
    pub(crate) fn end_row(&self) {
        let mut stores = self.stores.borrow_mut();
        stores.retain(|place, _| matches!(place, Place::Loopback | Place::Delayed));
    }

    /// Starts a contender's processes, and connects them to `url`.
    pub(crate) fn team(&self, contender: &Contender, url: &str) -> Result<Team<'_>> {
        let mut job = contender.job.clone();
        (job.url, job.cluster) = (url.to_owned(), contender.place == Place::Cluster);
        let mut team = Team { lab: self, drivers: Vec::new(), job };
        team.rename();
        for left in (0..team.job.processes).rev() {
            let is_java = contender.program == Program::Java || contender.beside_java && left == 0;
            let driver =
                if is_java { self.jvm(team.job.names) } else { Driver::spawn(contender.program) };
            team.drivers.push(driver?);
        }
        for driver in &mut team.drivers {
            driver.ask(Verb::Connect, &team.job)?;
        }
        Ok(team)
    }

    /// A new JVM spends most of its warm-up on the choice of names that it is first needed for.
    fn jvm(&self, needed_for: Names) -> Result<Driver> {
        if let Some(jvm) = self.jvms.borrow_mut().pop() {
            return Ok(jvm);
        }
        let mut jvm = Driver::spawn(Program::Java)?;
        let mut job = Job {
            url: self.store(Place::Loopback).url.clone(),
            prefix: "warm-up:".into(),
            processes: 1,
            tasks: 32,
            grace: 10 * SECOND,
            ..Job::default()
        };
        jvm.ask(Verb::Connect, &job)?;
        for (tenths, library, names) in [
            (1, "redisson", Names::Own),
            (1, "redisson-fair", Names::One),
            (1, "redisson", Names::One),
            (2, "redisson", needed_for),
        ] {
            for style in [Style::Threads, Style::Async] {
                (job.library, job.names, job.style) = (library.into(), names, style);
                (job.start, job.window) = (now(), self.jvm_warm_up * tenths / 10);
                jvm.ask(Verb::Cycle, &job)?;
            }
        }
        jvm.ask(Verb::Disconnect, &job)?;
        Ok(jvm)
    }
}

/// The connected processes of one contender.
pub(crate) struct Team<'lab> {
    lab: &'lab Lab,
    pub drivers: Vec<Driver>,
    pub job: Job,
}

impl Team<'_> {
    /// Moves on to names that nobody has used.
    pub(crate) fn rename(&mut self) {
        self.job.prefix += &format!("{:08x}:", fastrand::u32(..));
    }

    /// Sets every process cycling from the same instant, which is just ahead.
    pub(crate) fn start(&mut self) -> Result<()> {
        let per_task = if self.job.style == Style::Threads { 300_000 } else { 5_000 };
        self.job.start = now() + 30 * MILLISECOND + self.job.processes * self.job.tasks * per_task;
        for (process, driver) in (0..).zip(&mut self.drivers) {
            driver.send(&Job { process, ..self.job.clone() })?;
        }
        Ok(())
    }

    pub(crate) fn finish(&mut self) -> Result<(History, Vec<Facts>)> {
        let (mut history, mut all_facts) = (History::new(), Vec::new());
        for (process, driver) in self.drivers.iter_mut().enumerate() {
            let (cycles, facts) = driver.receive(&self.job)?;
            history.extend(cycles.into_iter().map(|cycle| (process, cycle)));
            all_facts.push(facts);
        }
        Ok((history, all_facts))
    }
}

impl Drop for Team<'_> {
    /// The JVMs go back in the order they came, so that the warmest is the next to be used.
    fn drop(&mut self) {
        for mut driver in self.drivers.drain(..).rev() {
            let reusable = driver.program == Program::Java && !driver.busy;
            if reusable && driver.ask(Verb::Disconnect, &self.job).is_ok() {
                self.lab.jvms.borrow_mut().push(driver);
            }
        }
    }
}

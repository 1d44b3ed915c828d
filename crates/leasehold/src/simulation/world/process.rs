//! A client with a clock of its own, and what stands in for its driver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::network::Line;
use super::{Step, World, reaction};
use crate::Client;
use crate::clock::{Clock, Time};
use crate::config::Config;
use crate::engine::{Command, Dispatch, Engine};
use crate::link::Link;
use crate::protocol::{Event, Failure, Reply, Scope};
use crate::simulation::scene::{ms, pick, up_to};

pub(super) struct Process {
    pub(super) client: Client,
    engine: Engine,
    commands: UnboundedReceiver<Command>,
    events: Vec<Event>,
    in_flight: BTreeMap<u64, Dispatch>,
    answered: Vec<(Dispatch, Result<Reply, Failure>)>,
    calls: u64,
    nanos: Arc<AtomicU64>,
    uptime: Duration,
    /// How fast its clock runs.
    rate: f64,
    drives_at: Option<Duration>,
    driver_paused_until: Duration,
    pub(super) tasks_paused_until: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::simulation) enum Threads {
    All,
    Driver,
    Application,
}

impl Process {
    pub(super) fn set_time(&self, now: Duration) {
        let nanos = self.uptime.as_nanos() as u64 + (now.as_nanos() as f64 * self.rate) as u64;
        self.nanos.store(nanos, Ordering::Relaxed);
    }

    pub(super) fn pause(&mut self, threads: Threads, until: Duration) {
        if threads != Threads::Application {
            self.driver_paused_until = self.driver_paused_until.max(until);
        }
        if threads != Threads::Driver {
            self.tasks_paused_until = self.tasks_paused_until.max(until);
        }
    }

    pub(super) fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    pub(super) fn calls_in_flight(&self) -> Vec<u64> {
        self.in_flight.keys().copied().collect()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.in_flight.is_empty() && self.engine.next_tick() == Time::NEVER
    }
}

impl World {
    pub(in crate::simulation) fn start_process(&mut self) -> usize {
        let (number, plan) = (self.lines.len(), &self.scene.plan);
        let mut config = Config::parse("simulated://").unwrap();
        config.lease = pick(&plan.leases);
        let mut scope = Scope::new(String::new(), plan.restart_grace);
        scope.client = format!("host:{number}:p{number}");
        let (scope, nanos) = (Arc::new(scope), Arc::<AtomicU64>::default());
        let (sender, commands) = unbounded_channel();
        let link = Link::new(&config, scope.clone(), Clock::simulated(nanos.clone()), sender, ());
        let process = Process {
            client: Client::new(link),
            engine: Engine::new(scope.clone()),
            commands,
            events: vec![Event::Facts(plan.facts)],
            in_flight: BTreeMap::new(),
            answered: Vec::new(),
            calls: 0,
            nanos,
            uptime: ms(100_000) + up_to(ms(100_000)),
            rate: 1.0 + plan.drift * pick(&[-1.0, 0.0, 1.0]),
            drives_at: None,
            driver_paused_until: Duration::ZERO,
            tasks_paused_until: Duration::ZERO,
        };
        process.set_time(self.now());
        self.scene.note(format_args!("p{number} starts, with a clock rate of {}", process.rate));
        self.scene.referee().add_process(&scope.client);
        self.processes.insert(number, process);
        self.lines.push(Line::new(scope));
        number
    }

    /// What it has sent is still on its way. A new process takes over its work.
    pub(super) fn end_process(&mut self, number: usize) {
        self.processes.remove(&number);
        self.tasks.drop_all_of(number);
        self.server.forget_listener(number);
        if self.scene.operations_left.get() > 0 {
            self.start_workers();
        }
    }

    pub(super) fn wake_driver(&mut self, number: usize, delay: Duration) {
        let Some(process) = self.processes.get_mut(&number) else { return };
        let at = self.scene.now().max(process.driver_paused_until) + delay;
        if process.drives_at.is_none_or(|planned| at < planned) {
            process.drives_at = Some(at);
            self.at(at, Step::Drive { process: number });
        }
    }

    /// Of a call's reply, its repetition and its timeout, the first one counts.
    pub(super) fn answer(&mut self, number: usize, call: u64, result: Result<Reply, Failure>) {
        let Some(process) = self.processes.get_mut(&number) else { return };
        let Some(dispatch) = process.in_flight.remove(&call) else { return };
        let failure = result.as_ref().err();
        self.scene.note(format_args!("p{number} call {call} ends, failure: {failure:?}"));
        if failure.is_some() {
            self.lines[number].retire_connection_of(call);
        }
        process.answered.push((dispatch, result));
        self.wake_driver(number, reaction());
    }

    pub(super) fn tell(&mut self, number: usize, event: Event) {
        let Some(process) = self.processes.get_mut(&number) else { return };
        self.scene.note(format_args!("p{number} hears {event:?}"));
        process.events.push(event);
        self.wake_driver(number, reaction());
    }

    /// One turn of the loop in `driver.rs`.
    pub(super) fn drive(&mut self, number: usize) {
        let true_time = self.now();
        let Some(process) = self.processes.get_mut(&number) else { return };
        if process.drives_at.take_if(|planned| *planned == true_time).is_none() {
            return;
        }
        if process.driver_paused_until > true_time {
            return self.wake_driver(number, reaction());
        }
        let (now, engine) = (process.client.link.clock.now(), &mut process.engine);
        for (dispatch, result) in process.answered.drain(..) {
            engine.complete(dispatch, result, now);
        }
        process.events.drain(..).for_each(|event| engine.event(event, now));
        while let Ok(command) = process.commands.try_recv() {
            engine.command(command, now);
        }
        engine.tick(now);
        if engine.is_finished() {
            return self.end_process(number);
        }
        let (subscriptions, mut calls) = (engine.subscriptions(), Vec::new());
        while let Some(dispatch) = engine.next_call(now) {
            process.calls += 1;
            calls.push((process.calls, dispatch.call.clone()));
            process.in_flight.insert(process.calls, dispatch);
        }
        let (next_tick, rate) = (engine.next_tick(), process.rate);
        if next_tick != Time::NEVER {
            // A real timer is up to a millisecond late.
            self.wake_driver(number, next_tick.since(now).div_f64(rate) + up_to(ms(1)));
        }
        subscriptions.into_iter().for_each(|(channel, on)| self.listen(number, channel, on));
        calls.into_iter().for_each(|(call_number, call)| self.send(number, call_number, call));
    }
}

//! The life of every hold: waiting, deadlines, renewal, retries, cancellation and batching.
//!
//! The engine is a state machine. It is handed the time, commands, events and replies, and it hands
//! out calls, subscriptions and the time at which it next wants a [`tick`](Engine::tick).

mod calls;
mod claim;
mod command;
mod holding;
mod job;
mod lanes;
mod leaving;
mod query;
mod reception;
mod ticket;
mod timers;
mod validity;
mod waiting;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use futures_channel::oneshot;
use rustc_hash::FxHashMap;

pub(crate) use self::calls::Dispatch;
use self::claim::{Claim, Stage};
pub(crate) use self::command::{Answer, Ask, Change, Command, Limit, Parting, Wait};
use self::job::{Flight, Job, Work};
use self::lanes::{Lanes, Spot};
use self::query::Query;
use self::reception::Reception;
pub(crate) use self::ticket::{Stub, Ticket};
use self::timers::{Timer, Timers};
pub(crate) use self::validity::covering;
use self::watches::Watches;
use crate::clock::Time;
use crate::error::Error;
use crate::protocol::{Event, Facts, Message, Name, Op, Scope, Verb};
use crate::telemetry;

/// How long a call that does not wait for a holder waits for the server.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// How long closing may take, and how long when the server is silent.
pub(crate) const CLOSING: Duration = Duration::from_secs(5);
const SILENT_CLOSING: Duration = Duration::from_secs(1);
/// How often a client with holds asks whether the server has restarted.
const HEARTBEAT: Duration = Duration::from_millis(500);
const HEARTBEAT_SERIAL: u64 = u64::MAX;
/// Sooner than a job's usual deadlines, so that a brief job never has to move its timer.
const FIRST_REVIEW: Duration = Duration::from_secs(2);

/// What every job may know.
#[derive(Default)]
struct View {
    now: Time,
    facts: Facts,
    last_reply: Time,
    hears_own_channel: bool,
    reception: Reception,
}

/// The call that an answer came from.
#[derive(Clone, Copy)]
struct Sent {
    at: Time,
    token_floor: u64,
}

/// How an operation failed.
#[derive(Clone, Copy)]
struct Setback {
    may_have_run: bool,
    /// The server will not run it, however often it is sent.
    refused: bool,
}

pub(crate) struct Engine {
    scope: Arc<Scope>,
    view: View,
    jobs: FxHashMap<u64, Box<Job>>,
    lanes: Lanes,
    watches: Watches,
    timers: Timers,
    holds: usize,
    /// How many releases are under way for each name.
    leaving: FxHashMap<Name, usize>,
    heartbeat: Time,
    /// Changes when the server restarts.
    epoch: u64,
    primaries: Vec<u16>,
    calls_made: u64,
    round_trip: Duration,
    /// When holders stop waiting for a connection that has gone silent.
    answer_due: Time,
    last_call_failed: bool,
    wants_own_channel: bool,
    has_listened: bool,
    closing_since: Option<Time>,
    closers: Vec<oneshot::Sender<()>>,
}

impl Engine {
    pub(crate) fn new(scope: Arc<Scope>) -> Self {
        Self {
            scope,
            view: View::default(),
            jobs: FxHashMap::default(),
            lanes: Lanes::default(),
            watches: Watches::default(),
            timers: Timers::default(),
            holds: 0,
            leaving: FxHashMap::default(),
            heartbeat: Time::NEVER,
            epoch: 0,
            primaries: Vec::new(),
            calls_made: 0,
            round_trip: Duration::ZERO,
            answer_due: Time::NEVER,
            last_call_failed: false,
            wants_own_channel: false,
            has_listened: false,
            closing_since: None,
            closers: Vec::new(),
        }
    }

    pub(crate) fn command(&mut self, command: Command, now: Time) {
        self.view.now = now;
        match command {
            Command::Close(closer) => self.close(closer),
            // Dropping a command tells its sender that the client is closed.
            _ if self.closing_since.is_some() => {}
            Command::Acquire { serial, ask, stub } => {
                self.start(serial, Work::Claim(Claim::new(ask, stub, now)));
            }
            Command::Confirm { serial, number, change } => {
                self.update_claim(serial, |claim| claim.confirm(number, change, now));
            }
            Command::Leave { serial, parting } => {
                self.update_claim(serial, |claim| claim.leave(parting, now))
            }
            Command::Query { serial, op, deadline, answer } => {
                self.start(serial, Work::Query(Query::new(op, deadline, Some(answer), now)));
            }
            Command::Primaries(answer) => drop(answer.send(self.primaries.clone())),
            Command::Alarm { serial, at, bell } => self.timers.add_alarm(serial, at, bell),
            Command::Observe { serial, name, signal } => {
                self.watches.add_observer(&name, serial, signal, now, &mut self.timers);
            }
            Command::Unobserve { serial, name } => {
                self.watches.remove_observer(&name, serial, now, &mut self.timers)
            }
        }
    }

    pub(crate) fn event(&mut self, event: Event, now: Time) {
        self.view.now = now;
        match event {
            Event::Reconnected => self.doubt_all(),
            Event::Primaries(slots) => self.primaries = slots,
            Event::Facts(facts) => {
                let before = std::mem::replace(&mut self.view.facts, facts);
                // A renewal enters a hold in the ledger.
                match before.eviction == facts.eviction || self.holds == 0 {
                    true => self.update_all(|_| {}),
                    false => self.doubt_all(),
                }
            }
            Event::Listening(channel) if channel == self.scope.client_channel() => {
                self.view.hears_own_channel = true;
                // Grants and revocations may have been missed.
                let again = std::mem::replace(&mut self.has_listened, true);
                self.update_all(|job| match &mut job.work {
                    Work::Claim(claim)
                        if again || matches!(job.stage, Stage::Queued | Stage::Holding) =>
                    {
                        claim.look(now, false)
                    }
                    _ => {}
                });
            }
            Event::Listening(channel) => self.watches.listening(&channel, now, &mut self.timers),
            Event::Deaf(channel) if channel == self.scope.client_channel() => {
                self.view.hears_own_channel = false;
            }
            Event::Deaf(channel) => self.watches.deafened(&channel, now, &mut self.timers),
            Event::Message { channel, message } => match message {
                Message::Grant { serial, token, place } => {
                    self.view.reception.heard_grant();
                    self.update_claim(serial, |claim| claim.offer(token, place))
                }
                Message::Look { serial } => {
                    self.update_claim(serial, |claim| claim.look(now, false))
                }
                _ => self.watches.message(&channel, message, now, &mut self.timers),
            },
        }
    }

    /// Does what has fallen due.
    pub(crate) fn tick(&mut self, now: Time) {
        self.view.now = now;
        while let Some(timer) = self.timers.pop_due(now) {
            match timer {
                Timer::Job(serial) => self.update(serial, |job| job.timer = Time::NEVER),
                Timer::Watch(name) => {
                    if let Some((serial, heard_release)) =
                        self.watches.timer_fired(&name, now, &mut self.timers)
                    {
                        self.update_claim(serial, |claim| claim.look(now, heard_release));
                    }
                }
                Timer::Heartbeat => self.beat(),
            }
        }
    }

    pub(crate) fn next_tick(&self) -> Time {
        self.timers.next().min(self.closing_deadline())
    }

    /// Channels to start (`true`) or stop listening to, in order.
    pub(crate) fn subscriptions(&mut self) -> Vec<(String, bool)> {
        std::mem::take(&mut self.watches.subscriptions)
    }

    /// Whether the engine was closed, and has released all that it could.
    pub(crate) fn is_finished(&self) -> bool {
        self.closing_since.is_some()
            && (self.jobs.is_empty() || self.view.now >= self.closing_deadline())
    }

    fn closing_deadline(&self) -> Time {
        self.closing_since.map_or(Time::NEVER, |since| {
            (since + CLOSING).min(since.max(self.view.last_reply) + SILENT_CLOSING)
        })
    }

    fn close(&mut self, closer: Option<oneshot::Sender<()>>) {
        let now = self.view.now;
        self.closers.extend(closer);
        self.closing_since.get_or_insert(now);
        self.update_all(|job| match &mut job.work {
            Work::Claim(claim) => claim.close(now),
            Work::Query(query) => query.finish(Err(Error::closed())),
        });
    }

    fn beat(&mut self) {
        self.heartbeat = Time::NEVER;
        if self.holds == 0 {
            return;
        }
        let now = self.view.now;
        // This also wakes the driver, whose own timer stands still while the machine sleeps.
        self.timers.set(&mut self.heartbeat, now + HEARTBEAT, || Timer::Heartbeat);
        // One slot cannot speak for the others, so a sharded store watches its nodes itself.
        if !self.view.facts.sharded && !self.jobs.contains_key(&HEARTBEAT_SERIAL) {
            let ping = Op::new(self.scope.no_name(), Verb::Ping);
            self.start(HEARTBEAT_SERIAL, Work::Query(Query::new(ping, now + PATIENCE, None, now)));
        }
    }

    fn doubt_all(&mut self) {
        let now = self.view.now;
        self.update_all(|job| {
            if let Work::Claim(claim) = &mut job.work {
                claim.doubt(now);
            }
        });
    }

    fn start(&mut self, serial: u64, work: Work) {
        if !std::mem::replace(&mut self.wants_own_channel, true) {
            self.watches.subscriptions.push((self.scope.client_channel(), true));
        }
        let mut job = Box::new(Job::new(work));
        self.timers.set(&mut job.timer, self.view.now + FIRST_REVIEW, || Timer::Job(serial));
        self.jobs.insert(serial, job);
        self.update(serial, |_| {});
    }

    fn update_all(&mut self, change: impl Fn(&mut Job)) {
        let mut serials: Vec<_> = self.jobs.keys().copied().collect();
        serials.sort_unstable();
        for serial in serials {
            self.update(serial, &change);
        }
    }

    fn update_claim(&mut self, serial: u64, change: impl FnOnce(&mut Claim)) {
        self.update(serial, |job| {
            if let Work::Claim(claim) = &mut job.work {
                change(claim);
            }
        });
    }

    /// Every change to a job goes through here, which keeps its counts, timer and lane in step.
    fn update(&mut self, serial: u64, change: impl FnOnce(&mut Job)) {
        let Self { view, timers, watches, .. } = self;
        let Some(job) = self.jobs.get_mut(&serial) else { return };
        change(job);
        let stage = job.review(view);
        let before = std::mem::replace(&mut job.stage, stage);
        if stage != before {
            let name = job.name();
            let change = |counted| i8::from(stage == counted) - i8::from(before == counted);
            telemetry::stages_changed(change(Stage::Holding), change(Stage::Queued));
            match before {
                Stage::Queued => watches.remove_waiter(name, serial, view, timers),
                Stage::Holding => self.holds -= 1,
                Stage::Leaving => count_down(&mut self.leaving, name),
                _ => {}
            }
            match stage {
                Stage::Queued => watches.add_waiter(name, serial),
                Stage::Holding => self.holds += 1,
                Stage::Leaving => *self.leaving.entry(name.clone()).or_default() += 1,
                _ => {}
            }
            if self.holds > 0 && self.heartbeat == Time::NEVER {
                timers.set(&mut self.heartbeat, view.now + HEARTBEAT, || Timer::Heartbeat);
            }
        }
        if stage == Stage::Done {
            timers.set(&mut job.timer, Time::NEVER, || Timer::Job(serial));
            self.jobs.remove(&serial);
            return shrink(&mut self.jobs);
        }

        let (due, track) = job.due();
        let (mut wake_at, mut joins) = (job.deadline(), None);
        if !matches!(job.flight, Flight::Sent(_)) {
            if due > view.now {
                (job.flight, wake_at) = (Flight::Idle, wake_at.min(due));
            } else {
                let spot = Spot::new(track, job.name(), view.facts);
                let was = std::mem::replace(&mut job.flight, Flight::Ready(spot));
                joins = (was != job.flight).then_some(spot);
            }
        }
        // A timer that comes early does no harm, and most jobs are over before theirs does.
        if wake_at < job.timer {
            timers.set(&mut job.timer, wake_at, || Timer::Job(serial));
        }
        if let Some(spot) = joins {
            let is_there = |serial| {
                self.jobs.get(&serial).is_some_and(|job| job.flight == Flight::Ready(spot))
            };
            self.lanes.push(spot, serial, is_there);
        }
    }
}

fn count_down(counts: &mut FxHashMap<Name, usize>, name: &Name) {
    match counts.get_mut(name) {
        Some(count) if *count > 1 => *count -= 1,
        _ => drop(counts.remove(name)),
    }
    shrink(counts);
}

/// Gives back the memory of a burst.
fn shrink<K: Eq + std::hash::Hash, V>(map: &mut FxHashMap<K, V>) {
    if map.capacity() > 1024 && map.len() < map.capacity() / 8 {
        map.shrink_to(2 * map.len());
    }
}

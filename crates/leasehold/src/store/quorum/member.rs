//! One server of a quorum. Its calls go on in the background after a majority has decided.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::{Shared, join_all};
use rustc_hash::FxHashMap;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep};

use super::traces::Traces;
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::{Call, Event, Facts, Failure, Fate, HoldId, Op, Outcome, Scope, Verb};
use crate::store::dial::Dialer;
use crate::store::server::Server;
use crate::store::{Events, Store, failure};
use crate::sync::lock;

/// A member with this many unanswered calls is sent no more, so a stopped one costs nothing.
const MOST_CALLS: usize = 64;
const DEBTS_IN_A_CALL: usize = 64;
const DEBT_PAUSE: Duration = Duration::from_millis(100);
const DEBT_TIMEOUT: Duration = Duration::from_millis(2500);

/// How long a member that a majority has outrun is waited for, if its answer still matters.
const PATIENCE: Duration = Duration::from_millis(500);
/// The same for one that has not answered its last call.
const SHORT_PATIENCE: Duration = Duration::from_millis(50);
/// How long a closing client tries to take its holds off a member that may have some.
const FLUSH: Duration = Duration::from_secs(1);

pub(super) type Answer = Result<Vec<Outcome>, Failure>;
/// Resolves when a call is over.
type Turn = Shared<oneshot::Receiver<()>>;

pub(super) struct Member {
    pub(super) server: Server,
    address: String,
    allow_eviction: bool,
    quorums_events: Events,
    state: Mutex<State>,
}

struct State {
    events: UnboundedReceiver<Event>,
    facts: Facts,
    epoch: u64,
    calls_made: u64,
    /// The calls that are not over, by number.
    calls: FxHashMap<u64, Turn>,
    /// The latest of those for each hold, which the next one must not overtake.
    latest: FxHashMap<u64, u64>,
    traces: Traces,
    is_paying: bool,
    has_ever_answered: bool,
    /// Whether the last call was answered, if there has been one.
    answers: Option<bool>,
}

impl Member {
    pub(super) fn new(config: &Config, scope: Arc<Scope>, quorums_events: Events) -> Result<Self> {
        let dialer = Dialer::new(config)?;
        let (sender, events) = Events::channel();
        Ok(Self {
            address: dialer.address(),
            server: Server::new(dialer, config, scope, sender),
            allow_eviction: config.allow_eviction,
            quorums_events,
            state: Mutex::new(State {
                events,
                facts: Facts::default(),
                epoch: 0,
                calls_made: 0,
                calls: FxHashMap::default(),
                latest: FxHashMap::default(),
                traces: Traces::default(),
                is_paying: false,
                has_ever_answered: false,
                answers: None,
            }),
        })
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }

    /// Starts a call, which goes on if its answer is dropped.
    pub(super) fn send(
        self: &Arc<Self>,
        ops: Arc<[Op]>,
        timeout: Duration,
    ) -> impl Future<Output = Answer> + use<> {
        let (answer, answered) = oneshot::channel();
        let mut state = lock(&self.state);
        let earlier =
            serials(&ops).filter_map(|serial| state.calls.get(state.latest.get(&serial)?));
        let earlier: Vec<_> = earlier.cloned().collect();
        // What follows an unanswered call may be its undo.
        let undoes = |op: &Op| matches!(op.verb, Verb::Release(_) | Verb::Retract { .. });
        if state.calls.len() >= MOST_CALLS && (earlier.is_empty() || !ops.iter().any(undoes)) {
            let result = Err(failure::of_silence(Fate::Unsent, &self.address));
            self.record(&mut state, &ops, &result);
            let _ = answer.send(result);
        } else {
            state.calls_made += 1;
            let (number, (over, turn)) = (state.calls_made, oneshot::channel());
            state.calls.insert(number, turn.shared());
            state.latest.extend(serials(&ops).map(|serial| (serial, number)));
            let member = self.clone();
            tokio::spawn(async move {
                join_all(earlier).await;
                let result = member.take_turn(number, &ops, timeout).await;
                let _ = answer.send(result);
                drop(over);
            });
        }
        answered.map(|answer| answer.unwrap_or_else(|_| Err(Fate::Unsent.because(Error::closed()))))
    }

    pub(super) fn patience(&self) -> Duration {
        if lock(&self.state).answers == Some(true) { PATIENCE } else { SHORT_PATIENCE }
    }

    /// Briefly waits for the member's releases. What two clients leave on two members is a majority.
    pub(super) async fn flush(&self) {
        let began = Instant::now();
        let is_worth_waiting = |state: &State| {
            let patience = if state.has_ever_answered { FLUSH } else { SHORT_PATIENCE };
            (state.is_paying || !state.calls.is_empty()) && began.elapsed() < patience
        };
        while is_worth_waiting(&lock(&self.state)) {
            sleep(Duration::from_millis(1)).await;
        }
    }

    async fn take_turn(self: &Arc<Self>, number: u64, ops: &[Op], timeout: Duration) -> Answer {
        let is_needless = lock(&self.state).traces.is_needless(ops);
        let result = if is_needless { Ok(Vec::new()) } else { self.call(ops, timeout).await };
        let mut state = lock(&self.state);
        state.calls.remove(&number);
        for serial in serials(ops) {
            if state.latest.get(&serial) == Some(&number) {
                state.latest.remove(&serial);
            }
        }
        self.record(&mut state, ops, &result);
        result
    }

    fn record(self: &Arc<Self>, state: &mut State, ops: &[Op], answer: &Answer) {
        state.traces.record(ops, answer.as_deref());
        if state.traces.has_debts() && !std::mem::replace(&mut state.is_paying, true) {
            tokio::spawn(self.clone().pay_debts());
        }
    }

    async fn pay_debts(self: Arc<Self>) {
        loop {
            let debts = {
                let mut state = lock(&self.state);
                state.is_paying = state.traces.has_debts();
                state.traces.take_debts(DEBTS_IN_A_CALL)
            };
            if debts.is_empty() {
                return;
            }
            let ops: Vec<_> = debts.iter().map(|(_, op)| op.clone()).collect();
            if let Err(failure) = self.call(&ops, DEBT_TIMEOUT).await
                && matches!(failure.fate, Fate::Unsent | Fate::Unknown)
            {
                lock(&self.state).traces.restore_debts(debts);
                sleep(DEBT_PAUSE).await;
            }
        }
    }

    async fn call(&self, ops: &[Op], timeout: Duration) -> Answer {
        loop {
            let facts = self.catch_up(0);
            if let Some(error) = self.objection(facts, ops) {
                return Err(Fate::Refused.because(error.during(&self.address)));
            }
            let result =
                self.server.run(&Call { ops: ops.into(), facts, slot: None, timeout }).await;
            let is_stale = self.catch_up(result.as_ref().map_or(0, |reply| reply.epoch)) != facts;
            match result {
                Err(failure) if failure.fate == Fate::Unsent && is_stale => {}
                result => {
                    let mut state = lock(&self.state);
                    let answered = state.answers.replace(result.is_ok());
                    state.has_ever_answered |= result.is_ok();
                    if result.is_ok() && answered == Some(false) {
                        // It may lack the holds that were taken while it was away.
                        self.quorums_events.send(Event::Reconnected);
                    }
                    return result.map(|reply| reply.outcomes);
                }
            }
        }
    }

    /// Why this member may not take part.
    fn objection(&self, facts: Facts, ops: &[Op]) -> Option<Error> {
        if facts.sharded {
            let message = "it is part of a Cluster, and a quorum's members are single servers";
            return Some(Error::new(ErrorKind::Unsupported, message));
        }
        let grants = ops.iter().any(|op| matches!(op.verb, Verb::Vote { .. } | Verb::Adopt { .. }));
        facts.eviction.refusal().filter(|_| grants && !self.allow_eviction)
    }

    /// Tells the engine if the server may have restarted, and returns what is known of it.
    fn catch_up(&self, epoch: u64) -> Facts {
        let mut state = lock(&self.state);
        let mut doubt =
            epoch != 0 && ![0, epoch].contains(&std::mem::replace(&mut state.epoch, epoch));
        while let Ok(event) = state.events.try_recv() {
            match event {
                Event::Facts(facts) => (state.facts, doubt) = (facts, true),
                Event::Reconnected => doubt = true,
                _ => {}
            }
        }
        if doubt {
            self.quorums_events.send(Event::Reconnected);
        }
        state.facts
    }
}

fn serials(ops: &[Op]) -> impl Iterator<Item = u64> {
    ops.iter().filter_map(|op| match op.hold {
        HoldId::Own(serial) => Some(serial),
        _ => None,
    })
}

//! The task that looks for restarts and failovers which no call runs into. An idle client sends
//! nothing.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::authority::ANSWER_WITHIN;
use super::{Doubt, Topology};
use crate::protocol::Event;
use crate::store::node::Node;
use crate::sync::lock;

/// With the time that an answer may take, this is well inside the grace after a restart.
const TICK: Duration = Duration::from_millis(400);
const SILENCE: Duration = Duration::from_secs(1);
/// The least time between two questions to the authority.
const PACE: Duration = Duration::from_millis(100);
/// How often holds check themselves where the shards behind an endpoint cannot be watched.
const SELF_CHECK: Duration = Duration::from_millis(800);

impl Topology {
    /// Has the authority asked soon, if there is one.
    pub(in crate::store) fn doubt(self: &Arc<Self>, doubt: Doubt) {
        let mut state = lock(&self.state);
        if state.authority.is_some() && state.doubt < Some(doubt) {
            state.doubt = Some(doubt);
            drop(state);
            self.start_watching();
        }
    }

    pub(super) fn start_watching(self: &Arc<Self>) {
        if std::mem::replace(&mut lock(&self.state).has_watcher, true) {
            self.alarm.notify_one();
        } else {
            tokio::spawn(self.clone().watch());
        }
    }

    async fn watch(self: Arc<Self>) {
        let mut consulted: Option<Instant> = None;
        let mut self_checked = Instant::now();
        loop {
            let now = Instant::now();
            let watched = self.watched(now);
            let (authority, mut doubt, is_sharded, has_layout) = {
                let mut state = lock(&self.state);
                (state.authority.clone(), state.doubt.take(), state.is_sharded, state.has_layout)
            };
            for node in &watched {
                let mut state = node.state();
                let is_quiet =
                    |since: Option<Instant>, time| since.is_none_or(|at| now - at >= time);
                let is_due = is_quiet(state.surveyed_at, TICK) && is_quiet(state.answered_at, TICK);
                if is_due && (is_sharded || !has_layout) {
                    state.surveyed_at = Some(now);
                    tokio::spawn(self.clone().check(node.clone()));
                }
                if is_sharded && state.answered_at.is_some() && is_quiet(state.answered_at, SILENCE)
                {
                    state.failed_at = Some(now);
                    doubt = doubt.max(Some(Doubt::Routes));
                }
            }
            if is_sharded && !has_layout && !watched.is_empty() && now - self_checked >= SELF_CHECK
            {
                self_checked = now;
                self.events.send(Event::Reconnected);
            }
            if let Some(authority) = authority {
                let is_routine = has_layout
                    && !watched.is_empty()
                    && consulted.is_none_or(|last| now - last >= authority.routine());
                if doubt.is_some() || is_routine {
                    consulted = Some(now);
                    let doubt = doubt.unwrap_or(Doubt::Routes);
                    let layout = authority.consult(doubt, self.informants()).await;
                    let failure = layout.map(|layout| self.adopt(layout)).err();
                    let mut state = lock(&self.state);
                    (state.failure, state.consulted_at) = (failure, Some(Instant::now()));
                    drop(state);
                    self.rounds.send_replace(());
                }
            }
            sleep_until(now + PACE).await;
            if watched.is_empty() {
                self.alarm.notified().await;
            } else {
                let _ = timeout(TICK - PACE, self.alarm.notified()).await;
            }
        }
    }

    fn watched(&self, now: Instant) -> Vec<Arc<Node>> {
        let is_watched = |node: &&Arc<Node>| {
            let state = node.state();
            state.watched_until > now || state.quota.misses_a_replica(now)
        };
        lock(&self.state).nodes.values().filter(is_watched).cloned().collect()
    }

    /// The known nodes: first those that are connected, last those that have just failed.
    fn informants(&self) -> Vec<Arc<Node>> {
        let mut nodes: Vec<_> = lock(&self.state).nodes.values().cloned().collect();
        fastrand::shuffle(&mut nodes);
        nodes.sort_by_cached_key(|node| {
            let state = node.state();
            (state.has_just_failed(), state.probed.is_none())
        });
        // Its name may lead to a server when all the known addresses have changed.
        let seed = self.seed.iter().find(|seed| !nodes.iter().any(|node| Arc::ptr_eq(node, seed)));
        nodes.extend(seed.cloned());
        nodes
    }

    async fn check(self: Arc<Self>, node: Arc<Node>) {
        let survey = async {
            let open = self.open(&node, Instant::now() + ANSWER_WITHIN).await?;
            node.connection.answer(&open, Instant::now() + SILENCE, self.survey(&node, &open)).await
        };
        if survey.await.is_err() {
            self.note_failure(&node);
        }
    }
}

//! Drawing conclusions from what the data servers say and do.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join;
use tokio::sync::watch::Receiver;
use tokio::time::Instant;

use super::routes::Routes;
use super::{Authority, Doubt, Topology};
use crate::error::Error;
use crate::protocol::{Call, Event, Eviction, Failure, Fate, Verb};
use crate::store::connection::Open;
use crate::store::node::{Node, Session};
use crate::store::subscriber::Kind;
use crate::store::survey::{ServerKind, Survey};
use crate::store::{failure, probe};
use crate::sync::lock;
use crate::telemetry;

/// A call takes a new survey along if the last one is older.
const SURVEY_LIFE: Duration = Duration::from_secs(1);
/// How long a node is watched after a call that leaves no hold. It outlasts any call.
const SHORTEST_WATCH: Duration = Duration::from_secs(3);

impl Topology {
    /// The node's connection, once the engine has been told whatever a new one means.
    pub(in crate::store) async fn open(
        self: &Arc<Self>,
        node: &Node,
        deadline: Instant,
    ) -> Result<Arc<Open<Session>>, Failure> {
        let open = node.connection.open(deadline).await?;
        let session = &open.greeting;
        if session.kind == ServerKind::Sentinel {
            let why = format!(
                "{} is a sentinel: write redis+sentinel://HOST:PORT/SERVICE",
                node.address()
            );
            return Err(Fate::Refused.because(Error::invalid(why)));
        }
        if session.survey.is_replica && session.kind != ServerKind::ClusterNode {
            // It would answer whatever needs no write, and from stale data.
            node.connection.retire(open.number);
            let why = format!("{} is a READONLY replica, and not a primary", node.address());
            return Err(Fate::Unsent.because(Error::unreachable(why)));
        }
        let before = node.state().probed;
        if before.is_some_and(|(number, _)| number >= open.number) {
            return Ok(open);
        }
        let is_new_cluster = session.kind == ServerKind::ClusterNode && self.note_slots()?;
        node.state().probed = Some((open.number, session.facts));
        self.note_survey(node, &session.survey);
        if before.is_some() {
            self.events.send(Event::Reconnected);
        } else if session.hides_settings {
            telemetry::settings_hidden(node.address());
        }
        if is_new_cluster { Err(failure::of_stale_facts()) } else { Ok(open) }
    }

    /// The servers shard their keys. Returns whether that is news.
    pub(in crate::store) fn note_slots(&self) -> Result<bool, Failure> {
        let mut state = lock(&self.state);
        if state.is_sharded {
            return Ok(false);
        }
        state.authority = Some(cluster()?);
        (state.is_sharded, state.routes) = (true, Routes::default());
        Ok(true)
    }

    pub(in crate::store) fn is_survey_due(&self, node: &Node, now: Instant) -> bool {
        let mut state = node.state();
        let is_due = state.surveyed_at.is_none_or(|last| now - last >= SURVEY_LIFE);
        if is_due {
            state.surveyed_at = Some(now);
        }
        is_due
    }

    pub(in crate::store) async fn survey(
        self: &Arc<Self>,
        node: &Node,
        open: &Open<Session>,
    ) -> Result<(), Failure> {
        if open.greeting.takes_no_questions {
            return Ok(());
        }
        let both = try_join(Survey::take(&open.commands), probe::probe(&open.commands)).await;
        let (survey, facts) = both.map_err(|error| node.connection.broke(&error))?;
        match &mut node.state().probed {
            // The later connection may lead to another server.
            Some((number, _)) if *number > open.number => return Ok(()),
            Some((_, probed)) => *probed = facts,
            None => {}
        }
        if survey.is_replica {
            node.connection.retire(open.number);
            self.note_failure(node);
            // It has taken on its successor's identity, which must stay news until that one is met.
            return Ok(());
        }
        self.note_survey(node, &survey);
        if survey.identity.is_some() && node.state().quota.suspects_a_successor() {
            node.connection.retire(open.number);
        }
        Ok(())
    }

    fn note_survey(self: &Arc<Self>, node: &Node, survey: &Survey) {
        let now = Instant::now();
        let mut state = node.state();
        let before = std::mem::replace(&mut state.identity, survey.identity.clone());
        let is_successor =
            before.is_some() && survey.identity.is_some() && before != survey.identity;
        if is_successor {
            // Calls that still wait for the old server's replicas must not go by the new one's count.
            if state.quota.required() > 0 {
                node.deposed.notify_waiters();
            }
            state.quota.note_successor();
        }
        let left_out = state.quota.note_survey(survey, now);
        (state.surveyed_at, state.answered_at) = (Some(now), Some(now));
        let misses_a_replica = state.quota.misses_a_replica(now);
        drop(state);

        if left_out > 0 {
            telemetry::replicas_left_out(node.address(), left_out);
        }
        if misses_a_replica {
            self.start_watching();
        }
        self.tell_facts(&mut lock(&self.state));
        if is_successor {
            node.subscriber(Kind::Plain).reconnect();
            node.subscriber(Kind::Shard).reconnect();
            self.note_succession();
        }
    }

    /// Has the node watched for as long as what the call asks for could last.
    pub(in crate::store) fn note_use(self: &Arc<Self>, node: &Node, call: &Call, now: Instant) {
        // The engine's heartbeat ends with the last hold, but a failover can bring that back.
        if self.seed.is_some() && !call.facts.sharded && !call.facts.replicated {
            return;
        }
        let leases = call.ops.iter().filter_map(|op| match &op.verb {
            Verb::Acquire { terms, .. } => Some(terms.ttl),
            Verb::Renew { ttl, .. } => Some(*ttl),
            _ => None,
        });
        let until = now + leases.fold(SHORTEST_WATCH, Duration::max);
        let mut state = node.state();
        // The node may be younger than the call.
        let was_idle = state.watched_until <= Instant::now();
        state.watched_until = state.watched_until.max(until);
        drop(state);
        if was_idle {
            self.start_watching();
        }
    }

    pub(in crate::store) fn note_failure(self: &Arc<Self>, node: &Node) {
        node.state().failed_at = Some(Instant::now());
        self.doubt(Doubt::Routes);
    }

    /// Resolves when a write that `acks` replicas have is good enough after all.
    pub(in crate::store) async fn excuses(
        self: &Arc<Self>,
        node: &Node,
        acks: usize,
        written: Instant,
        rounds: &mut Receiver<()>,
    ) {
        while rounds.changed().await.is_ok() && !node.state().quota.is_met(acks, written) {
            self.doubt(Doubt::Replicas);
        }
    }
}

pub(super) fn danger(eviction: Eviction) -> u8 {
    match eviction {
        Eviction::Never => 0,
        Eviction::Expiring => 1,
        Eviction::Any(_) => 2,
    }
}

#[cfg(feature = "cluster")]
fn cluster() -> Result<Arc<dyn Authority>, Failure> {
    Ok(Arc::new(super::cluster::Cluster))
}

#[cfg(not(feature = "cluster"))]
fn cluster() -> Result<Arc<dyn Authority>, Failure> {
    Err(Fate::Refused.because(Error::needs_feature("a server that shards its keys", "cluster")))
}

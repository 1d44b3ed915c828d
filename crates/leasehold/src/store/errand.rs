//! One call's trip to one server, with the acknowledgement of that server's replicas.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join};
use redis::{Cmd, Pipeline, ServerError, Value};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::checkup::permissions;
use super::connection::{Open, exchange};
use super::failure::{self, Redirect};
use super::node::{Node, Session};
use super::replicas::Acks;
use super::topology::{Doubt, Topology};
use crate::error::{Error, ErrorKind};
use crate::protocol::{Call, Failure, Fate, Outcome, Reply, Source, encode};

pub(super) struct Errand<'a> {
    pub(super) topology: &'a Arc<Topology>,
    pub(super) node: &'a Arc<Node>,
    pub(super) call: &'a Call,
    /// The node is importing the call's slot, and serves it only if it is asked to.
    pub(super) asking: bool,
    pub(super) started: Instant,
    pub(super) deadline: Instant,
}

pub(super) enum Answer {
    Reply(Reply),
    Redirect(Redirect),
}

impl Errand<'_> {
    pub(super) async fn run(&self) -> Result<Answer, Failure> {
        let result = tokio::select! {
            biased;
            () = self.node.deposed.notified() => {
                let why = format!("{} is no longer the primary", self.node.address());
                return Err(Fate::Unknown.because(Error::unreachable(why)));
            }
            result = self.deliver() => result,
        };
        if let Err(Failure { fate: Fate::Unsent | Fate::Unknown, .. }) = result {
            self.topology.note_failure(self.node);
        }
        result
    }

    async fn deliver(&self) -> Result<Answer, Failure> {
        let Self { topology, node, call, started, deadline, .. } = *self;
        topology.note_use(node, call, started);
        let open = topology.open(node, deadline).await?;
        if call.facts != topology.facts() {
            return Err(failure::of_stale_facts());
        }
        let is_guarded = call.ops.iter().any(|op| op.verb.needs_acknowledgement());
        let replicas = if is_guarded { node.state().quota.required() } else { 0 };
        // With too little time left for its reply, the call would cost the new connection its life.
        let send_by = started + (deadline - started) / 2;
        if replicas > 0 {
            node.groups(&open).dialed(send_by).await;
        }
        if Instant::now() >= send_by {
            return Err(failure::of_silence(Fate::Unsent, node.address()));
        }
        let script = open.greeting.loader.run(started, |source| self.send(&open, source, replicas));
        // A replica may have joined while this client was idle. Asking costs no extra round trip.
        let survey =
            topology.is_survey_due(node, started).then(|| Box::pin(topology.survey(node, &open)));
        let both = async { join(OptionFuture::from(survey), script).await.1 };
        let (value, acks) = node.connection.answer(&open, deadline, both).await?;

        if let Value::ServerError(error) = &value {
            return self.refused(&open, error).map(Answer::Redirect);
        }
        let mut reply = Reply::decode(value, &call.ops).map_err(|error| {
            node.connection.retire(open.number);
            Fate::Unknown.because(error)
        })?;
        if reply.outcomes.iter().any(permissions::is_refused) {
            let key = topology.scope.unused_key(call.slot);
            let naming =
                permissions::name_missing(open.commands.clone(), &key, &mut reply.outcomes);
            let _ = Box::pin(timeout_at(deadline, naming)).await;
        }
        open.greeting.loader.note_served(reply.token_floor);
        if let Some(error) = reply.outcomes.iter().find_map(passing_failure) {
            return Err(Fate::Unknown.because(error));
        }
        let is_met = {
            let mut state = node.state();
            state.answered_at = Some(started);
            let count = acks.as_ref().and_then(|acks| acks.count.as_ref().ok());
            !is_guarded || state.quota.is_enough(count.copied().unwrap_or(0))
        };
        if !is_met && self.grants(&mut reply).next().is_some() {
            // Without `acks` it went on a connection that never waits, and must be written again.
            let acks = acks.ok_or_else(failure::of_stale_facts).map_err(may_have_run)?;
            if let Err(error) = Box::pin(self.confirm(&open, acks)).await? {
                self.grants(&mut reply).for_each(|grant| *grant = Outcome::Failed(error.clone()));
            }
        }
        Ok(Answer::Reply(reply))
    }

    async fn send(
        &self,
        open: &Open<Session>,
        source: Source,
        replicas: usize,
    ) -> Result<(Value, Option<Acks>), Failure> {
        let script = encode(self.call, &self.topology.scope, source);
        let broke = |error| self.node.connection.broke(&error);
        if replicas == 0 && !self.asking {
            let reply = open.commands.clone().send_packed_command(&script).await;
            return Ok((reply.map_err(broke)?, None));
        }
        let asking = self.asking.then(|| redis::cmd("ASKING"));
        let commands: Vec<Cmd> = asking.into_iter().chain([script]).collect();
        if replicas > 0 {
            let (reply, acks) =
                self.node.groups(open).send(commands, replicas, self.deadline).await?;
            return Ok((reply, Some(acks)));
        }
        let mut pipeline = Pipeline::new();
        for command in commands {
            pipeline.add_command(command);
        }
        let mut replies = Box::pin(exchange(&open.commands, &pipeline)).await.map_err(broke)?;
        Ok((replies.pop().unwrap_or(Value::Nil), None))
    }

    fn refused(&self, open: &Open<Session>, error: &ServerError) -> Result<Redirect, Failure> {
        if !self.call.facts.sharded && failure::shows_slots(error) {
            self.topology.note_slots()?;
            return Err(failure::of_stale_facts());
        }
        if failure::wants_new_connection(error) {
            self.node.connection.retire(open.number);
        }
        Redirect::read(error).ok_or_else(|| failure::of_reply(error, self.call.ops.len()))
    }

    /// The outcomes that would let a holder go on.
    fn grants<'r>(&'r self, reply: &'r mut Reply) -> impl Iterator<Item = &'r mut Outcome> {
        self.call.ops.iter().zip(&mut reply.outcomes).filter_map(|(op, outcome)| {
            let is_grant = op.verb.needs_acknowledgement() && matches!(outcome, Outcome::Done(_));
            is_grant.then_some(outcome)
        })
    }

    /// Waits until the missing replicas have answered or are excused. The inner error says that
    /// this server can never confirm a write.
    async fn confirm(
        &self,
        open: &Open<Session>,
        acks: Acks,
    ) -> Result<Result<(), Error>, Failure> {
        let Self { topology, node, deadline, .. } = *self;
        let Acks { mut count, written } = acks;
        let mut rounds = topology.rounds();
        loop {
            let acknowledged = match &count {
                Ok(count) => *count,
                Err(error) => return self.cannot_wait(open, error).map(Err),
            };
            let required = {
                let quota = &node.state().quota;
                if quota.is_met(acknowledged, written) {
                    return Ok(Ok(()));
                }
                quota.required()
            };
            topology.doubt(Doubt::Replicas);
            if acknowledged >= required {
                let why = format!("{} is being replaced as the primary", node.address());
                return Err(Fate::Unknown.because(Error::unreachable(why)));
            }
            tokio::select! {
                biased;
                () = sleep_until(deadline) => {
                    return Err(Fate::Unknown.because(Error::unreachable(format!(
                        "{acknowledged} of {required} replicas of {} acknowledged in time",
                        node.address()
                    ))));
                }
                again = node.groups(open).send(Vec::new(), required, deadline + LATE) => {
                    count = again.map_err(may_have_run)?.1.count;
                }
                () = topology.excuses(node, acknowledged, written, &mut rounds) => {}
            }
        }
    }

    fn cannot_wait(&self, open: &Open<Session>, error: &ServerError) -> Result<Error, Failure> {
        let refusal = failure::of_reply(error, 1).error;
        if !matches!(refusal.kind(), ErrorKind::Denied | ErrorKind::Unsupported) {
            // A primary that is demoted ends every `WAIT`.
            self.node.connection.retire(open.number);
            return Err(Fate::Unknown.because(Error::unreachable(refusal.to_string())));
        }
        Ok(Error::new(
            ErrorKind::Unsafe,
            format!(
                "the server has replicas but refuses WAIT, so a failover could lose a held lock: \
                 allow WAIT, or accept that with replicas=0 ({refusal})"
            ),
        ))
    }
}

/// Keeps a repeated `WAIT` from shrinking, and from failing as silent, as the deadline nears.
const LATE: std::time::Duration = std::time::Duration::from_secs(1);

/// The cluster can stop a script halfway, and the operation must then be run again.
fn passing_failure(outcome: &Outcome) -> Option<Error> {
    match outcome {
        Outcome::Failed(error) if error.kind() == ErrorKind::Unreachable => Some(error.clone()),
        _ => None,
    }
}

fn may_have_run(failure: Failure) -> Failure {
    Fate::Unknown.because(failure.error)
}

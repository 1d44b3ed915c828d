//! Independent servers, of which a majority decides (Redlock).
//!
//! A grant takes two rounds. In the first each member votes with a token of its own. In the second
//! a majority adopts a greater token than all those, so that any later majority has seen it.

mod address;
mod ballot;
mod checkup;
mod member;
mod refill;
mod tally;
mod traces;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use tokio::time::Instant;

use self::ballot::Ballot;
use self::member::Member;
use self::refill::Refills;
use super::{Events, Store};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::finding::Finding;
use crate::protocol::{Call, Failure, Fate, Mode, Op, Outcome, Reply, Scope, Verb};

pub(super) struct Quorum {
    members: Vec<Arc<Member>>,
    /// The greatest token that this client has put to the members.
    last_token: AtomicU64,
    refills: Arc<Refills>,
}

impl Quorum {
    pub(super) fn new(config: &Config, scope: &Arc<Scope>, events: &Events) -> Result<Self> {
        let member = |config| Member::new(config, scope.clone(), events.clone()).map(Arc::new);
        let members: Vec<_> =
            address::members(config)?.iter().map(member).collect::<Result<_>>()?;
        address::check_distinct(members.iter().map(|member| member.address()))?;
        Ok(Self { members, last_token: AtomicU64::new(0), refills: Arc::default() })
    }

    async fn decide(&self, call: &Call) -> Result<Reply, Failure> {
        let deadline = Instant::now() + call.timeout;
        let own_answers: Vec<_> = call.ops.iter().map(|op| own_answer(&op.verb)).collect();
        let ops = call.ops.iter().zip(&own_answers).filter(|(_, answer)| answer.is_none());
        let ops: Arc<[Op]> = ops.map(|(op, _)| for_members(op)).collect();

        let mut decided = self.vote(&ops, call.timeout, deadline).await?.into_iter();
        let outcomes = own_answers.into_iter().filter_map(|own| own.or_else(|| decided.next()));
        let mut outcomes: Vec<_> = outcomes.collect();
        for (op, outcome) in call.ops.iter().zip(&mut outcomes) {
            if let (Verb::Acquire { place: Some(_), .. }, Outcome::Blocked(blocked)) =
                (&op.verb, outcome)
            {
                // With a place, and no channel to listen on, the engine polls.
                blocked.place = 1;
            }
        }
        Ok(Reply { epoch: 0, token_floor: 0, outcomes })
    }

    async fn vote(
        &self,
        ops: &Arc<[Op]>,
        timeout: Duration,
        deadline: Instant,
    ) -> Result<Vec<Outcome>, Failure> {
        if ops.is_empty() {
            return Ok(Vec::new());
        }
        self.refills.note(ops);
        let mut ballot = Ballot::open(&self.members, ops.clone(), timeout);
        let mut result = ballot.close(deadline).await;
        self.refills.follow(ballot, result.as_deref().unwrap_or_default());
        if let Ok(outcomes) = &mut result
            && let Err(failure) = self.agree(ops, outcomes, timeout, deadline).await
        {
            result = Err(Fate::Unknown.because(failure.error));
        }
        self.retract(ops, result.as_deref().unwrap_or_default(), timeout);
        result
    }

    /// The second round, for the requests that have won the first.
    async fn agree(
        &self,
        ops: &[Op],
        outcomes: &mut [Outcome],
        timeout: Duration,
        deadline: Instant,
    ) -> Result<(), Failure> {
        let won: Vec<_> = std::iter::zip(ops, outcomes)
            .filter_map(|(op, outcome)| match (&op.verb, &*outcome) {
                (Verb::Vote { terms }, &Outcome::Done(vote)) => Some((op, terms, vote, outcome)),
                _ => None,
            })
            .collect();
        let Some(highest) = won.iter().map(|(_, _, vote, _)| *vote).max() else { return Ok(()) };
        let token = highest.max(self.last_token.load(Relaxed)) + 1;
        self.last_token.store(token, Relaxed);

        let adoptions = won.iter().map(|&(op, terms, ..)| Op {
            verb: Verb::Adopt { token, terms: terms.clone(), is_held: false },
            ..op.clone()
        });
        let mut ballot = Ballot::open(&self.members, adoptions.collect(), timeout);
        for ((.., outcome), adopted) in won.into_iter().zip(ballot.close(deadline).await?) {
            *outcome = adopted;
        }
        Ok(())
    }

    /// Takes back the votes for every request that was not granted.
    fn retract(&self, ops: &[Op], outcomes: &[Outcome], timeout: Duration) {
        let verb = Verb::Retract { token: self.last_token.load(Relaxed) };
        let lost = ops.iter().enumerate().filter(|(index, op)| {
            matches!(op.verb, Verb::Vote { .. })
                && !matches!(outcomes.get(*index), Some(Outcome::Done(_)))
        });
        let ops: Arc<[Op]> = lost.map(|(_, op)| Op { verb: verb.clone(), ..op.clone() }).collect();
        if !ops.is_empty() {
            self.members.iter().for_each(|member| drop(member.send(ops.clone(), timeout)));
        }
    }
}

/// The answer to an operation that is not put to the members.
fn own_answer(verb: &Verb) -> Option<Outcome> {
    let lacks = match verb {
        // There is no queue, so the request is sent again in full.
        Verb::Refresh => return Some(Outcome::Gone),
        Verb::Acquire { terms, .. } if terms.mode == Mode::Write && terms.value.is_none() => {
            return None;
        }
        Verb::Ping
        | Verb::Renew { .. }
        | Verb::Promise { .. }
        | Verb::Release(_)
        | Verb::Look { .. }
        | Verb::Revoke { .. } => return None,
        Verb::Scan { .. } => "a quorum cannot list its locks: list those of each member",
        _ => "a quorum has mutexes only: use one server, Sentinel or Cluster for anything else",
    };
    Some(Outcome::Failed(Error::new(ErrorKind::Unsupported, lacks)))
}

fn for_members(op: &Op) -> Op {
    let mut op = op.clone();
    match &mut op.verb {
        Verb::Acquire { terms, .. } => op.verb = Verb::Vote { terms: terms.clone() },
        // Nobody can share the lock, so a writer that downgrades keeps it to itself.
        Verb::Renew { mode, .. } => *mode = Mode::Write,
        _ => {}
    }
    op
}

impl Store for Quorum {
    fn run<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.decide(call))
    }

    fn listen(&self, _: String, _: bool) {}

    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { drop(join_all(self.members.iter().map(|member| member.flush())).await) })
    }

    fn examine(&self) -> BoxFuture<'_, Result<Vec<Finding>>> {
        Box::pin(checkup::examine(&self.members))
    }
}

fn majority(members: usize) -> usize {
    members / 2 + 1
}

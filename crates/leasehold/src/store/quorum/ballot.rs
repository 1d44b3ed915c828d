//! Putting operations to all members, and waiting for no more of them than it takes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, timeout_at};

use super::majority;
use super::member::{Answer, Member};
use super::tally::Tally;
use crate::error::Error;
use crate::protocol::{Failure, Fate, Op, Outcome};

pub(super) struct Ballot {
    pub(super) ops: Arc<[Op]>,
    pub(super) timeout: Duration,
    size: usize,
    silent: Vec<Arc<Member>>,
    awaited: FuturesUnordered<BoxFuture<'static, (Arc<Member>, Answer)>>,
    votes: Vec<(Arc<Member>, Vec<Outcome>)>,
    failures: Vec<Failure>,
}

impl Ballot {
    pub(super) fn open(members: &[Arc<Member>], ops: Arc<[Op]>, timeout: Duration) -> Self {
        let ask = |member: &Arc<Member>| {
            let (answer, member) = (member.send(ops.clone(), timeout), member.clone());
            answer.map(|answer| (member, answer)).boxed()
        };
        let awaited = members.iter().map(ask).collect();
        let (size, silent) = (members.len(), members.to_vec());
        Self { ops, timeout, size, silent, awaited, votes: Vec::new(), failures: Vec::new() }
    }

    /// The quorum's outcome of each operation.
    pub(super) async fn close(&mut self, mut deadline: Instant) -> Result<Vec<Outcome>, Failure> {
        let opened = Instant::now();
        let majority = majority(self.size);
        while self.failures.len() <= self.size - majority
            && let Ok(Some((member, answer))) = timeout_at(deadline, self.awaited.next()).await
        {
            self.silent.retain(|other| !Arc::ptr_eq(other, &member));
            match answer {
                Ok(outcomes) => self.votes.push((member, outcomes)),
                Err(failure) => self.failures.push(failure),
            }
            if self.votes.len() >= majority {
                if let Some(outcomes) = self.tallies().map(|tally| tally.certain()).collect() {
                    return Ok(outcomes);
                }
                // A majority has answered, but disagrees.
                let patience = self.silent.iter().map(|member| member.patience()).max();
                let rest = opened.elapsed() + patience.unwrap_or_default();
                deadline = deadline.min(Instant::now() + rest);
            }
        }
        if self.votes.len() < majority {
            return Err(self.failure());
        }
        Ok(self.tallies().map(|tally| tally.presumed()).collect())
    }

    /// The next member's vote, whether or not it came in time to count.
    pub(super) async fn next_vote(&mut self) -> Option<(Arc<Member>, Vec<Outcome>)> {
        if let Some(vote) = self.votes.pop() {
            return Some(vote);
        }
        loop {
            if let (member, Ok(outcomes)) = self.awaited.next().await? {
                return Some((member, outcomes));
            }
        }
    }

    fn tallies(&self) -> impl Iterator<Item = Tally<'_>> {
        self.ops.iter().enumerate().map(|(index, op)| Tally {
            verb: &op.verb,
            votes: self.votes.iter().filter_map(|(_, outcomes)| outcomes.get(index)).collect(),
            size: self.size,
        })
    }

    fn failure(&self) -> Failure {
        let with = |fate| self.failures.iter().filter(move |failure| failure.fate == fate);
        let spare = self.size - majority(self.size);
        if let Some(refusal) = with(Fate::Split).next().or(with(Fate::Refused).nth(spare)) {
            return refusal.clone();
        }
        let mut message = format!("no majority of the quorum's {} members answers", self.size);
        for failure in &self.failures {
            message = format!("{message}; {}", failure.error);
        }
        Fate::Unknown.because(Error::unreachable(message))
    }
}

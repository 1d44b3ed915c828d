//! Those who decide which servers are primaries: the sentinels, or a cluster's own nodes.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

use crate::error::Error;
use crate::protocol::{Failure, Fate};
use crate::store::node::Node;

/// How long a member of an authority may take to answer.
pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(2);
/// How much longer than the fastest member the others are waited for.
pub(super) const STRAGGLING: Duration = Duration::from_millis(200);

pub(in crate::store) trait Authority: Send + Sync {
    /// How often it is asked while nothing seems wrong.
    fn routine(&self) -> Duration;

    /// `nodes` are the data servers that are known, with the most promising first.
    fn consult(
        &self,
        doubt: Doubt,
        nodes: Vec<Arc<Node>>,
    ) -> BoxFuture<'_, Result<Layout, Failure>>;
}

/// Why an authority is asked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::store) enum Doubt {
    /// A call may have gone to the wrong server.
    Routes,
    /// A write waits for a replica, which the authority may excuse.
    Replicas,
}

#[derive(Default)]
pub(in crate::store) struct Layout {
    /// Empty if the endpoint hides what is behind it.
    pub(super) shards: Vec<Shard>,
    pub(super) shard_channels: bool,
}

pub(super) struct Shard {
    pub(super) primary: Address,
    pub(super) slots: Vec<RangeInclusive<u16>>,
    /// How many replicas could be promoted, if enough members have answered to tell.
    pub(super) promotable: Option<usize>,
    /// A majority has heard from the primary since then, and is not replacing it.
    pub(super) heard: Option<Instant>,
    pub(super) is_being_replaced: bool,
}

pub(super) type Address = (String, u16);

/// Asks everybody at once. A silent member delays the answers of the others only briefly, or for a
/// second if `lack_one` says that they will not do without it.
pub(super) async fn gather<T, F>(
    questions: impl Iterator<Item = F>,
    lack_one: impl Fn(&[T]) -> bool,
) -> Result<Vec<T>, Failure>
where
    T: Send + 'static,
    F: Future<Output = Result<T, Failure>> + Send + 'static,
{
    let asked = Instant::now();
    // As tasks they run to their own timeouts, and so replace the connections that stay silent.
    let mut pending: FuturesUnordered<_> = questions.map(tokio::spawn).collect();
    let (mut answers, mut failures) = (Vec::new(), Vec::new());
    let (mut deadline, mut first_took) = (asked + 2 * ANSWER_WITHIN, None);
    while let Ok(Some(Ok(result))) = timeout_at(deadline, pending.next()).await {
        match result {
            Ok(answer) => {
                answers.push(answer);
                let patience = if lack_one(&answers) { ANSWER_WITHIN / 2 } else { STRAGGLING };
                deadline = asked + 2 * *first_took.get_or_insert(asked.elapsed()) + patience;
            }
            Err(failure) => failures.push(failure),
        }
    }
    if !answers.is_empty() {
        return Ok(answers);
    }
    // A refusal says more than a member that is down.
    Err(match failures.into_iter().max_by_key(|failure| failure.fate == Fate::Refused) {
        Some(failure) => failure,
        None => Fate::Unsent.because(Error::no_answer(asked.elapsed())),
    })
}

/// The latest time that `majority` of these have reached.
pub(super) fn heard_by(majority: usize, times: impl Iterator<Item = Instant>) -> Option<Instant> {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    times.into_iter().nth_back(majority.checked_sub(1)?)
}

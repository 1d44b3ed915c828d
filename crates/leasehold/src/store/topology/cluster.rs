//! Asking a cluster's nodes who serves each slot, and what they think of each other.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, select_ok};
use redis::{FromRedisValue, Pipeline, Value};
use tokio::time::{Instant, sleep};

use super::authority::{
    ANSWER_WITHIN, Authority, Doubt, Layout, STRAGGLING, Shard, gather, heard_by,
};
use crate::error::Error;
use crate::protocol::slots::SLOTS;
use crate::protocol::{Failure, Fate};
use crate::store::failure;
use crate::store::node::Node;

pub(super) struct Cluster;

/// What one node says.
struct View {
    /// Each shard, with the id of its primary.
    shards: Vec<(String, Shard)>,
    shard_channels: bool,
    /// Empty if it will not tell.
    members: Vec<Member>,
}

impl View {
    fn myself(&self) -> Option<&Member> {
        self.members.iter().find(|member| member.is_myself)
    }
}

/// A line of `CLUSTER NODES`.
struct Member {
    id: String,
    is_myself: bool,
    serves_slots: bool,
    primary_id: String,
    /// In the opinion of the node that was asked.
    has_failed: bool,
    /// The cluster has agreed on that.
    is_written_off: bool,
    heard: Option<Instant>,
    epoch: u64,
}

impl Authority for Cluster {
    /// Only a slot that moves away from an idle holder goes unnoticed otherwise.
    fn routine(&self) -> Duration {
        Duration::from_secs(2)
    }

    fn consult(
        &self,
        doubt: Doubt,
        nodes: Vec<Arc<Node>>,
    ) -> BoxFuture<'_, Result<Layout, Failure>> {
        Box::pin(async move {
            let views = match doubt {
                Doubt::Routes => vec![ask_any(nodes).await?],
                Doubt::Replicas => gather(nodes.into_iter().map(ask), |_| false).await?,
            };
            Ok(judge(views).unwrap_or_default())
        })
    }
}

/// Asks one node, and further ones as long as none has answered.
async fn ask_any(nodes: Vec<Arc<Node>>) -> Result<View, Failure> {
    let mut attempts = Vec::new();
    for (node, turn) in nodes.into_iter().zip(0..) {
        attempts.push(Box::pin(async move {
            if turn > 0 {
                sleep(STRAGGLING / 2 * turn).await;
            }
            ask(node).await
        }));
    }
    if attempts.is_empty() {
        return Err(Fate::Unsent.because(Error::unreachable("no node of the cluster is known")));
    }
    Ok(select_ok(attempts).await?.0)
}

fn judge(mut views: Vec<View>) -> Option<Layout> {
    views.sort_by_key(|view| view.members.iter().map(|member| member.epoch).max());
    let newest = views.last_mut()?;
    let (mut shards, shard_channels) = (std::mem::take(&mut newest.shards), newest.shard_channels);
    // A lone primary has nobody to judge it. It is as likely a proxy with hidden shards.
    if shards.len() == 1 {
        shards.clear();
    }
    let majority = shards.len() / 2 + 1;
    // One node can have several addresses.
    let mut seen = HashSet::new();
    views.retain(|view| view.myself().is_some_and(|myself| seen.insert(myself.id.clone())));
    let is_voter = |view: &&View| {
        view.myself().is_some_and(|myself| shards.iter().any(|(id, _)| *id == myself.id))
    };
    let voters: Vec<_> = views.iter().filter(is_voter).collect();
    let opinions_of = |id: &str| -> Vec<&Member> {
        voters.iter().flat_map(|view| &view.members).filter(|member| member.id == id).collect()
    };
    for (id, shard) in shards.iter_mut().filter(|_| !views.is_empty()) {
        let as_primary = opinions_of(id).into_iter().filter(|member| member.serves_slots);
        shard.heard = heard_by(majority, as_primary.filter_map(|member| member.heard));
        // `CLUSTER SLOTS` also leaves out a replica whose progress the node has not heard of yet.
        let members = views.iter().flat_map(|view| &view.members);
        let replicas = members.filter(|member| member.primary_id == *id && !member.is_written_off);
        let replicas: HashSet<_> = replicas.map(|member| &member.id).collect();
        let failed_for = |id| opinions_of(id).iter().filter(|member| member.has_failed).count();
        shard.promotable =
            Some(replicas.into_iter().filter(|id| failed_for(id.as_str()) < majority).count());
    }
    Some(Layout { shards: shards.into_iter().map(|(_, shard)| shard).collect(), shard_channels })
}

async fn ask(node: Arc<Node>) -> Result<View, Failure> {
    let mut questions = Pipeline::new();
    questions.cmd("CLUSTER").arg("SLOTS").cmd("PUBSUB").arg("SHARDNUMSUB");
    questions.cmd("CLUSTER").arg("NODES").cmd("TIME");
    let asked = Instant::now();
    let replies = node.connection.ask(&questions, asked + ANSWER_WITHIN).await?;
    let shards = match replies.first() {
        Some(Value::Array(ranges)) if !ranges.is_empty() => read_slots(ranges, node.host()),
        Some(Value::ServerError(error)) => {
            let failure = failure::of_reply(error, 1);
            // An endpoint that enforces slots need not be a cluster.
            (failure.fate == Fate::Refused).then(Vec::new).ok_or(failure).map(Some)?
        }
        _ => None,
    };
    let knows_nothing = || Error::unreachable(format!("{} knows of no slots", node.address()));
    Ok(View {
        shards: shards.ok_or_else(|| Fate::Unsent.because(knows_nothing()))?,
        shard_channels: matches!(replies.get(1), Some(Value::Array(_))),
        members: read_members(replies.get(2..).unwrap_or_default(), asked).unwrap_or_default(),
    })
}

/// Each range is its first and last slot, its primary, and the replicas that have not failed.
fn read_slots(ranges: &[Value], own_host: &str) -> Option<Vec<(String, Shard)>> {
    let mut shards: Vec<(String, Shard)> = Vec::new();
    for range in ranges {
        let [first, last, primary, replicas @ ..] = range.as_sequence()? else { return None };
        let [host, port, rest @ ..] = primary.as_sequence()? else { return None };
        let host = read::<String>(host).filter(|host| !matches!(&**host, "" | "?"));
        let primary = (host.unwrap_or_else(|| own_host.to_owned()), read(port)?);
        let slots = read(first)?..=read(last).filter(|last| *last < SLOTS)?;
        match shards.iter_mut().find(|(_, shard)| shard.primary == primary) {
            Some((_, shard)) => shard.slots.push(slots),
            None => shards.push((
                rest.first().and_then(read).unwrap_or_default(),
                Shard {
                    primary,
                    slots: vec![slots],
                    promotable: Some(replicas.len()),
                    heard: None,
                    is_being_replaced: false,
                },
            )),
        }
    }
    Some(shards)
}

/// Times are by the node's own clock, so only how long ago they were is used.
fn read_members(replies: &[Value], asked: Instant) -> Option<Vec<Member>> {
    let [lines, time] = replies else { return None };
    let (seconds, micros): (u64, u64) = read(time)?;
    let now = Duration::from_secs(seconds).checked_add(Duration::from_micros(micros))?;
    let member = |line: &str| {
        let fields: Vec<_> = line.split(' ').collect();
        let [id, _, flags, primary_id, _, pong, epoch, link, ref slots @ ..] = fields[..] else {
            return None;
        };
        let has_flag = |flag| flags.split(',').any(|found| found == flag);
        let has_failed = has_flag("fail") || has_flag("fail?") || link == "disconnected";
        let silence = now.checked_sub(Duration::from_millis(pong.parse().ok()?));
        let heard = if has_flag("myself") {
            Some(asked)
        } else {
            silence.and_then(|ago| asked.checked_sub(ago))
        };
        Some(Member {
            id: id.to_owned(),
            is_myself: has_flag("myself"),
            serves_slots: !slots.is_empty(),
            primary_id: primary_id.to_owned(),
            has_failed,
            is_written_off: has_flag("fail"),
            heard: heard.filter(|_| !has_failed),
            epoch: epoch.parse().ok()?,
        })
    };
    Some(read::<String>(lines)?.lines().filter_map(member).collect())
}

fn read<T: FromRedisValue>(value: &Value) -> Option<T> {
    T::from_redis_value_ref(value).ok()
}

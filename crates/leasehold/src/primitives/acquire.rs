//! Taking one name, or several.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::share::Share;
use super::{Guard, Owner};
use crate::engine::{Ask, Change, Limit, PATIENCE, Wait};
use crate::error::{Error, ErrorKind, Result};
use crate::link::Link;
use crate::protocol::{HoldId, Name, Op, Verb};

/// Enough for a round trip.
const A_MOMENT: Duration = Duration::from_millis(250);

pub(super) async fn acquire(
    link: &Arc<Link>,
    first: &Name,
    rest: &[Name],
    mut ask: Ask,
    owner: Option<&Owner>,
) -> Result<Guard> {
    loop {
        let shares = match rest {
            [] => vec![take(link, first, &ask, owner).await?],
            _ => Box::pin(take_all(link, first, rest, &ask, owner)).await?,
        };
        // A grant can end before its task runs, or while it waits for another name.
        let lost = shares.iter().find_map(|share| Some((share, share.ticket.remaining().err()?)));
        match lost {
            None => return Ok(Guard::new(shares)),
            Some((share, loss)) if share.is_reentry() => {
                return Err(Error::lost(share.ticket.name().as_str(), loss));
            }
            Some(_) => ask.wait.was_kept_out |= shares.iter().any(|share| share.ticket.is_queued()),
        }
    }
}

async fn take(link: &Arc<Link>, name: &Name, ask: &Ask, owner: Option<&Owner>) -> Result<Share> {
    let mut ask = Cow::Borrowed(ask);
    loop {
        let mut share = Share::new(link, name, &ask, owner)?;
        if !share.has_joined() {
            share.token = share.ticket.granted().await?;
            return Ok(share);
        }
        // If the owner's earlier request fails, this one may still have time to make its own.
        if let Ok(token) = Box::pin(follow(link, &share, ask.wait)).await? {
            share.token = token;
            return Ok(share);
        }
        ask.to_mut().wait.was_kept_out |= share.ticket.is_queued();
    }
}

/// Waits, on its own terms, for the request that `share` has joined.
async fn follow(link: &Link, share: &Share, wait: Wait) -> Result<Result<u64>> {
    let ticket = &share.ticket;
    let mut decided = pin!(async {
        ticket.answered().await;
        if wait.queues { Some(ticket.granted().await) } else { ticket.grant() }
    });
    let started = link.clock.now();
    let deadline = || {
        let silent_since = ticket.answered_until().map_or(started, |until| until.max(started));
        wait.deadline.min(silent_since + wait.patience)
    };
    let decision = loop {
        let due = deadline();
        let decision = link.before(due, &mut decided).await;
        if decision.is_some() || deadline() <= due {
            break decision.flatten().or_else(|| ticket.grant());
        }
    };
    decision.ok_or_else(|| {
        let is_busy = match ticket.is_queued() {
            true => ticket.is_behind_a_holder(),
            false => wait.was_kept_out && link.clock.now() >= wait.deadline,
        };
        timed_out(ticket.name(), is_busy)
    })
}

fn timed_out(name: &Name, is_busy: bool) -> Error {
    let (kind, why) = match is_busy {
        true => (ErrorKind::Busy, "it has another holder"),
        false => (ErrorKind::Unreachable, "the store is silent, or has just started"),
    };
    Error::new(kind, format!("cannot lock {name:?}: {why}"))
}

/// Waits only for a name that sorts after all that it holds.
async fn take_all(
    link: &Arc<Link>,
    first: &Name,
    rest: &[Name],
    ask: &Ask,
    owner: Option<&Owner>,
) -> Result<Vec<Share>> {
    // A fixed lease, `max_hold` and `hold_at_least` count from when the last name is granted.
    let mut unlimited = Ask { limit: Limit::default(), ..ask.clone() };
    let mut shares = vec![take(link, first, &unlimited, owner).await?];
    let first_granted = link.clock.now();
    unlimited.wait.was_kept_out |= shares[0].ticket.is_queued();
    let hasty = Ask { wait: Wait { queues: false, ..unlimited.wait }, ..unlimited.clone() };

    // Usually the others are free, and cost one round trip together.
    for attempt in join_all(rest.iter().map(|name| take(link, name, &hasty, owner))).await {
        match attempt {
            Ok(share) => shares.push(share),
            Err(error) if error.kind() == ErrorKind::Busy && ask.wait.queues => break,
            Err(error) => return Err(error),
        }
    }
    let contended = &rest[shares.len() - 1..];
    unlimited.wait.was_kept_out = true;
    for name in contended {
        shares.push(take(link, name, &unlimited, owner).await?);
    }
    let own = || shares.iter().filter(|share| !share.has_joined());
    let all_granted = link.clock.now();
    let has_waited = !contended.is_empty() || all_granted.since(first_granted) > A_MOMENT;
    if has_waited && !ask.terms.at_least.is_zero() {
        let promises = try_join_all(own().map(|share| promise(share, ask.terms.at_least)));
        let is_busy = || link.clock.now().since(all_granted) < A_MOMENT;
        link.before(ask.wait.deadline, promises)
            .await
            .ok_or_else(|| timed_out(first, is_busy()))??;
    }
    if ask.limit != Limit::default() {
        let limited = join_all(
            own().map(|share| share.ticket.confirmed(share.confirm(Change::Limit(ask.limit)))),
        );
        // A fixed lease must be whole before the caller counts on it.
        if ask.limit.fixed_lease && (has_waited || shares[0].ticket.is_queued()) {
            link.before(ask.wait.deadline, limited).await;
        }
    }
    Ok(shares)
}

/// If the hold is gone, its next renewal reports that.
async fn promise(share: &Share, at_least: Duration) -> Result<()> {
    let (name, hold) = (share.ticket.name().clone(), HoldId::Own(share.serial));
    let op = Op { name, hold, verb: Verb::Promise { at_least } };
    share.link.query(op, PATIENCE).await.map(drop)
}

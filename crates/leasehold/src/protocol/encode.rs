//! Turns a call into the command that `lua/call.lua` describes.

use std::time::Duration;

use redis::Cmd;

use super::terms::millis;
use super::{Call, Eviction, HoldId, Mode, Op, Release, Scope, Verb, entry, script};

/// How the script is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// By its hash.
    Cached,
    /// By its hash, on a server that already ran it at this time, in microseconds by its own clock.
    CachedSince(u64),
    /// In full, since the server did not know it. That can be the only sign of a restart.
    Unknown,
}

pub(crate) fn encode(call: &Call, scope: &Scope, source: Source) -> Cmd {
    if entry::are_reads(&call.ops) {
        return entry::encode_reads(&call.ops);
    }
    // While a slot migrates, a call fails if it names a key that is not on the same node.
    let lean = call.facts.sharded && call.ops.iter().all(|op| is_sole_renewal(&op.verb));
    let evicts = call.facts.eviction != Eviction::Never;
    let lock_keys: usize = call.ops.iter().map(|op| width(&op.verb)).sum();
    let runs = || call.ops.chunk_by(|a, b| a.verb == b.verb);

    let mut cmd = Cmd::with_capacity(10 + 3 * call.ops.len(), 200 + 128 * call.ops.len());
    match source {
        Source::Cached | Source::CachedSince(_) => cmd.arg("EVALSHA").arg(&*script::HASH),
        Source::Unknown => cmd.arg("EVAL").arg(script::SOURCE),
    };
    cmd.arg(usize::from(!lean) + usize::from(evicts) + lock_keys);
    if !lean {
        cmd.arg(scope.server_key(call.slot));
    }
    if evicts {
        cmd.arg(scope.ledger_key(call.slot));
    }
    for run in runs() {
        for column in 0..width(&run[0].verb) {
            for op in run {
                cmd.arg(key(op, column));
            }
        }
    }

    let flags = [
        ('s', call.facts.sharded),
        ('p', call.facts.shard_channels),
        ('l', lean),
        ('e', evicts),
        ('f', source == Source::Unknown),
    ];
    let mut flags: String = flags.iter().filter(|(_, on)| *on).map(|(flag, _)| flag).collect();
    if let (Source::CachedSince(time), true) = (source, call.facts.sharded) {
        flags.push_str(itoa::Buffer::new().format(time / 1000));
    }
    cmd.arg(flags).arg(&scope.prefix).arg(millis(scope.restart_grace));

    let mut id = [&scope.client, ":"].concat();
    for run in runs() {
        cmd.arg(header(&run[0].verb, run.len()));
        for op in run {
            match &op.hold {
                HoldId::None => match &op.verb {
                    Verb::Fill(fill) => cmd.arg(&fill.stored[..]),
                    _ => cmd.arg(""),
                },
                HoldId::Whole(id) => cmd.arg(&**id),
                HoldId::Own(serial) => {
                    id.truncate(scope.client.len() + 1);
                    id.push_str(itoa::Buffer::new().format(*serial));
                    cmd.arg(&id)
                }
            };
        }
    }
    cmd
}

fn is_sole_renewal(verb: &Verb) -> bool {
    matches!(verb, Verb::Renew { mode: Mode::Write, bar: Duration::ZERO, .. })
}

/// How many keys an operation names.
fn width(verb: &Verb) -> usize {
    match verb {
        Verb::Ping | Verb::Scan { .. } => 0,
        Verb::Fill(_) | Verb::Invalidate(_) => 4,
        verb if is_sole_renewal(verb) => 1,
        _ => 2,
    }
}

fn key(op: &Op, column: usize) -> &str {
    match (column, &op.verb) {
        (0, _) => op.name.key(),
        (2.., Verb::Fill(fill)) => fill.entry.key(column),
        (2.., Verb::Invalidate(entry)) => entry.key(column),
        _ => op.name.side(),
    }
}

fn header(verb: &Verb, count: usize) -> String {
    let (word, parameters) = match verb {
        Verb::Ping => ("ping", String::new()),
        Verb::Acquire { terms, place, heard_release } => {
            let heard = u8::from(*heard_release);
            match place {
                Some(place) => ("acquire", format!("{place} {heard} {terms}")),
                None => ("acquire", format!("try {heard} {terms}")),
            }
        }
        Verb::Refresh => ("refresh", String::new()),
        Verb::Renew { ttl, .. } if is_sole_renewal(verb) => ("renew", millis(*ttl).to_string()),
        Verb::Renew { ttl, mode, bar } => {
            ("prolong", format!("{} {} {}", millis(*ttl), mode.word(), millis(*bar)))
        }
        Verb::Promise { at_least } => ("promise", millis(*at_least).to_string()),
        Verb::Release(Release::Sole) => ("release", "sole".into()),
        Verb::Release(Release::Shared) => ("release", "shared".into()),
        Verb::Release(Release::Any { undo, bar }) => match undo {
            Some(terms) => ("release", format!("{} 1 {terms}", millis(*bar))),
            None => ("release", format!("{} 0 ", millis(*bar))),
        },
        Verb::Resize { limit } => ("resize", limit.to_string()),
        Verb::Look { cursor, with_waiters } => {
            ("look", format!("{cursor} {}", u8::from(*with_waiters)))
        }
        Verb::Scan { cursor, pattern } => ("scan", format!("{cursor} {pattern}")),
        Verb::Get { .. } => ("get", String::new()),
        Verb::Fill(fill) => ("fill", fill.parameters()),
        Verb::Invalidate(_) => ("invalidate", String::new()),
        Verb::Vote { terms } => ("vote", terms.to_string()),
        Verb::Adopt { token, terms, is_held } => {
            ("adopt", format!("{token} {} {terms}", u8::from(*is_held)))
        }
        Verb::Retract { token } => ("retract", token.to_string()),
        Verb::Revoke { at_once } => ("revoke", if *at_once { "now" } else { "tell" }.into()),
    };
    format!("{word} {count} {} {parameters}", width(verb))
}

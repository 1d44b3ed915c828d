//! Trying each command that the script uses, in a form that changes nothing.

use redis::aio::MultiplexedConnection;
use redis::{Cmd, Value};

use super::Patient;
use crate::error::{Error, ErrorKind, Result};
use crate::finding::{Finding, Severity};
use crate::protocol::{Outcome, server_error};

/// Each command with its arguments in Lua. `k` is a key that does not exist.
const TRIALS: &[(&str, &str)] = &[
    ("DEL", "k"),
    ("EXISTS", "k"),
    ("HDEL", "k, 'a'"),
    ("HEXISTS", "k, 'a'"),
    ("HGET", "k, 'a'"),
    ("HLEN", "k"),
    ("HMGET", "k, 'a'"),
    ("HRANDFIELD", "k"),
    ("HSCAN", "k, 0"),
    // The field without a value fails it, after the permission is checked.
    ("HSET", "k, 'a', 'b', 'c'"),
    ("MGET", "k"),
    ("PEXPIRE", "k, 1"),
    ("PTTL", "k"),
    ("SCAN", "0, 'COUNT', 1"),
    ("SET", "k, 'a', 'XX'"),
    ("TIME", ""),
    ("TYPE", "k"),
    ("ZADD", "k, 'XX', 0, 'a'"),
    ("ZCARD", "k"),
    ("ZCOUNT", "k, 0, 0"),
    ("ZRANGEBYSCORE", "k, 0, 0"),
    ("ZREM", "k, 'a'"),
    ("ZREMRANGEBYSCORE", "k, 0, 0"),
    ("ZREVRANGEBYSCORE", "k, 0, 0"),
    ("ZSCORE", "k, 'a'"),
];

/// `key` does not exist. `waits` says whether grants wait for replicas.
pub(super) async fn check(patient: &mut Patient<'_>, key: &str, waits: bool) -> Result<Finding> {
    let mut missing = Vec::new();
    if waits && is_refusal(&patient.ask(redis::cmd("WAIT").arg(0).arg(1)).await?) {
        missing.push("WAIT");
    }
    let unknown_script = "0".repeat(40);
    if is_refusal(&patient.ask(redis::cmd("EVALSHA").arg(unknown_script).arg(1).arg(key)).await?) {
        missing.push("EVALSHA");
    }
    match patient.ask(&trials(key)).await? {
        Value::Array(replies) => missing.extend(refused(&replies)),
        Value::ServerError(error) => {
            let why = server_error(&format!("{} {}", error.code(), error.details().unwrap_or("")));
            let fix = "Allow +eval +evalsha, and set a prefix whose keys this user may use.";
            let message = format!("Scripts, which every lock needs, do not run: {why}.");
            return Ok(Finding::new("permissions", Severity::Problem, message).with_fix(fix));
        }
        _ => missing.push("EVAL"),
    }
    let (severity, effect) = match missing[..] {
        [] => {
            let message = "Every command that locks need is allowed.";
            return Ok(Finding::new("permissions", Severity::Fine, message));
        }
        _ if missing.iter().all(|command| ["MGET", "SCAN", "SET"].contains(command)) => {
            (Severity::Warning, "Locks work, but listing needs SCAN, and a cache MGET and SET")
        }
        _ => (Severity::Problem, "Locks can fail"),
    };
    let message = format!("{effect}: the server denies or lacks {}.", missing.join(", "));
    let fix = format!("Add to the user's ACL: +{}", missing.join(" +").to_ascii_lowercase());
    Ok(Finding::new("permissions", severity, message).with_fix(fix))
}

/// Returns a reply for each trial. Some servers refuse a script whose commands are not literal.
fn trials(key: &str) -> Cmd {
    let trial = |(command, arguments)| match arguments {
        "" => format!("redis.pcall('{command}')"),
        _ => format!("redis.pcall('{command}', {arguments})"),
    };
    let trials: Vec<_> = TRIALS.iter().copied().map(trial).collect();
    let script = format!("local k = KEYS[1] return {{ {} }}", trials.join(", "));
    redis::cmd("EVAL").arg(script).arg(1).arg(key).take()
}

fn refused(replies: &[Value]) -> impl Iterator<Item = &'static str> {
    let refused = TRIALS.iter().zip(replies).filter(|(_, reply)| is_refusal(reply));
    refused.map(|((command, _), _)| *command)
}

pub(in crate::store) fn is_refused(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Failed(error) if is_lack(error))
}

/// Adds to each refusal which commands are missing, since a server does not tell that to a script.
pub(in crate::store) async fn name_missing(
    mut commands: MultiplexedConnection,
    key: &str,
    outcomes: &mut [Outcome],
) {
    let Ok(Value::Array(replies)) = commands.send_packed_command(&trials(key)).await else {
        return;
    };
    let missing = refused(&replies).collect::<Vec<_>>().join(", ");
    for outcome in outcomes.iter_mut().filter(|outcome| is_refused(outcome)) {
        if let (Outcome::Failed(error), false) = (outcome, missing.is_empty()) {
            *error = error.during(format_args!("scripts cannot use {missing}"));
        }
    }
}

fn is_lack(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Denied | ErrorKind::Unsupported)
}

fn is_refusal(reply: &Value) -> bool {
    let Value::ServerError(error) = reply else { return false };
    let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
    is_lack(&server_error(&text))
}

#[cfg(test)]
mod tests {
    use super::TRIALS;
    use crate::protocol::script::SOURCE;

    #[test]
    fn every_command_of_the_script_is_literal_and_has_a_trial() {
        let optional = ["INFO", "PUBLISH", "SPUBLISH"];
        for call in
            ["redis.call(", "redis.pcall("].iter().flat_map(|word| SOURCE.split(word).skip(1))
        {
            let command = call.strip_prefix('\'').and_then(|rest| rest.split('\'').next());
            let command = command.unwrap_or_else(|| panic!("a computed command: {call:.40}"));
            let is_tried = TRIALS.iter().any(|(tried, _)| *tried == command);
            assert!(
                is_tried || optional.contains(&command),
                "add {command} here and to docs/deployment.md"
            );
        }
    }
}

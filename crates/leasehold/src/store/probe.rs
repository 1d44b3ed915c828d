//! Finding out what kind of server a connection leads to.

use redis::aio::MultiplexedConnection;
use redis::{FromRedisValue, InfoDict, RedisResult, Value};

use crate::protocol::{Eviction, Facts};

const EVICTS_ANY: [&str; 4] = ["allkeys-lru", "allkeys-lfu", "allkeys-lrm", "allkeys-random"];

pub(super) async fn probe(connection: &MultiplexedConnection) -> RedisResult<Facts> {
    Ok(facts(&info(connection, "memory").await?))
}

pub(super) fn facts(memory: &InfoDict) -> Facts {
    Facts { eviction: eviction(memory), ..Facts::default() }
}

/// Empty if the server will not tell.
pub(super) async fn info(
    connection: &MultiplexedConnection,
    section: &str,
) -> RedisResult<InfoDict> {
    match connection.clone().send_packed_command(redis::cmd("INFO").arg(section)).await? {
        // Without a password the server would hang up on a long command, and not say why. A busy
        // one says nothing of its settings.
        Value::ServerError(error) if matches!(error.code(), "NOAUTH" | "BUSY") => Err(error.into()),
        reply => Ok(InfoDict::from_redis_value(reply).unwrap_or_else(|_| InfoDict::new(""))),
    }
}

/// A server that hides its policy is taken to have the one that hosted services start with.
pub(super) fn eviction(info: &InfoDict) -> Eviction {
    let policy = info.get::<String>("maxmemory_policy").unwrap_or_default();
    if policy == "noeviction" || info.get::<u64>("maxmemory") == Some(0) {
        return Eviction::Never;
    }
    EVICTS_ANY.into_iter().find(|known| *known == policy).map_or(Eviction::Expiring, Eviction::Any)
}

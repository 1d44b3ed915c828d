//! Finding out what kind of server a new connection leads to.

use redis::aio::MultiplexedConnection;
use redis::{FromRedisValue, InfoDict, RedisResult, Value};

use crate::protocol::{Eviction, Facts};

const EVICTS_ANY: [&str; 4] = ["allkeys-lru", "allkeys-lfu", "allkeys-lrm", "allkeys-random"];

/// A server that will not tell counts as one with nothing unusual.
pub(super) async fn probe(connection: &mut MultiplexedConnection) -> RedisResult<Facts> {
    let reply = connection.send_packed_command(redis::cmd("INFO").arg("memory")).await?;
    // Without a password the server would hang up on a long command, and not say why.
    if let Value::ServerError(error) = &reply
        && error.code() == "NOAUTH"
    {
        return Err(error.clone().into());
    }
    let eviction = InfoDict::from_redis_value(reply).ok().and_then(|info| eviction(&info));
    Ok(Facts { eviction: eviction.unwrap_or_default(), ..Facts::default() })
}

fn eviction(info: &InfoDict) -> Option<Eviction> {
    info.get::<u64>("maxmemory").filter(|limit| *limit > 0)?;
    let policy: String = info.get("maxmemory_policy")?;
    let any = EVICTS_ANY.into_iter().find(|known| *known == policy).map(Eviction::Any);
    any.or(policy.starts_with("volatile").then_some(Eviction::Expiring))
}

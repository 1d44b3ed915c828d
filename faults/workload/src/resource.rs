//! What the locks protect: counters on a server of their own, which no fault touches.

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisResult, Script};

use crate::protocol::{Event, Update};

/// Reads a counter, or writes it if a value is given. A read raises the fence too, or the last
/// holder could still write between this holder's read and its write.
const ACCESS: &str = "
    local key, token, value = KEYS[1], ARGV[1], ARGV[2]
    if tonumber(token) < tonumber(redis.call('HGET', key, 'fence') or 0) then
        return false
    end
    redis.call('HSET', key, 'fence', token)
    if value then
        redis.call('HSET', key, 'value', value)
    end
    return redis.call('HGET', key, 'value') or 0
";

/// The hash whose field `value` is a name's counter.
pub fn key(name: &str, fenced: bool) -> String {
    format!("{}:{name}", if fenced { "fenced" } else { "unfenced" })
}

pub(crate) struct Resource {
    connection: MultiplexedConnection,
    access: Script,
}

/// An increment between its read and its write.
pub(crate) struct Increment {
    update: Update,
    token: u64,
}

impl Resource {
    pub(crate) async fn connect(url: &str) -> RedisResult<Self> {
        // A pause of the worker must not look like a failure of the resource.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        let client = redis::Client::open(url)?;
        let connection = client.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(Self { connection, access: Script::new(ACCESS) })
    }

    /// Reads the counter that ignores tokens and, given a token, the one that checks them.
    pub(crate) async fn begin(
        &self,
        name: &str,
        token: Option<u64>,
    ) -> RedisResult<Vec<Increment>> {
        let mut increments = Vec::new();
        for (fenced, token) in [(false, Some(0)), (true, token)] {
            let Some(token) = token else { continue };
            if let Some(value) = self.access(&key(name, fenced), token, None).await? {
                let update = Update { name: name.into(), fenced, value: value + 1 };
                increments.push(Increment { update, token });
            }
        }
        Ok(increments)
    }

    pub(crate) async fn commit(&self, increments: Vec<Increment>) -> RedisResult<()> {
        for Increment { update, token } in increments {
            let key = key(&update.name, update.fenced);
            if self.access(&key, token, Some(update.value)).await?.is_some() {
                Event::Update(update).report();
            }
        }
        Ok(())
    }

    /// `None` if the token is refused.
    async fn access(&self, key: &str, token: u64, value: Option<u64>) -> RedisResult<Option<u64>> {
        self.access.key(key).arg(token).arg(value).invoke_async(&mut self.connection.clone()).await
    }
}

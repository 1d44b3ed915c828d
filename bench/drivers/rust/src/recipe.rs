//! The lock that people write by hand, which the benchmark and the fault runs both compare with.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Script};

/// `SET NX` every 100 ms, and a script that deletes the key if it is still ours.
pub struct Recipe {
    pub connection: MultiplexedConnection,
    unlock: Script,
}

pub struct Taken {
    name: String,
    id: String,
}

impl Recipe {
    pub const RETRY: Duration = Duration::from_millis(100);

    pub async fn open(url: &str) -> RedisResult<Self> {
        Ok(Self {
            connection: redis::Client::open(url)?.get_multiplexed_async_connection().await?,
            unlock: Script::new(
                "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])",
            ),
        })
    }

    pub async fn try_lock(&self, name: &str, lease: Duration) -> RedisResult<Option<Taken>> {
        let id = format!("{:032x}", fastrand::u128(..));
        let mut set = redis::cmd("SET");
        set.arg((name, &id, "NX", "EX", lease.as_secs()));
        let taken: bool = set.query_async(&mut self.connection.clone()).await?;
        Ok(taken.then(|| Taken { name: name.to_owned(), id }))
    }

    pub async fn lock(&self, name: &str, lease: Duration) -> RedisResult<Taken> {
        loop {
            if let Some(taken) = self.try_lock(name, lease).await? {
                return Ok(taken);
            }
            tokio::time::sleep(Self::RETRY).await;
        }
    }

    /// Returns whether the lock was still ours.
    pub async fn unlock(&self, Taken { name, id }: Taken) -> RedisResult<bool> {
        self.unlock.key(name).arg(id).invoke_async(&mut self.connection.clone()).await
    }
}

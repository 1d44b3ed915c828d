//! A server's own account of its place in a deployment.

use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{InfoDict, RedisResult};

use super::probe;

/// A server that will not tell counts as a primary with no replicas.
#[derive(Clone, Default)]
pub(super) struct Survey {
    /// Changes when the server restarts, or when another takes its place.
    pub(super) identity: Option<String>,
    pub(super) is_replica: bool,
    /// For each replica that has the data, how long ago it last acknowledged any.
    lags: Vec<Duration>,
}

impl Survey {
    pub(super) async fn take(commands: &MultiplexedConnection) -> RedisResult<Self> {
        Ok(Self::read(&probe::info(commands, "replication").await?))
    }

    fn read(info: &InfoDict) -> Self {
        let replicas = (0..).map_while(|index| info.get::<String>(&format!("slave{index}")));
        let lag = |replica: String| {
            let seconds = replica.split(',').find_map(|field| field.strip_prefix("lag="));
            Duration::from_secs(seconds.and_then(|text| text.parse().ok()).unwrap_or(0))
        };
        Self {
            identity: info.get("master_replid"),
            is_replica: info.get::<String>("role").is_some_and(|role| role == "slave"),
            lags: replicas.filter(|replica| replica.contains("state=online")).map(lag).collect(),
        }
    }

    pub(super) fn replicas_heard_within(&self, time: Duration) -> usize {
        self.lags.iter().filter(|lag| **lag < time).count()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ServerKind {
    Standalone,
    ClusterNode,
    Sentinel,
}

impl ServerKind {
    pub(super) async fn of(commands: &MultiplexedConnection) -> RedisResult<Self> {
        Ok(Self::read(&probe::info(commands, "server").await?))
    }

    pub(super) fn read(info: &InfoDict) -> Self {
        let mode = info.get::<String>("redis_mode").or_else(|| info.get("server_mode"));
        match mode.as_deref() {
            Some("cluster") => Self::ClusterNode,
            Some("sentinel") => Self::Sentinel,
            _ => Self::Standalone,
        }
    }
}

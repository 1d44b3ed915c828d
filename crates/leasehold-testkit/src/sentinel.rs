//! A primary and its replicas, watched by sentinels.

use std::collections::HashMap;
use std::time::Duration;

use crate::{Server, ServerBuilder, eventually};

const SENTINELS: usize = 3;

/// A primary, its replicas, and three sentinels that fail over after about a second.
#[derive(Debug)]
pub struct SentinelGroup {
    /// The sentinels.
    pub sentinels: Vec<Server>,
    /// The data servers. The first starts as the primary.
    pub servers: Vec<Server>,
}

impl SentinelGroup {
    /// The name under which the sentinels know the primary.
    pub const SERVICE: &str = "locks";

    /// Starts a group, and waits until it is able to fail over.
    pub fn start(replicas: usize) -> Self {
        Self::start_with(replicas, Server::builder(), "")
    }

    /// Like [`start`](Self::start), with settings for the data servers and more lines for the
    /// sentinels' configuration.
    pub fn start_with(replicas: usize, settings: ServerBuilder, sentinel_config: &str) -> Self {
        let mut servers = vec![settings.start()];
        for _ in 0..replicas {
            servers.push(servers[0].start_replica());
        }
        let (service, port) = (Self::SERVICE, servers[0].port());
        let config = format!(
            "sentinel monitor {service} 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds {service} 1000\n\
             sentinel failover-timeout {service} 3000\n\
             {sentinel_config}\n"
        );
        let sentinels =
            (0..SENTINELS).map(|_| Server::builder().sentinel(&config).start()).collect();
        let group = Self { sentinels, servers };
        for sentinel in &group.sentinels {
            eventually("the sentinels know the whole group", || {
                healthy(sentinel, "REPLICAS") == replicas
                    && healthy(sentinel, "SENTINELS") == SENTINELS - 1
            });
        }
        group
    }

    /// Sets how long a server may be silent before it counts as failed. It starts at 1 s.
    pub fn set_down_after(&self, time: Duration) {
        let ms = time.as_millis().to_string();
        for sentinel in self.sentinels.iter().filter(|sentinel| sentinel.is_running()) {
            sentinel.run(&["SENTINEL", "SET", Self::SERVICE, "down-after-milliseconds", &ms]);
        }
    }

    /// `redis+sentinel://HOST:PORT,HOST:PORT,HOST:PORT/SERVICE`.
    pub fn url(&self) -> String {
        let hosts: Vec<_> =
            self.sentinels.iter().map(|sentinel| sentinel.addr().to_string()).collect();
        format!("redis+sentinel://{}/{}", hosts.join(","), Self::SERVICE)
    }

    /// The index in [`servers`](Self::servers) of the primary, as the first running sentinel sees it.
    pub fn primary_index(&self) -> usize {
        let sentinel = self.sentinels.iter().find(|sentinel| sentinel.is_running());
        let (_host, port): (String, u16) = sentinel.expect("no sentinel is running").query(&[
            "SENTINEL",
            "GET-MASTER-ADDR-BY-NAME",
            Self::SERVICE,
        ]);
        self.servers
            .iter()
            .position(|server| server.port() == port)
            .expect("the primary is one of the group")
    }

    /// The primary.
    pub fn primary(&self) -> &Server {
        &self.servers[self.primary_index()]
    }

    /// Kills the primary, waits until a replica has taken over, and returns the dead one's index.
    pub fn kill_primary(&mut self) -> usize {
        let old = self.primary_index();
        self.servers[old].kill();
        eventually("a replica takes over", || self.primary().is_primary());
        old
    }
}

/// How many of its `REPLICAS` or `SENTINELS` a sentinel is connected to.
fn healthy(sentinel: &Server, peers: &str) -> usize {
    let peers: Vec<HashMap<String, String>> =
        sentinel.query(&["SENTINEL", peers, SentinelGroup::SERVICE]);
    peers.iter().filter(|peer| ["slave", "sentinel"].contains(&peer["flags"].as_str())).count()
}

//! A server of the test's own, with a proxy in front of it.

use std::collections::HashMap;
use std::time::Duration;

use leasehold::Client;
use leasehold_testkit::{Proxy, Server, eventually_async};

use super::monitor::Monitor;
use super::{Deadline, connect, leftovers, longest_queue, ms, with_query};

const NO_GRACE: &str = "restart_grace=0";

pub(crate) struct Rig {
    pub(crate) proxy: Proxy,
    pub(crate) server: Server,
    _deadline: Deadline,
}

impl Rig {
    pub(crate) fn start() -> Self {
        Self::on(Server::start())
    }

    pub(crate) fn on(server: Server) -> Self {
        Self { proxy: Proxy::start(server.addr()), server, _deadline: Deadline::start() }
    }

    /// The server's own URL, with no grace after a start.
    pub(crate) fn url(&self) -> String {
        with_query(&self.server.url(), NO_GRACE)
    }

    /// The proxy's URL, with no grace after a start.
    pub(crate) fn proxy_url(&self) -> String {
        with_query(&self.proxy.url(), NO_GRACE)
    }

    /// A new client that the proxy's faults do not touch.
    pub(crate) async fn client(&self) -> Client {
        connect(&self.url()).await
    }

    /// A new client behind the proxy, with its connections open and the script loaded.
    pub(crate) async fn proxied_client(&self) -> Client {
        let client = connect(&self.proxy_url()).await;
        let guard = client.mutex("warm-up").lock().await.unwrap();
        guard.release().await.unwrap();
        client
    }

    /// How long a key has left. Panics if it is missing or never expires.
    #[track_caller]
    pub(crate) fn ttl(&self, key: &str) -> Duration {
        let ttl: i64 = self.server.query(&["PTTL", key]);
        ms(ttl.try_into().expect("the key has no time to live"))
    }

    /// The values of the holds on a name, by their ids.
    pub(crate) fn holds(&self, name: &str) -> HashMap<String, String> {
        let mut fields: HashMap<String, String> = self.server.query(&["HGETALL", name]);
        fields.retain(|_, value| value.starts_with("token="));
        fields
    }

    pub(crate) fn channels(&self) -> Vec<String> {
        let mut channels: Vec<String> = self.server.query(&["PUBSUB", "CHANNELS"]);
        channels.sort();
        channels
    }

    pub(crate) fn monitor(&self) -> Monitor<'_> {
        Monitor::start(&self.server)
    }

    pub(crate) async fn until_holds(&self, name: &str, count: usize) {
        let what = format!("{name} has {count} holds");
        eventually_async(&what, async || self.holds(name).len() == count).await;
    }

    /// Waits until the longest queue has this length.
    pub(crate) async fn until_queued(&self, count: usize) {
        self.until_queued_under("", count).await;
    }

    /// The same for the keys that start with `pattern`.
    pub(crate) async fn until_queued_under(&self, pattern: &str, count: usize) {
        let what = format!("{count} requests wait");
        eventually_async(&what, async || longest_queue(&self.server, pattern) == count).await;
    }

    /// Waits until the server has nothing but the token counter.
    pub(crate) async fn until_clean(&self) {
        let is_clean = async || leftovers(&self.server, "").is_empty();
        eventually_async("no key is left", is_clean).await;
    }
}

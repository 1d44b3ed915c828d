//! Three independent servers, each behind a proxy.

use leasehold::Client;
use leasehold_testkit::{eventually_async, quorum_url};

use super::{Rig, connect};

pub(crate) struct Quorum {
    pub(crate) members: [Rig; 3],
}

impl Quorum {
    pub(crate) fn start() -> Self {
        Self { members: std::array::from_fn(|_| Rig::start()) }
    }

    /// Members in `proxied` are reached through their proxies. It has the default grace.
    pub(crate) fn url_through(&self, proxied: &[usize]) -> String {
        let address = |index| match &self.members[index] {
            member if proxied.contains(&index) => member.proxy.addr(),
            member => member.server.addr(),
        };
        quorum_url((0..self.members.len()).map(address))
    }

    /// A new client that no proxy's faults touch, with no grace after a start.
    pub(crate) async fn client(&self) -> Client {
        self.client_through(&[]).await
    }

    pub(crate) async fn client_through(&self, proxied: &[usize]) -> Client {
        connect(&format!("{}?restart_grace=0", self.url_through(proxied))).await
    }

    /// Waits until this member has the hold with this token.
    pub(crate) async fn until_adopted(&self, member: usize, name: &str, token: impl ToString) {
        let value = format!("token={} agreed", token.to_string());
        let has_it = async || self.members[member].holds(name).values().any(|hold| *hold == value);
        eventually_async("the member has the hold", has_it).await;
    }
}

//! What the cases need of a primary, its replica, and whoever promotes that.

use leasehold::Client;
use leasehold_testkit::{Server, ServerBuilder, eventually};
use redis::Connection;

use crate::support::{connect, with_query};

/// It has default timeouts, and so does not fail over by itself within a test. The primary is the
/// one that has the names with the tag `{b}`.
pub(super) trait Deployment: Sized {
    fn start() -> Self;

    /// The URL, with no credentials and no settings.
    fn address(&self) -> String;

    /// The servers that started as the primary and as its replica.
    fn pair(&mut self) -> [&mut Server; 2];

    /// Has the replica promoted if the primary fails. It is called while all servers answer.
    fn expect_failure(&self) {}

    /// Waits until the replica has taken the place of a primary that has failed.
    fn take_over(&mut self) {
        eventually("the replica takes over", || self.replica().is_primary());
    }

    /// Starts to replace a primary that is well.
    fn begin_switch(&mut self);

    /// Freezes everybody but the primary.
    fn freeze_the_others(&mut self);

    /// Lets only clients reach the primary. Returns a connection to it.
    fn cut_off_primary(&mut self) -> Connection {
        shut_out_peers(self.primary())
    }

    fn primary(&mut self) -> &mut Server {
        let [primary, _] = self.pair();
        primary
    }

    fn replica(&mut self) -> &mut Server {
        let [_, replica] = self.pair();
        replica
    }

    fn url(&self) -> String {
        with_query(&self.address(), "username=app&password=secret")
    }

    /// A new client, with no grace after a start.
    async fn client(&self) -> Client {
        connect(&with_query(&self.url(), "restart_grace=0")).await
    }
}

/// Clients have a user of their own, so that a server can tell them from its peers.
pub(super) fn settings() -> ServerBuilder {
    Server::builder().args(["--user", "app", "on", ">secret", "~*", "&*", "+@all"])
}

/// Shuts out replicas and sentinels, and the test too but for the connection that it returns.
pub(super) fn shut_out_peers(server: &Server) -> Connection {
    let mut connection = server.connection().unwrap();
    let mut commands = redis::pipe();
    commands.cmd("CONFIG").arg(&["SET", "requirepass", "unknown"]);
    commands.cmd("CLIENT").arg(&["KILL", "USER", "default"]);
    commands.exec(&mut connection).unwrap();
    connection
}

/// Keeps a replica from its primary for good, while both stay up.
pub(super) fn break_replication(replica: &Server) {
    replica.run(&["CONFIG", "SET", "masterauth", "wrong"]);
    replica.run(&["CLIENT", "KILL", "TYPE", "master"]);
}

pub(super) fn has(server: &Server, key: &str) -> bool {
    server.query::<Vec<String>>(&["KEYS", "*"]).iter().any(|found| found == key)
}

//! A primary and its replicas behind a plain endpoint, with nobody to ask about them.

use std::time::Instant;

use leasehold::{ErrorKind, Loss};
use leasehold_testkit::{Proxy, Server, eventually, soon};

use super::deployment::{Deployment, break_replication, has, settings};
use super::faults::{JOB, OTHER, warm_client};
use super::gateway::Gateway;
use super::scene::assert_holders_hear_first;
use crate::support::{LONG, assert_fails, assert_fails_saying, connect, secs, start, with_query};

faults!(Endpoint);

/// The proxy stands for a name in the DNS: a failover changes where new connections lead.
struct Endpoint {
    name: Proxy,
    servers: [Server; 2],
}

impl Deployment for Endpoint {
    fn start() -> Self {
        let primary = settings().start();
        let replica = primary.start_replica();
        Self { name: Proxy::start(primary.addr()), servers: [primary, replica] }
    }

    fn address(&self) -> String {
        self.name.url()
    }

    fn pair(&mut self) -> [&mut Server; 2] {
        self.servers.each_mut()
    }

    fn take_over(&mut self) {
        self.servers[1].run(&["REPLICAOF", "NO", "ONE"]);
        self.name.redirect(self.servers[1].addr());
    }

    fn begin_switch(&mut self) {
        self.servers[0].run(&["FAILOVER"]);
        eventually("the replica is promoted", || self.servers[1].is_primary());
        // The name lags, so clients first meet the old primary as a replica.
        self.servers[0].wait_until_replicating();
        let connections = self.name.connections();
        eventually("clients try again", || self.name.connections() > connections + 20);
        self.name.redirect(self.servers[1].addr());
    }

    fn freeze_the_others(&mut self) {
        self.replica().pause();
    }
}

#[tokio::test]
async fn a_grant_that_no_replica_has_fails_and_is_undone() {
    let mut servers = Endpoint::start();
    let client = warm_client(&servers).await;
    break_replication(servers.replica());
    let result = client.mutex(JOB).lock().lease(LONG).timeout(secs(4)).await;
    assert_fails_saying(result, ErrorKind::Unreachable, &["0 of 1 replicas"]);
    eventually("the grant is undone", || !has(servers.primary(), JOB));
}

#[tokio::test]
async fn with_no_acknowledgement_the_holder_hears_only_after_the_failover() {
    let mut servers = Endpoint::start();
    let client = connect(&with_query(&servers.url(), "restart_grace=0&replicas=0")).await;
    break_replication(servers.replica());
    let holder = client.mutex(JOB).lock().lease(LONG).await.unwrap();
    servers.primary().kill();
    servers.take_over();
    assert_eq!(soon("it is told", holder.lost()).await, Loss::Gone);
}

#[tokio::test]
async fn one_acknowledgement_of_two_is_enough_only_if_the_count_is_set() {
    let mut servers = Endpoint::start();
    let second = servers.primary().start_replica();
    let client = warm_client(&servers).await;
    second.pause();
    let result = client.mutex(JOB).lock().timeout(secs(4)).await;
    assert_fails_saying(result, ErrorKind::Unreachable, &["1 of 2 replicas"]);

    let url = with_query(&servers.url(), "restart_grace=0&replicas=1");
    assert!(connect(&url).await.mutex(OTHER).try_lock().await.unwrap().is_some());
}

#[tokio::test]
async fn a_missing_replica_is_waited_for_ten_seconds_and_for_ever_if_the_count_is_set() {
    let mut servers = Endpoint::start();
    let client = warm_client(&servers).await;
    let strict = connect(&with_query(&servers.url(), "restart_grace=0&replicas=1")).await;
    let crashed = Instant::now();
    servers.replica().kill();
    let strict = start(strict.mutex(OTHER).lock().timeout(secs(14)));
    drop(client.mutex(JOB).lock().await.unwrap());
    assert!(crashed.elapsed() >= secs(10));
    assert_fails(strict.outcome().await, ErrorKind::Unreachable);
}

#[tokio::test]
async fn a_replica_that_joins_later_is_waited_for() {
    let primary = Server::start();
    let client = connect(&with_query(&primary.url(), "restart_grace=0")).await;
    client.mutex(JOB).lock().await.unwrap().release().await.unwrap();
    let replica = primary.start_replica();
    eventually("grants wait for the replica", || {
        drop(client.mutex(JOB).lock().wait().unwrap());
        primary.info("cmdstat_wait").is_some()
    });
    replica.pause();
    assert_fails(client.mutex(OTHER).lock().timeout(secs(3)).await, ErrorKind::Unreachable);
}

#[tokio::test]
async fn waiting_for_a_replica_holds_up_no_release() {
    let mut servers = Endpoint::start();
    let client = connect(&with_query(&servers.url(), "restart_grace=0&replicas=1")).await;
    let holder = client.mutex(OTHER).lock().lease(LONG).await.unwrap();
    servers.replica().pause();
    let request = start(client.mutex(JOB).lock().lease(LONG));
    eventually("the grant is written", || has(servers.primary(), JOB));
    holder.release().await.unwrap();
    assert!(request.is_pending().await);
    servers.replica().resume();
    drop(request.outcome().await.unwrap());
}

#[tokio::test]
async fn a_primary_that_refuses_wait_is_refused() {
    let mut servers = Endpoint::start();
    servers.primary().run(&["ACL", "SETUSER", "app", "-wait"]);
    let result = servers.client().await.mutex(JOB).lock().lease(LONG).await;
    assert_fails_saying(result, ErrorKind::Unsafe, &["WAIT", "replicas=0"]);
}

#[tokio::test]
async fn the_url_of_a_replica_is_named_as_the_cause() {
    let primary = Server::start();
    let replica = primary.start_replica();
    let client = leasehold::Client::connect_lazy(replica.url()).unwrap();
    let result = client.mutex(JOB).lock().timeout(secs(3)).await;
    assert_fails_saying(result, ErrorKind::Unreachable, &["replica", "not a primary"]);
}

#[tokio::test]
async fn holders_hear_of_a_restart_though_a_proxy_keeps_their_connection_open() {
    let mut server = Server::start();
    let gateway = Gateway::start(server.addr());
    let clients = [connect(&gateway.url).await, connect(&server.url()).await];
    assert_holders_hear_first(clients, || server.restart_empty()).await;
}

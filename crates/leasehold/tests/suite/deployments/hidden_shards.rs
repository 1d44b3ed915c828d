//! An endpoint that looks like one server but enforces slots, as some hosted services do.

use std::time::Instant;

use leasehold::Loss;
use leasehold_testkit::{Cluster, Server, soon};

use super::deployment::settings;
use super::scene::assert_holders_hear_first;
use crate::support::{LONG, assert_lost, connect, secs};

/// A cluster of one node, whose clients may not ask what it is.
pub(crate) struct HiddenShards {
    pub(crate) server: Server,
}

impl HiddenShards {
    pub(crate) fn start() -> Self {
        let hidden = settings().args(["-info", "-cluster"]);
        let server = hidden.args(["--cluster-enabled", "yes"]).start();
        Cluster::serve_alone(&server);
        Self { server }
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://app:secret@{}", self.server.addr())
    }
}

#[tokio::test]
async fn after_a_restart_holders_hear_before_anyone_else_enters() {
    let mut endpoint = HiddenShards::start();
    let clients = [connect(&endpoint.url()).await, connect(&endpoint.url()).await];
    assert_holders_hear_first(clients, || endpoint.server.restart_empty()).await;
}

/// Without `INFO`, only the first call after a restart can tell that the server is new.
#[tokio::test]
async fn the_grace_holds_in_a_slot_that_is_not_the_first_to_be_used() {
    let mut endpoint = HiddenShards::start();
    let holder = connect(&endpoint.url()).await.mutex("a").lock().lease(LONG).await.unwrap();
    let restarted = Instant::now();
    endpoint.server.restart_empty();
    let rival = connect(&endpoint.url()).await;
    rival.status("b").await.unwrap();
    drop(rival.mutex("c").lock().await.unwrap());
    // The node itself refuses everything for the first two seconds.
    assert!(restarted.elapsed() >= secs(4), "{:?}", restarted.elapsed());
    assert_lost(holder.check(), Loss::Gone);
}

#[tokio::test]
async fn a_client_waits_for_one_grace_and_not_one_for_each_slot() {
    let endpoint = HiddenShards::start();
    let client = connect(&endpoint.url()).await;
    let one_by_one = async {
        for index in 0..20 {
            drop(client.mutex(format!("n{index}")).lock().await.unwrap());
        }
    };
    soon("twenty slots have served", one_by_one).await;
}

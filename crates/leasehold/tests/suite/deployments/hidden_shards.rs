//! An endpoint that looks like one server but enforces slots, as some hosted services do.

use leasehold_testkit::{Server, eventually};

use super::deployment::settings;
use super::scene::assert_holders_hear_first;
use crate::support::connect;

/// A cluster of one node, whose clients may not ask what it is.
pub(crate) struct HiddenShards {
    pub(crate) server: Server,
}

impl HiddenShards {
    pub(crate) fn start() -> Self {
        let hidden = settings().args(["-info", "-cluster"]);
        let server = hidden.args(["--cluster-enabled", "yes"]).start();
        let slots: Vec<_> = (0..16_384).map(|slot| slot.to_string()).collect();
        let command = ["CLUSTER", "ADDSLOTS"].into_iter().chain(slots.iter().map(String::as_str));
        server.run(&command.collect::<Vec<_>>());
        eventually("it serves every slot", || {
            server.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
        });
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

//! Following, looking and revoking, which hold nothing.

use super::{Actor, ELECTION, PERMITS, SEMAPHORE};
use crate::simulation::scene::{ms, up_to};

impl Actor {
    /// Terms follow each other in the order of their tokens.
    pub(super) async fn follow(&self) {
        let (since, mut changes) = (self.scene.now(), self.client.election(ELECTION).changes());
        let following = async {
            let mut latest = None;
            while let Some(leader) = self.expect(changes.changed()).await {
                let Some(leader) = leader else { continue };
                let referee = self.scene.referee();
                let is_later = Some(leader.token) > latest;
                assert!(is_later || referee.calm_from() >= since, "{leader:?} after {latest:?}");
                latest = Some(leader.token);
            }
        };
        let enough = self.scene.sleep(up_to(ms(1500)));
        futures_util::future::select(std::pin::pin!(following), std::pin::pin!(enough)).await;
    }

    pub(super) async fn revoke(&self, name: &str) {
        self.expect(self.client.revoke(name)).await;
    }

    pub(super) async fn inspect(&self, name: &str) {
        self.expect(self.client.status(name)).await;
        self.expect(self.client.list("*")).await;
        self.expect(self.client.semaphore(SEMAPHORE, PERMITS).resize()).await;
    }
}

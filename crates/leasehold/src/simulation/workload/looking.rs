//! Following, looking and revoking, which hold nothing.

use super::{Actor, ELECTION, PERMITS, SEMAPHORE};
use crate::ErrorKind;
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
        let since = self.scene.now();
        match self.client.revoke(name).await {
            // The holder of an evicted lock cannot be told.
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                assert!(self.scene.referee().was_disturbed(self.process, since), "{error}");
            }
            Err(error) => self.explain(&error, since),
            Ok(_) => {}
        }
    }

    pub(super) async fn inspect(&self, name: &str) {
        self.expect(self.client.status(name)).await;
        self.expect(self.client.list("*")).await;
        self.expect(self.client.semaphore(SEMAPHORE, PERMITS).resize()).await;
    }
}

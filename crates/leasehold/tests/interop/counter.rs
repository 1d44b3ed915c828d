//! Both sides add to one file that nothing but the lock protects.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use leasehold::Client;
use leasehold_testkit::{PATIENCE, eventually};

use crate::peer::Peer;

const ENOUGH: u32 = 50;

/// Our count and the peer's. `None` in the middle of a write.
fn read(counter: &Path) -> Option<(u32, u32)> {
    let text = fs::read_to_string(counter).unwrap();
    let (ours, theirs) = text.split_once(' ')?;
    Some((ours.parse().ok()?, theirs.parse().ok()?))
}

/// Contends until each side has had its share, so a side that starves fails the test.
pub(crate) fn loses_no_update(peer: &mut Peer, clients: &[Client], dir: &Path, rest: Duration) {
    let (counter, stop) = (dir.join("counter"), dir.join("stop"));
    fs::write(&counter, "0 0").unwrap();
    peer.0.tell(&format!("count lock counted {}", counter.display()));
    let contend = |client: &Client| {
        let mut added = 0;
        while !stop.exists() {
            let guard = client.mutex("counted").lock().timeout(PATIENCE).wait().unwrap();
            let (ours, theirs) = read(&counter).expect("the peer wrote under our lock");
            thread::sleep(Duration::from_millis(1));
            fs::write(&counter, format!("{} {theirs}", ours + 1)).unwrap();
            guard.release().wait().unwrap();
            added += 1;
            thread::sleep(rest);
        }
        added
    };
    let added: u32 = thread::scope(|scope| {
        let threads: Vec<_> =
            clients.iter().map(|client| scope.spawn(|| contend(client))).collect();
        let stopper = Stop(&stop);
        eventually("both sides to have had the lock often", || {
            read(&counter).is_some_and(|(ours, theirs)| ours.min(theirs) >= ENOUGH)
        });
        drop(stopper);
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    let peer_added = peer.0.hear().parse().unwrap();
    assert_eq!(read(&counter), Some((added, peer_added)));
}

/// Stops the contenders, also when the test fails.
struct Stop<'a>(&'a Path);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        fs::write(self.0, "").unwrap();
    }
}

//! Waiting for conditions instead of sleeping.

use std::time::{Duration, Instant};

/// How long a test waits for something that must happen. Generous, for loaded machines.
pub const PATIENCE: Duration = Duration::from_secs(20);

const PAUSE: Duration = Duration::from_millis(5);

/// Blocks until `condition` holds. Panics, naming `what`, after [`PATIENCE`].
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    assert!(within(PATIENCE, condition), "timed out waiting until {what}");
}

/// Blocks until `condition` holds, and returns whether it did in time.
pub fn within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        // A long wait must not take the processor from what it waits for.
        std::thread::sleep((start.elapsed() / 10).clamp(PAUSE, 8 * PAUSE));
    }
    true
}

/// Like [`eventually`], but lets the other tasks of a tokio runtime run.
pub async fn eventually_async(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    soon(what, async {
        while !condition().await {
            tokio::time::sleep(PAUSE).await;
        }
    })
    .await;
}

/// Awaits `future`. Panics, naming `what`, after [`PATIENCE`].
pub async fn soon<F: IntoFuture>(what: &str, future: F) -> F::Output {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting until {what}"))
}

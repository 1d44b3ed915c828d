//! Running the script, and sending its source to a server that lacks it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::protocol::{Failure, Source};

/// Lets one of many calls in flight send the source, which is a hundred times their size.
#[derive(Default)]
pub(super) struct Loader {
    loaded_at: Mutex<Option<Instant>>,
    /// The server's time in microseconds when it first ran the script for this connection, or 0.
    served_since: AtomicU64,
}

impl Loader {
    pub(super) fn note_served(&self, server_time: u64) {
        let _ = self.served_since.compare_exchange(0, server_time, Relaxed, Relaxed);
    }

    fn cached(&self) -> Source {
        match self.served_since.load(Relaxed) {
            0 => Source::Cached,
            time => Source::CachedSince(time),
        }
    }

    /// `send` sends the call once, and returns its reply and whatever came with it.
    pub(super) async fn run<T, F>(
        &self,
        started: Instant,
        send: impl Fn(Source) -> F,
    ) -> Result<(Value, T), Failure>
    where
        F: Future<Output = Result<(Value, T), Failure>>,
    {
        let reply = send(self.cached()).await?;
        if !lacks_script(&reply.0) {
            return Ok(reply);
        }
        // A proxy may have kept the connection open through a restart.
        self.served_since.store(0, Relaxed);
        // Out of line, since every call's future would be as large as this rare part.
        Box::pin(async {
            let mut loaded_at = self.loaded_at.lock().await;
            if loaded_at.is_none_or(|loaded_at| loaded_at < started) {
                let reply = send(Source::Unknown).await;
                *loaded_at = Some(Instant::now());
                return reply;
            }
            drop(loaded_at);
            let reply = send(Source::Cached).await?;
            if lacks_script(&reply.0) { send(Source::Unknown).await } else { Ok(reply) }
        })
        .await
    }
}

fn lacks_script(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(error) if error.code() == "NOSCRIPT")
}

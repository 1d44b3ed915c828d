//! Running the script, and sending its source to a server that lacks it.

use redis::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::protocol::{Failure, Source};

/// Lets one of many calls in flight send the source, which is a hundred times their size.
#[derive(Default)]
pub(super) struct Loader {
    loaded_at: Mutex<Option<Instant>>,
}

impl Loader {
    /// `send` sends the call once, and returns its reply and whatever came with it.
    pub(super) async fn run<T, F>(
        &self,
        started: Instant,
        send: impl Fn(Source) -> F,
    ) -> Result<(Value, T), Failure>
    where
        F: Future<Output = Result<(Value, T), Failure>>,
    {
        let reply = send(Source::Cached).await?;
        if !lacks_script(&reply.0) {
            return Ok(reply);
        }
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

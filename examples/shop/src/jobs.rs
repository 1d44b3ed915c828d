//! Work that only one copy may do at a time.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, Query, State};
use leasehold::{ErrorKind, RunError};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::{Failure, Shop};

#[derive(Deserialize)]
pub(crate) struct Job {
    #[serde(default)]
    seconds: u16,
}

/// The job may take far longer than the lease, which is renewed. It is cancelled if the lock is lost.
pub(crate) async fn run(
    State(shop): State<Shop>,
    Path(name): Path<String>,
    Query(job): Query<Job>,
) -> Result<&'static str, Failure> {
    let work = async |_lease| {
        sleep(Duration::from_secs(job.seconds.into())).await;
        Ok::<_, Infallible>("done\n")
    };
    match shop.locks.mutex(format!("lock:job:{name}")).try_lock().run(work).await {
        // A busy lock becomes 409.
        Err(RunError::NotStarted(error)) => Err(error.into()),
        outcome => Ok(outcome?),
    }
}

/// 99 workers each wait up to 10 s for one lock, and hold it for 10 ms.
pub(crate) async fn contend(State(shop): State<Shop>) -> Result<Json<Value>, Failure> {
    let began = Instant::now();
    let mut workers = JoinSet::new();
    for _ in 0..99 {
        let request = shop.locks.mutex("lock:contended").lock().timeout(Duration::from_secs(10));
        workers.spawn(async move {
            let guard = request.await?;
            sleep(Duration::from_millis(10)).await;
            guard.release().await
        });
    }
    let (mut served, mut timed_out) = (0, 0);
    for outcome in workers.join_all().await {
        match outcome {
            Ok(()) => served += 1,
            Err(error) if error.kind() == ErrorKind::Busy => timed_out += 1,
            Err(error) => return Err(error.into()),
        }
    }
    let ms = began.elapsed().as_millis();
    Ok(Json(json!({ "served": served, "timed_out": timed_out, "ms": ms })))
}

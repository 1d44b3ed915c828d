//! The value that the cache rows store, and its slow loader.

use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::protocol::{Facts, now};

pub const TTL: Duration = Duration::from_secs(60);
const LOAD_TIME: Duration = Duration::from_millis(50);
/// The size of one category as JSON, with its comma.
const CATEGORY_BYTES: usize = 64;

static LOADS_ENDED: Mutex<Vec<i64>> = Mutex::new(Vec::new());

pub type Catalog = Vec<Category>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Category {
    id: usize,
    title: String,
}

/// Takes 50 ms to make a catalog of about this many bytes of JSON.
pub async fn load(bytes: usize) -> Catalog {
    tokio::time::sleep(LOAD_TIME).await;
    make(bytes)
}

pub fn load_blocking(bytes: usize) -> Catalog {
    std::thread::sleep(LOAD_TIME);
    make(bytes)
}

fn make(bytes: usize) -> Catalog {
    let category = |index| Category { id: 100_000 + index, title: format!("Category {index:030}") };
    let catalog = (0..bytes / CATEGORY_BYTES).map(category).collect();
    LOADS_ENDED.lock().unwrap().push(now());
    catalog
}

/// Reports the loads since the last call.
pub(crate) fn take_facts(start: i64) -> Facts {
    let ended = std::mem::take(&mut *LOADS_ENDED.lock().unwrap());
    let mut facts = Facts::from([("loads".into(), ended.len() as f64)]);
    if let Some(first) = ended.first() {
        facts.insert("loadEnded".into(), (first - start) as f64);
    }
    facts
}

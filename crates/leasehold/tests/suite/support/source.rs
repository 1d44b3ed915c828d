//! What a cache loads from: a database whose answers and pace the test sets.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::maybe_done;
use leasehold::{Cache, Client, LoadError};
use leasehold_testkit::eventually_async;
use tokio::sync::Semaphore;

use super::{LONG, Started, start};

pub(crate) const KEY: &str = "all";

pub(crate) type Loaded = Result<Option<String>, LoadError<Down>>;

/// A cache that takes no slowness of the machine for an outage.
pub(crate) fn catalog(client: &Client) -> Cache<String> {
    client.cache("catalog", LONG).store_timeout(LONG)
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Down;

impl fmt::Display for Down {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the database is down")
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Answer {
    Value(&'static str),
    Nothing,
    Error,
    Panic,
}

#[derive(Clone)]
pub(crate) struct Source {
    answer: Arc<Mutex<Answer>>,
    loads: Arc<AtomicUsize>,
    gate: Arc<Semaphore>,
}

impl Source {
    pub(crate) fn new(answer: Answer) -> Self {
        let source = Self::gated(answer);
        source.open();
        source
    }

    /// Its loads read their answer at once, and end only when the test lets them.
    pub(crate) fn gated(answer: Answer) -> Self {
        let gate = Arc::new(Semaphore::new(0));
        Self { answer: Arc::new(Mutex::new(answer)), loads: Arc::default(), gate }
    }

    pub(crate) fn set(&self, answer: Answer) {
        *self.answer.lock().unwrap() = answer;
    }

    pub(crate) fn let_one_end(&self) {
        self.gate.add_permits(1);
    }

    pub(crate) fn open(&self) {
        self.gate.close();
    }

    pub(crate) fn loads(&self) -> usize {
        self.loads.load(Ordering::SeqCst)
    }

    pub(crate) async fn until_loads(&self, count: usize) {
        eventually_async(&format!("load {count} begins"), async || self.loads() >= count).await;
        assert_eq!(self.loads(), count);
    }

    async fn load(self) -> Result<Option<String>, Down> {
        let answer = *self.answer.lock().unwrap();
        self.loads.fetch_add(1, Ordering::SeqCst);
        if let Ok(permit) = self.gate.acquire().await {
            permit.forget();
        }
        match answer {
            Answer::Value(value) => Ok(Some(value.into())),
            Answer::Nothing => Ok(None),
            Answer::Error => Err(Down),
            // This way prints nothing.
            Answer::Panic => std::panic::resume_unwind(Box::new(Down)),
        }
    }

    /// One caller of `get_or_load`.
    pub(crate) fn call(&self, cache: &Cache<String>) -> impl Future<Output = Loaded> + use<> {
        let (cache, source) = (cache.clone(), self.clone());
        async move { cache.get_or_load(KEY, || source.load()).await }
    }

    /// Starts a caller, and waits until its loader runs.
    pub(crate) async fn lead(&self, cache: &Cache<String>) -> Started<Loaded> {
        let before = self.loads();
        let leader = start(self.call(cache));
        self.until_loads(before + 1).await;
        leader
    }

    /// Starts callers, and waits until each has made its first read.
    pub(crate) async fn crowd(&self, cache: &Cache<String>, count: usize) -> Vec<Started<Loaded>> {
        past_first_read(cache, (0..count).map(|_| self.call(cache))).await
    }
}

pub(crate) async fn past_first_read<F>(
    cache: &Cache<String>,
    callers: impl IntoIterator<Item = F>,
) -> Vec<Started<F::Output>>
where
    F: Future<Output: Send> + Send + 'static,
{
    let mut callers: Vec<_> = callers.into_iter().map(maybe_done).map(Box::pin).collect();
    for caller in &mut callers {
        caller.now_or_never();
    }
    // The first of these may share a call with theirs.
    for _ in 0..2 {
        cache.get(KEY).await.unwrap();
    }
    let go_on = callers.into_iter().map(|mut caller| async move {
        caller.as_mut().await;
        caller.as_mut().take_output().unwrap()
    });
    go_on.map(start).collect()
}

pub(crate) async fn assert_all_get(
    callers: impl IntoIterator<Item = Started<Loaded>>,
    value: &str,
) {
    for caller in callers {
        assert_eq!(caller.outcome().await.unwrap().as_deref(), Some(value));
    }
}

//! A cache whose entries are loaded under a lock, by one caller among all processes.

mod failure;
mod format;
mod miss;
mod party;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::failure::Failure;
pub use self::failure::LoadError;
use self::format::{Codec, Notice};
use self::miss::Miss;
pub(crate) use self::party::Parties;
use crate::client::Client;
use crate::duration::bounded;
use crate::engine::PATIENCE;
use crate::error::{Error, Result};
use crate::link::Link;
use crate::pending::Pending;
use crate::protocol::{Entry, LARGE, Name, Op, Outcome, Shelf, Stored, Verb};
use crate::telemetry;

const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST_NOT_FOUND: Duration = Duration::from_secs(60);

impl Client {
    /// The cache `name`, whose values are stored as JSON and live for at most `ttl`: from 1 ms to
    /// 90 days. It does no I/O.
    pub fn cache<T>(&self, name: impl AsRef<str>, ttl: Duration) -> Cache<T>
    where
        T: Serialize + DeserializeOwned,
    {
        Cache::new(self, name.as_ref(), ttl, Codec::JSON)
    }

    /// As [`cache`](Self::cache), for bytes that are stored as they are.
    pub fn cache_bytes(&self, name: impl AsRef<str>, ttl: Duration) -> Cache<Vec<u8>> {
        Cache::new(self, name.as_ref(), ttl, Codec::BYTES)
    }
}

/// Values that are slow to make, kept in the store. When one is missing, one caller among all
/// processes loads it, and the others get its result. Made by [`Client::cache`].
///
/// A key has up to 4,096 bytes, and a value up to 8 MiB.
///
/// ```
/// # use std::{io, time::Duration};
/// # async fn query_database() -> io::Result<Option<Vec<String>>> { Ok(Some(vec!["Tea".into()])) }
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let client = leasehold::Client::connect("memory://").await?;
/// let catalog = client.cache::<Vec<String>>("catalog", Duration::from_secs(300));
/// let titles = catalog.get_or_load("all", query_database).await?;
/// assert_eq!(titles.unwrap(), ["Tea"]);
///
/// // After the database has changed:
/// catalog.invalidate("all").await?;
/// assert_eq!(catalog.get("all").await?, leasehold::Lookup::Miss);
/// # Ok(()) }
/// ```
pub struct Cache<T> {
    link: Arc<Link>,
    parties: Arc<Parties>,
    shelf: Result<Shelf>,
    codec: Codec<T>,
    ttl: Duration,
    not_found_ttl: Duration,
    stale_for: Duration,
    patience: Duration,
    /// Whether the last value was large, and so the next may be.
    large: Arc<AtomicBool>,
}

/// What [`Cache::get`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup<T> {
    /// The value.
    Hit(T),
    /// A loader has said that there is no such value.
    NotFound,
    /// The cache does not know.
    Miss,
}

/// What an entry's key can hold.
enum Seen<T> {
    Value(Option<T>),
    Failure(Notice),
    Unreadable(Error),
}

impl<T> Cache<T> {
    fn new(client: &Client, name: &str, ttl: Duration, codec: Codec<T>) -> Self {
        let cache = Self {
            link: client.link.clone(),
            parties: client.parties.clone(),
            shelf: Shelf::new(&client.link.scope, name),
            codec,
            ttl,
            not_found_ttl: LONGEST_NOT_FOUND.min(ttl / 10),
            stale_for: Duration::ZERO,
            patience: Duration::from_millis(250),
            large: Arc::default(),
        };
        cache.checked("a cache's ttl", ttl, SHORTEST)
    }

    /// How long "not found" is remembered, which is never longer than the cache's `ttl`. By default
    /// it is a tenth of that, and at most a minute.
    #[must_use]
    pub fn not_found_ttl(self, ttl: Duration) -> Self {
        Self { not_found_ttl: ttl, ..self }.checked("not_found_ttl", ttl, SHORTEST)
    }

    /// For this long after a value has expired, it goes to the callers that would otherwise wait for
    /// its loader. Off by default. Each value is then stored twice.
    ///
    /// A value that was invalidated is never served.
    #[must_use]
    pub fn serve_stale(self, longest: Duration) -> Self {
        Self { stale_for: longest, ..self }.checked("serve_stale", longest, Duration::ZERO)
    }

    /// How long the store may be silent before a caller loads without it. 250 ms by default.
    #[must_use]
    pub fn store_timeout(self, timeout: Duration) -> Self {
        Self { patience: timeout, ..self }.checked("store_timeout", timeout, SHORTEST)
    }

    fn checked(self, setting: &str, duration: Duration, least: Duration) -> Self {
        Self { shelf: bounded(setting, duration, least).and(self.shelf), ..self }
    }

    fn key(&self, key: &str) -> Result<Name> {
        self.shelf.as_ref().map_err(Error::clone)?.value(&self.link.scope, key)
    }

    async fn read(&self, key: &Name) -> Result<Option<Stored>> {
        let verb = Verb::Get { large: self.large.load(Ordering::Relaxed) };
        let op = Op::new(key.clone(), verb);
        match self.link.query(op, self.patience).await.map(|answer| answer.outcome) {
            Ok(Outcome::Value(stored)) => {
                self.note_size(&stored);
                Ok(Some(stored))
            }
            Ok(_) => Ok(None),
            Err(error) => Err(error.during(format_args!("cannot read {key:?}"))),
        }
    }

    fn note_size(&self, stored: &Stored) {
        let large = stored.len() >= LARGE;
        // A write on every hit would make the callers' cores fight over it.
        if self.large.load(Ordering::Relaxed) != large {
            self.large.store(large, Ordering::Relaxed);
        }
    }

    fn interpret(&self, stored: Stored) -> Seen<T> {
        match Notice::decode(&stored) {
            Some(notice) => Seen::Failure(notice),
            None => self.codec.decode(stored).map_or_else(Seen::Unreadable, Seen::Value),
        }
    }

    /// A caller's first read. It reports an entry that cannot be read.
    async fn look(&self, key: &Name) -> Result<Option<Seen<T>>> {
        let seen = self.read(key).await?.map(|stored| self.interpret(stored));
        telemetry::cache_read(matches!(seen, Some(Seen::Value(_))));
        if let Some(Seen::Unreadable(error)) = &seen {
            let key = key.key();
            tracing::warn!(target: "leasehold", key, %error, "an unreadable entry counts as a miss");
        }
        Ok(seen)
    }
}

impl<T: Send + 'static> Cache<T> {
    /// The value of `key`. If the cache lacks it, one caller's `loader` runs, under a lock that is
    /// renewed for as long as it takes. `None` means "not found", and is cached too.
    ///
    /// A loader's error goes to every caller that was waiting, and the next caller loads again. While
    /// the store is down or full, each client loads for itself, one load at a time for each key.
    ///
    /// A loader that asks for its own key waits for ever.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops its loader and frees the lock, and a caller that waits takes over.
    /// So does a panic, but a second one in a row fails the callers that wait.
    pub async fn get_or_load<E, F>(
        &self,
        key: impl AsRef<str>,
        loader: impl FnOnce() -> F,
    ) -> Result<Option<T>, LoadError<E>>
    where
        F: Future<Output = Result<Option<T>, E>>,
        E: fmt::Display + Send + Sync + 'static,
    {
        let key = self.key(key.as_ref()).map_err(LoadError::Cache)?;
        let arrival = self.parties.arrival();
        let first_read = match self.look(&key).await {
            Ok(Some(Seen::Value(value))) => return Ok(value),
            Ok(Some(Seen::Failure(notice))) => Ok(Some(notice)),
            Ok(_) => Ok(None),
            Err(error) => Err(error),
        };
        let miss = Miss::new(self, key, arrival, first_read);
        let load = async {
            let loaded = loader().await;
            telemetry::cache_loaded(loaded.is_ok());
            loaded
        };
        // Out of line, since every hit's future would be as large as this rare part.
        Box::pin(miss.resolve(load)).await.map_err(Failure::typed)
    }

    /// As [`get_or_load`](Self::get_or_load), for blocking code. It needs no runtime.
    pub fn get_or_load_blocking<E>(
        &self,
        key: impl AsRef<str>,
        loader: impl FnOnce() -> Result<Option<T>, E>,
    ) -> Result<Option<T>, LoadError<E>>
    where
        E: fmt::Display + Send + Sync + 'static,
    {
        pollster::block_on(self.get_or_load(key, || std::future::ready(loader())))
    }

    /// What the cache has for `key`. It neither loads nor waits for a load, and serves nothing stale.
    /// It fails as [`Unreachable`](crate::ErrorKind::Unreachable) while the store is down.
    ///
    /// # Cancel safety
    ///
    /// It only reads, so it can be dropped and called again.
    pub fn get(&self, key: impl AsRef<str>) -> Pending<Result<Lookup<T>>> {
        let (cache, key) = (self.clone(), self.key(key.as_ref()));
        Pending::new(async move {
            Ok(match cache.look(&key?).await? {
                Some(Seen::Value(value)) => value.map_or(Lookup::NotFound, Lookup::Hit),
                _ => Lookup::Miss,
            })
        })
    }

    /// Removes the value of `key`, and voids a load that is under way. Call it after the source has
    /// changed: no caller that comes after it has succeeded gets anything that was loaded before.
    ///
    /// It fails as [`Unreachable`](crate::ErrorKind::Unreachable) after 5 s without an answer. The old
    /// value may then be served until it expires.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the value may or may not have been removed.
    pub fn invalidate(&self, key: impl AsRef<str>) -> Pending<Result<()>> {
        let (link, key) = (self.link.clone(), self.key(key.as_ref()));
        Pending::new(async move {
            let key = key?;
            let entry = Entry::new(&link.scope, key.clone());
            let op = Op::new(entry.lock.clone(), Verb::Invalidate(entry));
            let answer = link.query(op, PATIENCE).await;
            answer
                .map(drop)
                .map_err(|error| error.during(format_args!("cannot invalidate {key:?}")))
        })
    }
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self {
            link: self.link.clone(),
            parties: self.parties.clone(),
            shelf: self.shelf.clone(),
            codec: self.codec.clone(),
            large: self.large.clone(),
            ..*self
        }
    }
}

impl<T> fmt::Debug for Cache<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("keys", &self.shelf)
            .field("ttl", &self.ttl)
            .finish_non_exhaustive()
    }
}

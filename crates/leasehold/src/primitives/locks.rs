//! The mutex, the read-write lock, the semaphore, and several mutexes at once.

use std::sync::Arc;

use super::request::Target;
use super::{Guard, Request};
use crate::client::Client;
use crate::engine::PATIENCE;
use crate::error::{Error, Result};
use crate::pending::Pending;
use crate::protocol::{Mode, Name, Op, Verb};

const MAX_NAMES: usize = 10_000;

impl Client {
    /// The lock whose key is `name`: any text of up to 4,096 bytes.
    ///
    /// This does no I/O. A name that cannot be used makes each request fail.
    pub fn mutex(&self, name: impl AsRef<str>) -> Mutex {
        Mutex(self.target(name.as_ref()))
    }

    /// The read-write lock `name`. Its write side is the same lock as [`mutex`](Self::mutex).
    pub fn rwlock(&self, name: impl AsRef<str>) -> RwLock {
        RwLock(self.target(name.as_ref()))
    }

    /// The semaphore `name`, with `limit` permits. It needs no setting up.
    pub fn semaphore(&self, name: impl AsRef<str>, limit: u32) -> Semaphore {
        Semaphore { target: self.target(name.as_ref()), limit }
    }

    /// Up to 10,000 mutexes as one lock. Their order and repeats make no difference.
    pub fn mutexes(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Mutexes {
        let sorted = || {
            let names = names.into_iter().take(MAX_NAMES + 1);
            let mut names = names
                .map(|name| self.link.scope.name(name.as_ref()))
                .collect::<Result<Vec<_>>>()?;
            if names.len() > MAX_NAMES {
                return Err(Error::invalid(format!("one request takes at most {MAX_NAMES} names")));
            }
            // All clients take names in one order, so none can wait for another in a circle.
            names.sort_unstable();
            names.dedup();
            let (first, rest) =
                names.split_first().ok_or_else(|| Error::invalid("the list of names is empty"))?;
            Ok((first.clone(), Some(Arc::<[Name]>::from(rest))))
        };
        Mutexes(Target { link: self.link.clone(), names: sorted() })
    }

    pub(super) fn target(&self, name: &str) -> Target {
        Target {
            link: self.link.clone(),
            names: self.link.scope.name(name).map(|name| (name, None)),
        }
    }
}

/// A lock with one holder at a time. Made by [`Client::mutex`].
#[derive(Clone, Debug)]
pub struct Mutex(Target);

impl Mutex {
    /// Waits for the lock, in order of arrival.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one leaves the queue and holds nothing.
    pub fn lock(&self) -> Request<Guard> {
        self.0.request(Mode::Write)
    }

    /// Takes the lock if it is free. `None` means busy, and nothing else.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one holds nothing.
    pub fn try_lock(&self) -> Request<Option<Guard>> {
        self.lock().once()
    }
}

/// A lock with many readers or one writer. Made by [`Client::rwlock`].
///
/// A waiting writer holds back later readers, and readers that queued together enter together.
/// Each reader has its own lease. A writer can [`downgrade`](Guard::downgrade).
#[derive(Clone, Debug)]
pub struct RwLock(Target);

impl RwLock {
    /// Waits until no writer holds the lock or is ahead in the queue.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one leaves the queue and holds nothing.
    pub fn read(&self) -> Request<Guard> {
        self.0.request(Mode::Read)
    }

    /// Reads if that needs no wait. `None` means busy.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one holds nothing.
    pub fn try_read(&self) -> Request<Option<Guard>> {
        self.read().once()
    }

    /// Waits until the lock is free. It fails at once if the same [`Owner`](super::Owner) reads.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one leaves the queue and holds nothing.
    pub fn write(&self) -> Request<Guard> {
        self.0.request(Mode::Write)
    }

    /// Writes if the lock is free. `None` means busy.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one holds nothing.
    pub fn try_write(&self) -> Request<Option<Guard>> {
        self.write().once()
    }
}

/// A number of permits, which return when their holder dies. Made by [`Client::semaphore`].
///
/// Requests are served in order, so small ones cannot starve a large one. A request that names
/// another limit than the current holders' fails as [`Clash`](crate::ErrorKind::Clash).
#[derive(Clone, Debug)]
pub struct Semaphore {
    target: Target,
    limit: u32,
}

impl Semaphore {
    /// Waits for `permits` permits: at least one, and at most the limit.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one leaves the queue and holds nothing.
    pub fn acquire(&self, permits: u32) -> Request<Guard> {
        self.target.request(Mode::Permits { count: permits, limit: self.limit })
    }

    /// Takes the permits if that needs no wait. `None` means busy.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one holds nothing.
    pub fn try_acquire(&self, permits: u32) -> Request<Option<Guard>> {
        self.acquire(permits).once()
    }

    /// Changes the limit of a busy semaphore to this handle's.
    ///
    /// Holders keep their permits, even over a lower limit. Requests that name the old limit fail
    /// from then on, the waiting ones too. An idle semaphore has no limit to change.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the limit may or may not have changed.
    pub fn resize(&self) -> Pending<Result<()>> {
        let Self { target: Target { link, names }, limit } = self.clone();
        Pending::new(async move {
            if limit == 0 {
                return Err(Error::invalid("a semaphore's limit must be at least 1"));
            }
            let op = Op::new(names?.0, Verb::Resize { limit });
            link.query(op, PATIENCE).await.map(drop)
        })
    }
}

/// Several mutexes, which are taken all or none and lost if any is. Made by [`Client::mutexes`].
///
/// While it waits for one name, a request holds those that sort before it.
#[derive(Clone, Debug)]
pub struct Mutexes(Target);

impl Mutexes {
    /// Waits for all the names.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one leaves the queue and holds nothing.
    pub fn lock(&self) -> Request<Guard> {
        self.0.request(Mode::Write)
    }

    /// Takes all the names if all are free. `None` means that one was busy.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one holds nothing.
    pub fn try_lock(&self) -> Request<Option<Guard>> {
        self.lock().once()
    }
}

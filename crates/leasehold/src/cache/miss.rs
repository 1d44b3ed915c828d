//! What a caller does when the cache has no value for it.

use std::fmt::Display;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select;
use rustc_hash::FxBuildHasher;

use super::failure::Failure;
use super::format::Notice;
use super::party::{Member, Moment, News, Turn};
use super::{Cache, Seen};
use crate::clock::Time;
use crate::engine::{Ask, Limit, Wait};
use crate::error::{Error, ErrorKind, Result};
use crate::primitives::Share;
use crate::protocol::{Entry, Fill, Mode, Name, Op, Outcome, Stored, Terms, Verb};

/// How long a loader that has died keeps others waiting, unless the client's lease is shorter.
const LEASE: Duration = Duration::from_secs(3);
/// How long a lost message can hide a value.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Outlasts a frozen waiter that keeps the others from the lock.
const NOTICE_LIFE: Duration = Duration::from_secs(5);

pub(super) struct Miss<'a, T> {
    cache: &'a Cache<T>,
    entry: Arc<Entry>,
    member: Member<'a>,
    /// The failure of a load that was over when this caller came.
    old_notice: Option<Notice>,
    /// Why the caller does without the store.
    outage: Option<Error>,
}

/// How a leader's wait for other processes ends.
enum Waited<T> {
    Granted(Share),
    Found(Moment, Stored, Option<T>),
    Failed(Moment, Notice),
}

type Loaded<T> = Result<Option<T>, Failure>;

impl<'a, T: Send + 'static> Miss<'a, T> {
    /// `first_read` is what the caller found in place of a value.
    pub(super) fn new(
        cache: &'a Cache<T>,
        key: Name,
        arrival: Moment,
        first_read: Result<Option<Notice>>,
    ) -> Self {
        Self {
            cache,
            entry: Entry::new(&cache.link.scope, key.clone()),
            member: cache.parties.join(key, arrival),
            outage: first_read.as_ref().err().cloned(),
            old_notice: first_read.unwrap_or_default(),
        }
    }

    pub(super) async fn resolve<E>(
        mut self,
        load: impl Future<Output = Result<Option<T>, E>>,
    ) -> Loaded<T>
    where
        E: Display + Send + Sync + 'static,
    {
        if let Some(error) = self.outage.take_if(|error| !is_outage(error)) {
            return Err(Failure::Cache(error));
        }
        let mut stale = self.read_stale().await;
        loop {
            let turn = match self.member.try_turn() {
                Some(turn) => turn,
                None if stale.is_some() => return Ok(stale),
                None => self.member.turn().await,
            };
            match turn {
                Turn::Lead => return self.lead(stale, load).await,
                Turn::Told(Err(failure)) => return stale.take().map(Some).ok_or(failure),
                // The leader may have another type for this cache.
                Turn::Told(Ok(stored)) => {
                    if let Ok(value) = self.cache.codec.decode(stored) {
                        return Ok(value);
                    }
                }
            }
        }
    }

    async fn read_stale(&mut self) -> Option<T> {
        if self.cache.stale_for.is_zero() || self.outage.is_some() {
            return None;
        }
        let stored = self.cache.read(&self.entry.stale).await.ok()??;
        self.cache.codec.decode(stored).ok()?
    }

    async fn lead<E>(
        mut self,
        stale: Option<T>,
        load: impl Future<Output = Result<Option<T>, E>>,
    ) -> Loaded<T>
    where
        E: Display + Send + Sync + 'static,
    {
        let waited = match self.outage.take() {
            Some(error) => Err(error),
            None => Self::wait(self.cache, &self.entry, &self.old_notice, stale.is_none()).await,
        };
        let hold = match waited {
            Ok(Waited::Granted(hold)) => Some(hold),
            Ok(Waited::Found(as_of, stored, value)) => {
                self.member.tell(News { as_of, result: Ok(stored) });
                return Ok(value);
            }
            Ok(Waited::Failed(as_of, notice)) => {
                let failure = self.fail(as_of, Failure::Elsewhere(notice.message().into()));
                return stale.map(Some).ok_or(failure);
            }
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(stale),
            Err(error) if is_outage(&error) => {
                let key = self.entry.value.key();
                tracing::warn!(target: "leasehold", key, %error, "loading without the cache");
                None
            }
            Err(error) => return Err(self.fail(self.cache.parties.mark(), Failure::Cache(error))),
        };
        self.load(hold.as_ref(), load).await
    }

    /// Queues for the entry's lock, and reads the entry whenever it may have changed. The last read
    /// comes after the grant, since the holder before may have stored a value.
    async fn wait(
        cache: &Cache<T>,
        entry: &Entry,
        old_notice: &Option<Notice>,
        queues: bool,
    ) -> Result<Waited<T>> {
        let link = &cache.link;
        loop {
            let mut hold = Share::new(link, &entry.lock, &ask(cache, queues), None)?;
            let ticket = hold.ticket.clone();
            ticket.answered().await;
            let observer = ticket.grant().is_none().then(|| link.observe(entry.lock.clone()));
            while hold.token == 0 {
                if let Some(observer) = &observer {
                    select(pin!(ticket.granted()), pin!(observer.changed(LONGEST_PAUSE))).await;
                }
                hold.token = ticket.grant().transpose()?.unwrap_or(0);
                let as_of = cache.parties.mark();
                let Some(stored) = cache.read(&entry.value).await? else { continue };
                match cache.interpret(stored.clone()) {
                    Seen::Value(value) => return Ok(Waited::Found(as_of, stored, value)),
                    Seen::Failure(notice) if old_notice.as_ref() != Some(&notice) => {
                        return Ok(Waited::Failed(as_of, notice));
                    }
                    Seen::Failure(_) | Seen::Unreadable(_) => {}
                }
            }
            // A grant can end before its task runs.
            if ticket.remaining().is_ok() {
                hold.hand_out();
                return Ok(Waited::Granted(hold));
            }
        }
    }

    async fn load<E>(
        &mut self,
        hold: Option<&Share>,
        load: impl Future<Output = Result<Option<T>, E>>,
    ) -> Loaded<T>
    where
        E: Display + Send + Sync + 'static,
    {
        let began = self.cache.parties.mark();
        let loaded = match AssertUnwindSafe(load).catch_unwind().await {
            Ok(Ok(value)) => self.round_trip(value).map_err(Failure::Cache),
            Ok(Err(error)) => Err(Failure::of_loader(error)),
            Err(panic) => {
                // One waiter takes over. If it fares no better, the rest need not try.
                if self.member.note_panic() {
                    self.announce(hold, Failure::Elsewhere("the loader panicked".into())).await;
                }
                resume_unwind(panic)
            }
        };
        let (stored, value) = match loaded {
            Ok(loaded) => loaded,
            Err(failure) => return Err(self.announce(hold, failure).await),
        };
        let sent = self.cache.parties.mark();
        let is_found = value.is_some();
        let is_stored = match hold {
            Some(hold) => self.store(hold, self.fill(hold.token, stored.clone(), is_found)).await,
            None => false,
        };
        // Only the store can say that nobody has invalidated the entry since the load began.
        self.member.tell(News { as_of: if is_stored { sent } else { began }, result: Ok(stored) });
        Ok(value)
    }

    /// The loader's caller gets what all others will get, and nothing is stored that they cannot read.
    fn round_trip(&self, value: Option<T>) -> Result<(Stored, Option<T>)> {
        let codec = &self.cache.codec;
        let both = codec.encode(value).and_then(|stored| {
            let value = codec.decode(stored.clone());
            Ok((stored, value.map_err(|error| error.during("the value does not read back"))?))
        });
        both.map_err(|error| error.during(format_args!("cannot cache {:?}", self.entry.value)))
    }

    fn fill(&self, token: u64, stored: Stored, is_found: bool) -> Fill {
        let Cache { ttl, not_found_ttl, stale_for, .. } = *self.cache;
        let full = if is_found { ttl } else { not_found_ttl.min(ttl) };
        // Entries that are loaded together must not expire together.
        let mut jitter =
            fastrand::Rng::with_seed(FxBuildHasher.hash_one((&self.entry.value, token)));
        let life = full - (full / 10).mul_f64(jitter.f64());
        let has_copy = is_found && !stale_for.is_zero();
        let stale_life = Some(if has_copy { life + stale_for } else { Duration::ZERO });
        Fill { token, entry: self.entry.clone(), life, stale_life, stored }
    }

    /// Tells every caller that waits, in any process, of a failure.
    async fn announce(&mut self, hold: Option<&Share>, failure: Failure) -> Failure {
        if let Some(hold) = hold {
            let (token, entry) = (hold.token, self.entry.clone());
            let stored = Notice::encode(token, &failure.message());
            self.store(hold, Fill { token, entry, life: NOTICE_LIFE, stale_life: None, stored })
                .await;
        }
        self.fail(self.cache.parties.mark(), failure)
    }

    fn fail(&mut self, as_of: Moment, failure: Failure) -> Failure {
        self.member.tell(News { as_of, result: Err(failure.clone()) });
        failure
    }

    /// False if the load was voided or lost its lease, or if the store does not say.
    async fn store(&self, hold: &Share, fill: Fill) -> bool {
        if hold.ticket.remaining().is_err() {
            return false;
        }
        self.cache.note_size(&fill.stored);
        let (name, verb) = (self.entry.lock.clone(), Verb::Fill(Arc::new(fill)));
        let op = Op::new(name, verb);
        let answer = self.cache.link.query(op, self.cache.patience).await.inspect_err(|error| {
            let key = self.entry.value.key();
            tracing::warn!(target: "leasehold", key, %error, "cannot store a loaded value");
        });
        answer.is_ok_and(|answer| matches!(answer.outcome, Outcome::Done(_)))
    }
}

fn ask<T>(cache: &Cache<T>, queues: bool) -> Ask {
    Ask {
        terms: Terms::new(Mode::Write, LEASE.min(cache.link.lease)),
        wait: Wait::new(queues, Time::NEVER, cache.patience),
        limit: Limit::default(),
        // A loader whose lock was evicted cannot store, so nothing worse follows than a second load.
        allow_eviction: true,
    }
}

/// Whether the application should go on without its cache. Other errors need a person.
fn is_outage(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::OutOfMemory)
}

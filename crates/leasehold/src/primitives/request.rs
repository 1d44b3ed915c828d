//! The settings of a request, which are the same for every primitive.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::acquire::acquire;
use super::{Guard, Owner};
use crate::clock::Time;
use crate::duration::{SHORTEST_LEASE, bounded};
use crate::engine::{Ask, Limit, PATIENCE, Wait, covering};
use crate::error::{Error, ErrorKind, Result};
use crate::link::Link;
use crate::pending::Pending;
use crate::protocol::{Mode, Name, Terms};

/// The longest label or leader's value, in bytes.
const MAX_TEXT: usize = 1024;
/// A very short lease must not make a slow connection look like an outage.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

/// What a primitive locks.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) link: Arc<Link>,
    /// The first name and any others, in order.
    pub(super) names: Result<(Name, Option<Arc<[Name]>>)>,
}

impl Target {
    pub(super) fn request(&self, mode: Mode) -> Request<Guard> {
        let settings = Settings {
            terms: Terms::new(mode, self.link.lease),
            limit: Limit::default(),
            queues: true,
            timeout: None,
            owner: None,
            allow_eviction: self.link.allow_eviction,
        };
        Request { target: self.clone(), settings, finish: std::convert::identity }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.names {
            Ok((first, None)) => first.fmt(f),
            Ok((first, Some(rest))) => f.debug_list().entry(first).entries(&**rest).finish(),
            Err(error) => error.fmt(f),
        }
    }
}

/// A request for a hold. Nothing is sent until it is awaited, waited for or run.
///
/// Without a [`timeout`](Self::timeout) it waits for a holder for ever, but fails as
/// [`Unreachable`](ErrorKind::Unreachable) once the server has been silent for a lease, or for 5 s
/// if it does not wait for holders.
///
/// # Cancel safety
///
/// Its future can be dropped at any point. The request then leaves the queue, and a grant that is
/// on its way is undone.
#[must_use = "a request does nothing until it is awaited, or `.wait()` is called"]
pub struct Request<T> {
    target: Target,
    pub(super) settings: Settings,
    finish: fn(Result<Guard>) -> Result<T>,
}

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) terms: Terms,
    limit: Limit,
    queues: bool,
    timeout: Option<Duration>,
    owner: Option<Owner>,
    pub(super) allow_eviction: bool,
}

impl Request<Guard> {
    /// The same request, for one that does not wait behind a holder.
    pub(super) fn once(mut self) -> Request<Option<Guard>> {
        self.settings.queues = false;
        let finish = |result: Result<Guard>| match result {
            Err(error) if error.kind() == ErrorKind::Busy => Ok(None),
            result => result.map(Some),
        };
        Request { target: self.target, settings: self.settings, finish }
    }
}

impl<T> Request<T> {
    /// Gives up after this long: as [`Busy`](ErrorKind::Busy) if the server was answering, and as
    /// [`Unreachable`](ErrorKind::Unreachable) if not. Zero makes one attempt.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// How long the hold outlives a holder that dies or is cut off. It is renewed after each third.
    ///
    /// From 100 ms to 90 days. The default is the client's, which is 30 s unless it was set.
    pub fn lease(mut self, lease: Duration) -> Self {
        (self.settings.terms.ttl, self.settings.limit.fixed_lease) = (lease, false);
        self
    }

    /// A lease that is never renewed.
    pub fn fixed_lease(mut self, lease: Duration) -> Self {
        (self.settings.terms.ttl, self.settings.limit.fixed_lease) = (lease, true);
        self
    }

    /// Ends the hold this long after the grant, so that a stuck holder cannot keep it for ever.
    pub fn max_hold(mut self, longest: Duration) -> Self {
        self.settings.limit.max_hold = Some(longest);
        self
    }

    /// Keeps others out for this long from the grant, even after a release, a failure or a crash.
    ///
    /// This makes a job that several hosts start at about the same time run once.
    pub fn hold_at_least(mut self, shortest: Duration) -> Self {
        self.settings.terms.at_least = shortest;
        self
    }

    /// Shares the hold with the other requests of `owner`, so that it can re-enter.
    pub fn owner(mut self, owner: &Owner) -> Self {
        self.settings.owner = Some(owner.clone());
        self
    }

    /// Text of up to 1,024 bytes that is shown to whoever looks at the lock.
    pub fn label(mut self, label: impl AsRef<str>) -> Self {
        self.settings.terms.label = Some(label.as_ref().into());
        self
    }

    /// Blocks the thread until the request is decided. It needs no runtime.
    pub fn wait(self) -> Result<T> {
        let finish = self.finish;
        finish(pollster::block_on(self.acquire()))
    }

    pub(super) fn acquire(self) -> impl Future<Output = Result<Guard>> + Send + use<T> {
        let Self { target: Target { link, names }, mut settings, .. } = self;
        async move {
            let (first, rest) = names?;
            let owner = settings.owner.take();
            let ask = settings.into_ask(link.clock.now())?;
            acquire(&link, &first, rest.as_deref().unwrap_or_default(), ask, owner.as_ref()).await
        }
    }
}

impl Settings {
    fn into_ask(self, now: Time) -> Result<Ask> {
        let Self { mut terms, limit, queues, timeout, allow_eviction, .. } = self;
        check(&terms)?;
        let queues = queues && timeout != Some(Duration::ZERO);
        let wait = match timeout.filter(|timeout| !timeout.is_zero()) {
            Some(timeout) => Wait::new(queues, now + timeout, Duration::MAX),
            None if queues => Wait::new(queues, Time::NEVER, terms.ttl.max(LEAST_PATIENCE)),
            None => Wait::new(queues, Time::NEVER, PATIENCE),
        };
        if let Some(longest) = limit.max_hold {
            terms.ttl = terms.ttl.min(covering(bounded("max_hold", longest, SHORTEST_LEASE)?));
        }
        Ok(Ask { terms, wait, limit, allow_eviction })
    }
}

fn check(terms: &Terms) -> Result<()> {
    bounded("the lease", terms.ttl, SHORTEST_LEASE)?;
    bounded("hold_at_least", terms.at_least, Duration::ZERO)?;
    for (what, text) in [("label", &terms.label), ("value", &terms.value)] {
        if text.as_ref().is_some_and(|text| text.len() > MAX_TEXT) {
            return Err(Error::invalid(format!("the {what} is longer than {MAX_TEXT} bytes")));
        }
    }
    match terms.mode {
        Mode::Permits { count, limit } if !(1..=limit).contains(&count) => {
            Err(Error::invalid(format!(
                "a request takes from 1 permit to the semaphore's limit of {limit}, and not {count}"
            )))
        }
        _ => Ok(()),
    }
}

impl<T: 'static> IntoFuture for Request<T> {
    type Output = Result<T>;
    type IntoFuture = Pending<Result<T>>;

    fn into_future(self) -> Self::IntoFuture {
        let finish = self.finish;
        Pending::new(futures_util::FutureExt::map(self.acquire(), finish))
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.target).field(&self.settings).finish()
    }
}

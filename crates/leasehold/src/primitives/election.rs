//! Leader election: a mutex whose holder has a value that others can follow.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::{FutureExt, Stream};

use super::request::Target;
use super::{Guard, Request};
use crate::client::Client;
use crate::error::{ErrorKind, Result};
use crate::inspection::all_holders;
use crate::link::{Link, Observer};
use crate::pending::Pending;
use crate::protocol::{Mode, Name};
use crate::sync::lock;
use crate::token::FencingToken;

/// How long a lost message can hide a change.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Client {
    /// The election `name`. It is the same lock as [`mutex`](Self::mutex).
    pub fn election(&self, name: impl AsRef<str>) -> Election {
        Election(self.target(name.as_ref()))
    }
}

/// Picks one leader among candidates, in order of arrival. Made by [`Client::election`].
///
/// ```
/// # let client = leasehold::Client::connect("memory://").wait()?;
/// let election = client.election("lock:scheduler");
/// let office = election.campaign("worker-7").wait()?;
/// assert_eq!(election.leader().wait()?.unwrap().value, "worker-7");
/// office.release().wait()?;
/// assert_eq!(election.leader().wait()?, None);
/// # Ok::<(), leasehold::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Election(Target);

/// The winner of an election, for one term of office.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leader {
    /// What it campaigned with.
    pub value: String,
    /// The token of its guard, which rises with each term.
    pub token: FencingToken,
}

impl Election {
    /// Waits to lead, with a `value` of up to 1,024 bytes. The guard's end is the end of the term.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one leaves the queue and holds nothing.
    pub fn campaign(&self, value: impl AsRef<str>) -> Request<Guard> {
        let mut request = self.0.request(Mode::Write);
        request.settings.terms.value = Some(value.as_ref().into());
        request
    }

    /// Leads if nobody leads or waits to, and yields `None` otherwise.
    ///
    /// # Cancel safety
    ///
    /// As for every [`Request`]: a dropped one holds nothing.
    pub fn try_campaign(&self, value: impl AsRef<str>) -> Request<Option<Guard>> {
        self.campaign(value).once()
    }

    /// Who leads now. One that has died counts until its lease ends.
    ///
    /// It is `None` also while the name is held without a campaign, or by a leader that has been
    /// revoked or has resigned.
    ///
    /// # Cancel safety
    ///
    /// It only observes, so it can be dropped and called again.
    pub fn leader(&self) -> Pending<Result<Option<Leader>>> {
        let Target { link, names } = self.0.clone();
        Pending::new(async move { Ok(read_leader(&link, &names?.0).await?.0) })
    }

    /// Follows who leads, starting with who leads now.
    pub fn changes(&self) -> Changes {
        let Target { link, names } = self.0.clone();
        let follower = names.map(|(name, _)| {
            Arc::new(Follower {
                observer: link.observe(name.clone()),
                link,
                name,
                told: Mutex::default(),
            })
        });
        Changes { follower, polled: None, has_ended: false }
    }
}

/// The leader, and how soon that may change without a message.
async fn read_leader(link: &Link, name: &Name) -> Result<(Option<Leader>, Duration)> {
    let holders = all_holders(link, name).await;
    let holders = holders
        .map_err(|error| error.during(format_args!("cannot read the leader of {name:?}")))?;
    let found = holders.into_iter().filter(|holder| !holder.revoked && !holder.finished).find_map(
        |holder| {
            let leader = Leader { value: holder.value?, token: holder.token? };
            Some((Some(leader), LONGEST_PAUSE.min(holder.left + Duration::from_millis(1))))
        },
    );
    Ok(found.unwrap_or((None, LONGEST_PAUSE)))
}

/// The changes of an election's leader. Made by [`Election::changes`].
///
/// It reports the latest state, so a term that is over before it looks is left out. It is also a
/// `Stream` of what [`changed`](Self::changed) yields. That goes on after an error, unless the
/// client is closed or the name cannot be used.
///
/// ```
/// # let client = leasehold::Client::connect("memory://").wait()?;
/// let election = client.election("lock:router");
/// let mut changes = election.changes();
/// assert_eq!(changes.changed().wait()?, None);
/// let _office = election.campaign("10.0.0.7:8080").wait()?;
/// assert_eq!(changes.changed().wait()?.unwrap().value, "10.0.0.7:8080");
/// # Ok::<(), leasehold::Error>(())
/// ```
pub struct Changes {
    follower: Result<Arc<Follower>>,
    polled: Option<Pending<Result<Option<Leader>>>>,
    has_ended: bool,
}

struct Follower {
    link: Arc<Link>,
    name: Name,
    observer: Observer,
    /// What the caller was told last.
    told: Mutex<Option<Result<Option<Leader>>>>,
}

impl Changes {
    /// The leader, once that differs from the last result. The first call tells who leads now.
    ///
    /// It fails after 5 s without an answer, and can be called again.
    ///
    /// # Cancel safety
    ///
    /// A dropped future has consumed no change.
    pub fn changed(&mut self) -> Pending<Result<Option<Leader>>> {
        let follower = self.follower.clone();
        Pending::new(async move { follower?.next().await })
    }
}

impl Follower {
    async fn next(&self) -> Result<Option<Leader>> {
        if matches!(*lock(&self.told), Some(Err(_))) {
            // A caller's loop must not hammer a server that refuses at once.
            self.observer.changed(LONGEST_PAUSE).await;
        }
        let news = loop {
            match read_leader(&self.link, &self.name).await {
                Ok((leader, pause)) if self.has_told(leader.as_ref()) => {
                    self.observer.changed(pause).await;
                }
                seen => break seen.map(|(leader, _)| leader),
            }
        };
        lock(&self.told).insert(news).clone()
    }

    fn has_told(&self, leader: Option<&Leader>) -> bool {
        matches!(&*lock(&self.told), Some(Ok(told)) if told.as_ref() == leader)
    }
}

impl Stream for Changes {
    type Item = Result<Option<Leader>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let next = self.polled.take().unwrap_or_else(|| self.changed());
        let news = ready!(self.polled.insert(next).poll_unpin(context));
        self.polled = None;
        self.has_ended = self.follower.is_err()
            || news.as_ref().is_err_and(|error| error.kind() == ErrorKind::Closed);
        Poll::Ready(Some(news))
    }
}

impl fmt::Debug for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.follower.as_ref().map(|follower| &follower.name);
        f.debug_tuple("Changes").field(&name).finish()
    }
}

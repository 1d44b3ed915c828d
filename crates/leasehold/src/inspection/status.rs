//! Who holds a lock, and who waits for it.

use std::time::Duration;

use super::look;
use crate::client::Client;
use crate::error::Result;
use crate::link::Link;
use crate::pending::Pending;
use crate::protocol::{HoldRow, Mode, Name, Obstacle, Report, Words};
use crate::token::FencingToken;

/// How many holders a status shows: `PAGE` in `lua/inspection.lua`.
const MOST_SHOWN: usize = 100;

/// A lock at one instant. It may have changed by the time it is read, so it gives no right to act.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The name, without the client's prefix.
    pub name: String,
    /// How it is held, with the permits of all holders together. `None` if it is free.
    pub mode: Option<Mode>,
    /// Up to 100 of the holders, oldest first.
    pub holders: Vec<Holder>,
    /// How many holders there are.
    pub holder_count: usize,
    /// The waiters in the first 100 places of the queue, in order. Redisson's do not queue.
    pub waiters: Vec<Waiter>,
    /// How many waiters there are.
    pub waiter_count: usize,
}

/// One hold on a lock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Holder {
    /// Whose hold it is.
    pub kind: HolderKind,
    /// The hold's field in the lock's hash. Empty if there is no hash.
    pub id: String,
    /// Who took it, if that was a Leasehold client.
    pub process: Option<Process>,
    /// What it holds.
    pub mode: Mode,
    /// The token of its grant.
    pub token: Option<FencingToken>,
    /// The request's [`label`](crate::Request::label).
    pub label: Option<String>,
    /// The value of an election's leader.
    pub value: Option<String>,
    /// The time since its grant.
    pub held: Option<Duration>,
    /// How long it lasts unless it is renewed.
    pub left: Duration,
    /// It was revoked, and stays until its holder lets go or its lease ends.
    pub revoked: bool,
    /// It was released, and stays for its [`hold_at_least`](crate::Request::hold_at_least).
    pub finished: bool,
}

/// What holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HolderKind {
    /// A Leasehold client.
    Leasehold,
    /// A Redisson client.
    Redisson,
    /// An expiring string, which is a `SET NX` lock or the application's data.
    String,
    /// A hold whose key was evicted or deleted, and whose holder has not let go yet.
    Evicted,
}

/// A request in a lock's queue.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Waiter {
    /// Who made it.
    pub process: Process,
    /// What it asks for.
    pub mode: Mode,
    /// The request's [`label`](crate::Request::label).
    pub label: Option<String>,
    /// The value of an election's candidate.
    pub value: Option<String>,
    /// The time since it joined the queue.
    pub waited: Duration,
}

/// The client that made a request, and where it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// Its [`Client::id`].
    pub client_id: String,
    /// The name of its host.
    pub host: String,
    /// The id of its process on that host.
    pub pid: u32,
}

impl Client {
    /// Tells this client from all others, as [`Process::client_id`] in a [`Status`].
    pub fn id(&self) -> &str {
        &self.link.scope.client
    }

    /// Who holds `name`, and who waits for it. It changes nothing.
    ///
    /// It fails as [`Clash`](crate::ErrorKind::Clash) if the key holds data that cannot be a lock.
    ///
    /// ```
    /// # let client = leasehold::Client::connect("memory://").wait()?;
    /// let guard = client.mutex("lock:report").lock().label("March").wait()?;
    /// let status = client.status("lock:report").wait()?;
    /// assert_eq!(status.holders[0].label.as_deref(), Some("March"));
    /// assert_eq!(status.holders[0].token, Some(guard.token()));
    /// # Ok::<(), leasehold::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// It only observes, so it can be dropped and called again.
    pub fn status(&self, name: impl AsRef<str>) -> Pending<Result<Status>> {
        let (link, name) = (self.link.clone(), self.link.scope.name(name.as_ref()));
        Pending::new(async move { Status::read(&link, &name?).await })
    }
}

impl Status {
    pub(super) async fn read(link: &Link, name: &Name) -> Result<Self> {
        let report = look(link, name, 0, true).await;
        let report = report.map_err(|error| error.during(format_args!("cannot read {name:?}")))?;
        let mut holders = oldest_first(holders(&report));
        holders.truncate(MOST_SHOWN);
        let waiters = report.waiters.iter().filter_map(|row| {
            Some(Waiter {
                process: Process::of(&row.id)?,
                mode: row.mode,
                label: row.words.text("label"),
                value: row.words.text("value"),
                waited: report.age_of(row.place),
            })
        });
        Ok(Self {
            name: name.as_str().into(),
            mode: (report.hold_count > 0).then_some(report.mode),
            holders,
            holder_count: report.hold_count,
            waiters: waiters.collect(),
            waiter_count: report.waiter_count,
        })
    }
}

pub(super) fn holders(report: &Report) -> Vec<Holder> {
    let all = |kind| report.holds.iter().map(|row| Holder::new(kind, row, report)).collect();
    let whole_key = |kind| {
        let row = HoldRow { id: String::new(), words: Words::default(), left: report.ttl };
        vec![Holder::new(kind, &row, report)]
    };
    match report.held_by {
        Some(Obstacle::Ours) => all(HolderKind::Leasehold),
        Some(Obstacle::Redisson) => all(HolderKind::Redisson),
        Some(Obstacle::String) => whole_key(HolderKind::String),
        Some(Obstacle::Evicted) => whole_key(HolderKind::Evicted),
        _ => Vec::new(),
    }
}

/// Also drops repeats, which a walk through a changing hash can have.
pub(super) fn oldest_first(mut holders: Vec<Holder>) -> Vec<Holder> {
    holders.sort_unstable_by(|a, b| (a.token, &a.id).cmp(&(b.token, &b.id)));
    holders.dedup_by(|a, b| a.id == b.id);
    holders
}

impl Holder {
    fn new(kind: HolderKind, HoldRow { id, words, left }: &HoldRow, report: &Report) -> Self {
        let token = words.number("token");
        Self {
            kind,
            id: id.clone(),
            process: Process::of(id).filter(|_| kind == HolderKind::Leasehold),
            mode: match report.mode {
                Mode::Permits { limit, .. } => {
                    Mode::Permits { count: words.number("permits").unwrap_or_default(), limit }
                }
                mode => mode,
            },
            token: token.map(FencingToken),
            label: words.text("label"),
            value: words.text("value"),
            held: token.map(|token| report.age_of(token)),
            left: *left,
            revoked: words.has("revoked"),
            finished: words.has("finished"),
        }
    }
}

impl Process {
    /// Reads `host:pid:random:serial`.
    fn of(hold_id: &str) -> Option<Self> {
        let (client_id, _serial) = hold_id.rsplit_once(':')?;
        let mut parts = client_id.split(':');
        let (host, pid) = (parts.next()?.into(), parts.next()?.parse().ok()?);
        Some(Self { client_id: client_id.into(), host, pid })
    }
}

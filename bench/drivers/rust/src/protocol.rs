//! What the harness and the drivers say to each other. All times are in nanoseconds.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Context;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

pub const MILLISECOND: i64 = 1_000_000;
pub const SECOND: i64 = 1_000 * MILLISECOND;

/// The clock that every process of the machine shares, whatever its language.
pub fn now() -> i64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec * SECOND + time.tv_nsec
}

/// A time that has already passed becomes zero.
pub fn duration(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}

/// A request: one line of JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub verb: Verb,
    pub library: String,
    pub style: Style,
    pub url: String,
    pub cluster: bool,
    pub kind: Kind,
    /// The permits of a semaphore.
    pub limit: u32,
    /// The size of a cached value.
    pub bytes: usize,
    /// `None` is the library's default.
    pub lease: Option<i64>,
    /// How long a request may wait. `None` is for ever.
    pub timeout: Option<i64>,
    /// A name is this, followed by a number.
    pub prefix: String,
    pub names: Names,
    pub process: i64,
    pub processes: i64,
    /// Tasks in each process.
    pub tasks: i64,
    /// When the tasks begin, by [`now`].
    pub start: i64,
    /// How long the tasks begin new cycles.
    pub window: i64,
    /// How long after the window a task that still waits counts as stranded.
    pub grace: i64,
    /// Each task runs a single cycle.
    pub once: bool,
    pub hold: i64,
    /// A random time up to this is added to each hold.
    pub hold_spread: i64,
    /// The time between a release and the next request.
    pub pause: i64,
    /// Guards are dropped, where otherwise their release is awaited.
    pub on_drop: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    Connect,
    /// For the JVM, which outlives its client so that it stays warm.
    Disconnect,
    /// Acquire, hold and release in a loop, and report every cycle.
    #[default]
    Cycle,
    /// Take one hold per task and keep it.
    Hold,
    /// Leave one request per task waiting.
    Queue,
    /// Release what `Hold` took, and wait until what `Queue` left has been served.
    Finish,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    /// In Rust, tasks on tokio's multi-threaded runtime.
    #[default]
    Async,
    /// Tasks on tokio's current-thread runtime.
    CurrentThread,
    /// A thread per task, with the library's blocking calls.
    Threads,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    #[default]
    Mutex,
    Read,
    /// Nine reads to one write.
    MostlyRead,
    Permit,
    /// Three names at once.
    Several,
    Election,
    /// Read a cached value, loading it if it is missing.
    Cache,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Names {
    /// Each task keeps to a name of its own.
    #[default]
    Own,
    One,
    /// No name is used twice.
    Fresh,
    /// 1,000 names, of which the first ten get a third of the requests.
    Skewed,
}

/// A line of the reply. Times count from the job's start.
#[derive(Clone, Copy)]
pub struct Cycle {
    pub name: i64,
    pub shared: bool,
    pub asked: i64,
    /// Negative if the request was never served.
    pub granted: i64,
    /// Just before the release began.
    pub freed: i64,
}

/// The last line of a reply: a JSON object of counts.
pub type Facts = BTreeMap<String, f64>;

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, shared) = (self.name, u8::from(self.shared));
        let (asked, granted, freed) = (self.asked, self.granted, self.freed);
        write!(f, "{name} {shared} {asked} {granted} {freed}")
    }
}

impl FromStr for Cycle {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> anyhow::Result<Self> {
        let mut fields = line.split_ascii_whitespace();
        let mut next = || {
            let field = fields.next().and_then(|field| field.parse::<i64>().ok());
            field.with_context(|| format!("expected five numbers, found {line:?}"))
        };
        Ok(Self {
            name: next()?,
            shared: next()? == 1,
            asked: next()?,
            granted: next()?,
            freed: next()?,
        })
    }
}

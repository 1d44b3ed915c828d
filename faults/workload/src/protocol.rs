//! What the harness and its workers say to each other. Times are nanoseconds by [`now`].

use std::io::{Write, stdout};
use std::ops::RangeInclusive;

pub use leasehold_bench_driver::protocol::{MILLISECOND, SECOND, duration, now};
use serde::{Deserialize, Serialize};

/// A worker's one argument, as JSON. It works until its stdin closes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub library: String,
    pub url: String,
    pub resource_url: String,
    pub host: usize,
    pub seed: u64,
    pub tasks: Vec<Task>,
}

/// Acquires, holds, releases and rests, over and over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    /// Several are taken at once.
    pub names: Vec<String>,
    /// One of these is drawn for each request.
    pub shares: Vec<Share>,
    pub lease: i64,
    pub hold: RangeInclusive<i64>,
    pub rest: i64,
    /// It adds 1 to the name's counters at the resource during each hold.
    pub updates: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Share {
    #[default]
    Sole,
    Read,
    Permits {
        count: u32,
        limit: u32,
    },
}

/// A line of JSON on a worker's stdout.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Hold(Hold),
    Update(Update),
    /// How far the worker's wall clock is ahead of the shared clock. Sent when that changes.
    Clock {
        host: usize,
        ahead: i64,
    },
    /// An error that no fault explains.
    Surprise(String),
    /// Every task has ended. The worker stays connected.
    Idle {
        host: usize,
    },
}

/// A long hold is also reported while it lasts, since its worker may be killed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hold {
    /// With the name, it tells which reports are of one hold.
    pub id: u64,
    pub name: String,
    pub host: usize,
    pub share: Share,
    pub lease: i64,
    pub token: Option<u64>,
    pub asked: i64,
    pub granted: i64,
    /// The guard was valid from the grant until at least this time. `None` if it never was.
    pub valid_until: Option<i64>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Held,
    Released,
    Lost {
        noticed: i64,
    },
}

/// A write that the resource has acknowledged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Update {
    pub name: String,
    /// Whether it went to the counter that checks tokens.
    pub fenced: bool,
    pub value: u64,
}

impl Event {
    /// All workers share one pipe, where a short line that is written at once stays whole.
    pub fn report(&self) {
        let line = serde_json::to_string(self).expect("an event has only plain data") + "\n";
        if stdout().write_all(line.as_bytes()).is_err() {
            // The harness is gone.
            std::process::exit(1);
        }
    }
}

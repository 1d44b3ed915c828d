//! What is said to a server and what it answers: key names, operations, replies and the Lua.

mod delivery;
mod encode;
mod entry;
#[cfg(test)]
mod fuzz;
mod message;
mod names;
mod op;
mod reply;
mod report;
pub(crate) mod script;
pub(crate) mod slots;
mod terms;

pub(crate) use delivery::{Event, Failure, Fate};
pub(crate) use encode::{Source, encode};
#[cfg(feature = "cache")]
pub(crate) use entry::{Entry, Fill, LARGE, Shelf, Stored};
pub(crate) use message::Message;
pub(crate) use names::{Name, Scope};
pub(crate) use op::{Call, Eviction, Facts, HoldId, Op, Release, Verb};
pub(crate) use reply::{Blocked, Obstacle, Outcome, Reply, server_error};
pub(crate) use report::{HoldRow, Page, Report, Words};
pub use terms::Mode;
pub(crate) use terms::Terms;

use std::time::Duration;

/// How long a queue entry lives without a refresh: `ENTRY_MS` in `lua/general.lua`.
pub(crate) const ENTRY_LIFE: Duration = Duration::from_secs(3);

//! What every primitive must do on every store.
//!
//! Each case is an async function in one of the groups, and is listed in `table.rs`. A store
//! implements [`Store`] and calls `contract!`, as `standalone.rs` does.

#[macro_use]
mod table;

#[cfg(feature = "cache")]
mod caching;
mod case;
mod holding;
mod moving;
mod processes;
mod queue;
mod repairing;
mod store;
mod waiting;

#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "embedded")]
mod embedded;
#[cfg(feature = "cluster")]
mod hidden_shards;
mod quorum;
mod replicated;
mod restricted;
#[cfg(feature = "sentinel")]
mod sentinel;
mod standalone;

use case::{Case, run};
use store::Store;

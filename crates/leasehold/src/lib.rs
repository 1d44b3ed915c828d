//! Distributed locks on Redis and Valkey: fair, fenced, renewed, and shared with Redisson.
//!
//! ```
//! # async fn save(_: leasehold::FencingToken) -> std::io::Result<()> { Ok(()) }
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let url = "redis://127.0.0.1";
//! # let url = "memory://";
//! let client = leasehold::Client::connect(url).await?;
//! let invoice = client.mutex("lock:invoice:42");
//!
//! // The work is cancelled if the lease is lost.
//! invoice.lock().run(|lease| async move { save(lease.token()).await }).await?;
//!
//! // Or hold a guard. Dropping it releases the lock in the background.
//! let guard = invoice.lock().await?;
//! save(guard.token()).await?;
//! guard.release().await?;
//! # Ok(()) }
//! ```
//!
//! Start at [`Client`]. Every primitive makes a [`Request`], which yields a [`Guard`]. Whatever can
//! be awaited works under any executor, and has `.wait()` for blocking code.
//!
//! # Features
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `cache` | Filling a cache under a lock | on |
//! | `cluster`, `sentinel` | Those topologies | on |
//! | `tls` | `rediss://` | off |
//! | `embedded` | `memory://` and `file://`, which need no server. It compiles Lua | off |
//! | `metrics` | Counters and histograms through the `metrics` crate | off |

#![forbid(unsafe_code)]
#![warn(missing_docs)]

#[cfg(feature = "cache")]
mod cache;
mod client;
mod clock;
mod config;
mod credentials;
mod diagnosis;
mod driver;
mod duration;
mod engine;
mod error;
mod finding;
mod inspection;
mod link;
mod pending;
mod primitives;
mod protocol;
#[cfg(all(test, feature = "cache", feature = "embedded"))]
mod simulation;
mod store;
mod sync;
mod telemetry;
mod token;

#[cfg(feature = "cache")]
pub use cache::{Cache, LoadError, Lookup};
pub use client::{Client, ClientBuilder};
pub use duration::parse_duration;
pub use error::{Error, ErrorKind, Loss, Result};
pub use finding::{Finding, Severity};
pub use inspection::{Holder, HolderKind, Process, Revoke, Status, Waiter};
pub use pending::Pending;
pub use primitives::{
    Changes, Election, Guard, Handle, Leader, Lease, Mutex, Mutexes, Owner, Request, RunError,
    RwLock, Semaphore,
};
pub use protocol::Mode;
#[cfg(feature = "embedded")]
pub use store::embedded::MemoryStore;
#[cfg(feature = "_testing")]
pub use store::embedded::dump::dump_embedded;
pub use token::FencingToken;

/// Runs the examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/embedded.md")]
struct Manual;

//! Real servers and faults for Leasehold's tests and benchmarks.
//!
//! Everything here listens on loopback only, stops when it is dropped, and panics when it cannot do
//! its job. It runs on threads of its own, so it works under any runtime or none.

mod cluster;
pub mod fuzz;
mod port;
mod process;
mod proxy;
mod quorum;
mod sentinel;
mod server;
mod wait;
mod worker;

pub use cluster::{Cluster, Migration};
pub use port::Port;
pub use process::Process;
pub use proxy::{Direction, Proxy, Scope, Trap};
pub use quorum::quorum_url;
pub use sentinel::SentinelGroup;
pub use server::{Server, ServerBuilder};
pub use wait::{PATIENCE, eventually, eventually_async, soon, within};
pub use worker::Worker;

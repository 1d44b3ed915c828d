//! The library as its users meet it: through the public API, on real servers.
//!
//! `contract` holds what every primitive must do on every store. `server` holds what takes one
//! server of the test's own, with a proxy that makes the network fail.

mod api;
#[cfg(feature = "cache")]
mod cache;
mod contract;
mod deployments;
#[cfg(feature = "embedded")]
mod embedded;
mod hosted;
mod server;
mod support;

//! Servers as people run them: secured, restricted, short of memory, or several that vote.

mod access;
mod diagnosis;
mod eviction;
#[cfg(all(feature = "cache", feature = "metrics"))]
mod metrics;
mod proxy;
mod quorum;
mod restricted;
#[cfg(feature = "tls")]
mod tls;

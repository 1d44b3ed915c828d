//! The cache on servers of the test's own. `contract/caching.rs` has what every store must do.

mod entries;
mod faults;
mod processes;
mod topologies;

const VALUE: &str = "leasehold__cache:{catalog:all}";
const LOCK: &str = "leasehold__cache:{catalog:all}:lock";

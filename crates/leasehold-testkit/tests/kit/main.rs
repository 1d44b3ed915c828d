//! The test kit does what the other tests rely on.

mod launchers;
mod proxy;

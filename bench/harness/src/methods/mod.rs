//! The ways in which a contender is measured.

mod command;
mod cycles;
mod failover;
mod standing;

pub(crate) use command::{command, list};
pub(crate) use cycles::cycles;
pub(crate) use failover::failover;
pub(crate) use standing::{among_holders, held, parked};

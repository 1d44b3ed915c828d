//! The stores that need no server: the same script, over a keyspace of our own.

mod interpreter;
mod keyspace;

pub(crate) use interpreter::Interpreter;
pub(crate) use keyspace::{Keyspace, Published};

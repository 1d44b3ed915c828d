//! One module for each group of subcommands.

pub(crate) mod doctor;
pub(crate) mod handles;
mod lock;
pub(crate) mod look;
pub(crate) mod manual;
mod nested;
pub(crate) mod revoke;
pub(crate) mod run;
pub(crate) mod watch;

//! One module for each group of subcommands.

mod lock;
pub(crate) mod manual;
pub(crate) mod run;

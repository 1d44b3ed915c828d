//! The command, tested from outside: real processes, real servers and a real terminal.

mod loss;
mod run;
mod signals;
mod support;
mod terminal;
mod usage;

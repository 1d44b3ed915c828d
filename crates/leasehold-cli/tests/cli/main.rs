//! The command, tested from outside: real processes, real servers and a real terminal.

mod doctor;
mod handles;
mod local;
mod looking;
mod loss;
mod nested;
mod revoke;
mod run;
mod signals;
mod stores;
mod support;
mod terminal;
mod usage;

//! What is particular to `memory://` and `file://`.

mod file;
mod memory;
mod processes;

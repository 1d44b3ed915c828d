//! Copies of the shop as real processes, on a real server and one database.

mod catalog;
mod fleet;
mod jobs;
mod orders;

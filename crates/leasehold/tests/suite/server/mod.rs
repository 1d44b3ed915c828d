//! One server of the test's own, and the faults that can strike it and the way to it.

mod bad_input;
mod blocking;
mod cancellation;
mod classic_faults;
mod closing;
mod cost;
mod counter;
mod events;
mod foreign_keys;
mod handover;
mod lost_messages;
mod memory;
mod model;
mod mutexes;
mod outages;
mod owner;
mod random_faults;
mod renewal;
mod restart;
mod run;
mod rwlock;
mod secrets;
mod semaphore;
mod settings;

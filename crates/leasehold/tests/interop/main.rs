//! Sharing locks with the real Redisson and redis-py. `scripts/interop` runs this.

mod counter;
mod peer;
mod redisson;
mod strings;

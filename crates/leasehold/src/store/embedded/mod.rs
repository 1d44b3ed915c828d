//! The stores that need no server: the same script, over a keyspace of our own.

#[cfg(test)]
mod differential;
#[cfg(feature = "_testing")]
pub(crate) mod dump;
#[cfg(unix)]
pub(super) mod file;
mod interpreter;
mod keyspace;
pub(super) mod memory;

use std::time::{Duration, SystemTime};

use redis::Cmd;

pub(crate) use interpreter::Interpreter;
pub(crate) use keyspace::{Keyspace, Published};
pub use memory::MemoryStore;

use super::{Events, failure};
use crate::clock::{Clock, Time};
use crate::protocol::{Call, Event, Failure, Fate, Message, Reply, Scope, Source, encode};

/// One client's side of an embedded store.
struct Visitor {
    scope: Scope,
    events: Events,
}

impl Visitor {
    fn new(scope: &Scope, events: Events) -> Self {
        // These stores never forget a holder that is alive, so there is nobody to wait for.
        let (prefix, client) = (scope.prefix.clone(), scope.client.clone());
        Self { scope: Scope { prefix, client, restart_grace: Duration::ZERO }, events }
    }

    fn encode(&self, call: &Call) -> Cmd {
        encode(call, &self.scope, Source::Cached)
    }

    fn hear(&self, channel: String, payload: &[u8]) {
        if let Some(message) = Message::decode(payload, &self.scope) {
            self.events.send(Event::Message { channel, message });
        }
    }
}

fn decode(answer: keyspace::Answer, call: &Call) -> Result<Reply, Failure> {
    let value = answer.map_err(|text| {
        let (code, details) = text.split_once(' ').unwrap_or((&text, ""));
        failure::of_text(code, details, call.ops.len())
    })?;
    Reply::decode(value, &call.ops).map_err(|error| Fate::Unknown.because(error))
}

/// A store's time is this plus a fixed offset, so that setting the wall clock ends no lease.
fn uptime_us() -> u64 {
    micros(Clock::default().now().since(Time::ZERO))
}

fn wall_clock_us() -> u64 {
    // The script tells tokens from deadlines by their size, which a clock in 1970 would upset.
    const YEAR_2020: u64 = 1_577_836_800_000_000;
    micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()).max(YEAR_2020)
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}

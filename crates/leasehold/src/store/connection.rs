//! One connection for commands, which is opened when it is needed and replaced when it fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use redis::aio::MultiplexedConnection;
use tokio::time::Instant;

use super::dial::Dialer;
use super::{failure, probe};
use crate::protocol::{Facts, Failure};
use crate::sync::lock;

/// The least time between two attempts to connect.
const PACE: Duration = Duration::from_millis(50);

pub(super) struct Connection {
    dialer: Dialer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    attempt: Option<Attempt>,
    attempts: u64,
    last_attempt: Option<Instant>,
}

/// One attempt to connect, which all calls share.
#[derive(Clone)]
pub(super) struct Attempt {
    /// Counts from 1.
    pub(super) number: u64,
    pub(super) result: Shared<BoxFuture<'static, Result<Open, Failure>>>,
}

#[derive(Clone)]
pub(super) struct Open {
    pub(super) commands: MultiplexedConnection,
    pub(super) facts: Facts,
    pub(super) address: Arc<str>,
}

impl Connection {
    pub(super) fn new(dialer: Dialer) -> Self {
        Self { dialer, state: Mutex::default() }
    }

    pub(super) fn address(&self) -> String {
        self.dialer.address()
    }

    pub(super) fn current(&self) -> Attempt {
        let mut state = lock(&self.state);
        if let Some(attempt) = &state.attempt {
            return attempt.clone();
        }
        let now = Instant::now();
        let start = state.last_attempt.map_or(now, |last| now.max(last + PACE));
        (state.attempts, state.last_attempt) = (state.attempts + 1, Some(start));
        let result = open(self.dialer.clone(), start).boxed().shared();
        let attempt = Attempt { number: state.attempts, result };
        state.attempt.insert(attempt).clone()
    }

    /// Makes later calls use a new connection. Calls in flight keep the old one.
    pub(super) fn retire(&self, attempt: u64) {
        lock(&self.state).attempt.take_if(|current| current.number == attempt);
    }
}

async fn open(dialer: Dialer, start: Instant) -> Result<Open, Failure> {
    if start > Instant::now() {
        tokio::time::sleep_until(start).await;
    }
    let address = dialer.address();
    let mut commands = dialer.commands().await?;
    let facts =
        probe::probe(&mut commands).await.map_err(|error| failure::of_dialing(&error, &address))?;
    Ok(Open { commands, facts, address: address.into() })
}

//! One connection for commands, which is opened when it is needed and replaced when it fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use redis::aio::MultiplexedConnection;
use redis::{Pipeline, RedisResult, Value};
use tokio::time::{Instant, timeout_at};

use super::dial::Dialer;
use super::failure;
use crate::protocol::{Failure, Fate};
use crate::sync::lock;

/// The least time between two attempts to connect.
const PACE: Duration = Duration::from_millis(50);

/// How long an attempt to connect is worth waiting for, as when one name server is down.
pub(super) const LONGEST_SETUP: Duration = Duration::from_secs(15);

/// After this many, on connections that answer `PING`, the questions are the cause and not the network.
const HANG_UPS: u8 = 3;

/// What is found out about each new connection before it is used.
pub(super) trait Greeting: Sized + Send + Sync + 'static {
    fn of(commands: &MultiplexedConnection) -> impl Future<Output = RedisResult<Self>> + Send;

    /// For a proxy that hangs up on the questions.
    fn unasked() -> Self;
}

impl Greeting for () {
    async fn of(_: &MultiplexedConnection) -> RedisResult<()> {
        Ok(())
    }

    fn unasked() {}
}

pub(super) struct Connection<G> {
    pub(super) dialer: Dialer,
    pub(super) address: String,
    state: Mutex<State<G>>,
}

struct State<G> {
    /// The latest attempt to connect, which all calls share.
    attempt: Option<Attempt<G>>,
    attempts: u64,
    last_attempt: Option<Instant>,
    /// An earlier attempt, and its start. It races the later ones, which may all be as slow.
    slow: Option<(Setup<G>, Instant)>,
}

type Setup<G> = Shared<BoxFuture<'static, Result<(MultiplexedConnection, Arc<G>), Failure>>>;
type Attempt<G> = Shared<BoxFuture<'static, Result<Arc<Open<G>>, Failure>>>;

pub(super) struct Open<G> {
    /// Counts the attempts, from 1.
    pub(super) number: u64,
    pub(super) commands: MultiplexedConnection,
    pub(super) greeting: Arc<G>,
}

impl<G: Greeting> Connection<G> {
    pub(super) fn new(dialer: Dialer) -> Self {
        let state = State { attempt: None, attempts: 0, last_attempt: None, slow: None };
        Self { address: dialer.address(), dialer, state: Mutex::new(state) }
    }

    pub(super) async fn open(&self, deadline: Instant) -> Result<Arc<Open<G>>, Failure> {
        let (number, attempt) = {
            let mut state = lock(&self.state);
            if let Some(Ok(open)) = state.attempt.as_ref().and_then(Shared::peek) {
                return Ok(open.clone());
            }
            let attempt = state.attempt.clone().unwrap_or_else(|| state.begin(&self.dialer));
            (state.attempts, attempt)
        };
        let result = timeout_at(deadline, attempt).await;
        result
            .unwrap_or_else(|_| Err(self.silent(Fate::Unsent)))
            .inspect(|_| lock(&self.state).slow = None)
            .inspect_err(|_| self.retire(number))
    }

    /// Awaits what was sent on `open`. A connection that breaks or stays silent is replaced.
    pub(super) async fn answer<T>(
        &self,
        open: &Open<G>,
        deadline: Instant,
        reply: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let result = timeout_at(deadline, reply).await;
        let result = result.unwrap_or_else(|_| Err(self.silent(Fate::Unknown)));
        result.inspect_err(|_| self.retire(open.number))
    }

    /// Sends commands that change nothing. An error reply is returned as a value.
    #[cfg_attr(not(any(feature = "cluster", feature = "sentinel")), allow(dead_code))]
    pub(super) async fn ask(
        &self,
        questions: &Pipeline,
        deadline: Instant,
    ) -> Result<Vec<Value>, Failure> {
        let open = self.open(deadline).await?;
        let replies =
            async { exchange(&open.commands, questions).await.map_err(|error| self.broke(&error)) };
        self.answer(&open, deadline, replies).await
    }

    /// Makes later calls use a new connection. Calls in flight keep the old one.
    pub(super) fn retire(&self, number: u64) {
        let mut state = lock(&self.state);
        if state.attempts == number {
            state.attempt = None;
        }
    }

    pub(super) fn broke(&self, error: &redis::RedisError) -> Failure {
        failure::of_sending(error, &self.address)
    }

    fn silent(&self, fate: Fate) -> Failure {
        failure::of_silence(fate, &self.address)
    }
}

impl<G: Greeting> State<G> {
    fn begin(&mut self, dialer: &Dialer) -> Attempt<G> {
        let now = Instant::now();
        let start = self.last_attempt.map_or(now, |last| now.max(last + PACE));
        (self.attempts, self.last_attempt) = (self.attempts + 1, Some(start));

        let (number, fresh) = (self.attempts, connect(dialer.clone(), start).boxed().shared());
        self.slow.take_if(|(setup, start)| setup.peek().is_some() || now > *start + LONGEST_SETUP);
        let slow = self.slow.get_or_insert_with(|| (fresh.clone(), start)).0.clone();
        let attempt = async move {
            let (commands, greeting) = tokio::select! {
                biased;
                done = fresh => done?,
                Ok(done) = slow => done,
            };
            Ok(Arc::new(Open { number, commands, greeting }))
        };
        self.attempt.insert(attempt.boxed().shared()).clone()
    }
}

async fn connect<G: Greeting>(
    dialer: Dialer,
    start: Instant,
) -> Result<(MultiplexedConnection, Arc<G>), Failure> {
    if start > Instant::now() {
        tokio::time::sleep_until(start).await;
    }
    let failed = |error| failure::of_dialing(&error, &dialer.address());
    let mut commands = dialer.commands().await?;
    let mut hang_ups = 0;
    loop {
        let greeting = if hang_ups < HANG_UPS { G::of(&commands).await } else { Ok(G::unasked()) };
        match greeting {
            Ok(greeting) => return Ok((commands, Arc::new(greeting))),
            Err(error) if failure::is_hang_up(&error) => {
                commands = dialer.commands().await?;
                redis::cmd("PING").exec_async(&mut commands).await.map_err(|_| failed(error))?;
                hang_ups += 1;
            }
            Err(error) => return Err(failed(error)),
        }
    }
}

/// Sends commands with nothing between them, and returns their replies, errors included.
pub(super) async fn exchange(
    commands: &MultiplexedConnection,
    pipeline: &Pipeline,
) -> RedisResult<Vec<Value>> {
    commands.clone().send_packed_commands(pipeline, 0, pipeline.len()).await
}

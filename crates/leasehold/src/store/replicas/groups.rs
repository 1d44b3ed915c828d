//! The connection for writes that wait for replicas.
//!
//! `WAIT` covers only its own connection's writes, and stalls whatever follows it. So it has a
//! connection apart, and all the writes that are ready together share one `WAIT`.

use std::convert::Infallible;
use std::time::Duration;

use futures_channel::{mpsc, oneshot};
use futures_util::future::Shared;
use futures_util::{FutureExt, StreamExt};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, Pipeline, RedisResult, ServerError, Value};
use tokio::time::Instant;

use crate::error::Error;
use crate::protocol::{Failure, Fate};
use crate::store::connection::{Connection, Greeting, LONGEST_SETUP, exchange};
use crate::store::dial::Dialer;
use crate::store::failure;
use crate::store::survey::Survey;

const LONGEST_WAIT: Duration = Duration::from_millis(200);
/// When a further attempt to connect begins, beside one that is silent.
const REDIAL: Duration = Duration::from_secs(1);
const LARGEST_GROUP: usize = 512;
/// The server runs one group while the next is on its way.
const GROUPS_IN_FLIGHT: usize = 2;

pub(in crate::store) struct Groups {
    members: mpsc::UnboundedSender<Member>,
    /// Resolves when connecting has succeeded or failed.
    dialed: Shared<oneshot::Receiver<Infallible>>,
}

struct Member {
    commands: Vec<Cmd>,
    replicas: usize,
    deadline: Instant,
    answer: oneshot::Sender<Result<(Value, Acks), Failure>>,
}

#[derive(Clone)]
pub(in crate::store) struct Acks {
    /// How many replicas have everything that this connection wrote.
    pub(in crate::store) count: Result<usize, ServerError>,
    /// The write was made no later than this.
    pub(in crate::store) written: Instant,
}

impl Groups {
    /// `identity` is that of the server which the address must still lead to.
    pub(in crate::store) fn start(dialer: Dialer, identity: Option<String>) -> Self {
        let (sender, members) = mpsc::unbounded();
        let (dialing, dialed) = oneshot::channel();
        tokio::spawn(async move {
            let address = dialer.address();
            let connection = connect(dialer, identity).await;
            drop(dialing);
            serve(connection, &address, members).await;
        });
        Self { members: sender, dialed: dialed.shared() }
    }

    /// Returns at `deadline` at the latest. Connecting then goes on, for later calls.
    pub(in crate::store) async fn dialed(&self, deadline: Instant) {
        if self.dialed.peek().is_none() {
            let _ = tokio::time::timeout_at(deadline, self.dialed.clone()).await;
        }
    }

    /// Sends any commands, and waits a moment for `replicas`. Returns the last command's reply.
    pub(in crate::store) async fn send(
        &self,
        commands: Vec<Cmd>,
        replicas: usize,
        deadline: Instant,
    ) -> Result<(Value, Acks), Failure> {
        let (answer, answered) = oneshot::channel();
        // If nobody takes it, its answer is cancelled.
        let _ = self.members.unbounded_send(Member { commands, replicas, deadline, answer });
        answered.await.unwrap_or_else(|_| Err(Fate::Unknown.because(Error::closed())))
    }
}

async fn serve(
    connection: Result<MultiplexedConnection, Failure>,
    address: &str,
    members: mpsc::UnboundedReceiver<Member>,
) {
    let groups = members.ready_chunks(LARGEST_GROUP);
    groups
        .for_each_concurrent(GROUPS_IN_FLIGHT, async |group| match &connection {
            Ok(connection) => send(connection, group, address).await,
            Err(failure) => fail(group, failure),
        })
        .await;
}

impl Greeting for Survey {
    async fn of(commands: &MultiplexedConnection) -> RedisResult<Self> {
        Self::take(commands).await
    }

    fn unasked() -> Self {
        Self::default()
    }
}

async fn connect(
    dialer: Dialer,
    identity: Option<String>,
) -> Result<MultiplexedConnection, Failure> {
    let (connection, started) = (Connection::<Survey>::new(dialer), Instant::now());
    let open = loop {
        let redial = Instant::now() + REDIAL;
        match connection.open(redial).await {
            Err(_) if Instant::now() >= redial && started.elapsed() < LONGEST_SETUP => {}
            result => break result?,
        }
    };
    if open.greeting.identity != identity {
        let why = format!("{} leads to another server now", connection.address);
        return Err(Fate::Unsent.because(Error::unreachable(why)));
    }
    Ok(open.commands.clone())
}

async fn send(connection: &MultiplexedConnection, mut group: Vec<Member>, address: &str) {
    group.retain(|member| !member.answer.is_canceled());
    let Some(replicas) = group.iter().map(|member| member.replicas).max() else { return };
    let now = Instant::now();
    let deadlines = || group.iter().map(|member| member.deadline);
    let wait = deadlines().fold(LONGEST_WAIT, |wait, deadline| wait.min((deadline - now) / 4));
    // Zero would mean for ever.
    let wait_ms = u64::try_from(wait.as_millis()).unwrap_or(0).max(1);
    let last_deadline = deadlines().fold(now, Instant::max);

    let mut pipeline = Pipeline::with_capacity(group.len() + 1);
    let mut lengths = Vec::with_capacity(group.len());
    for member in &mut group {
        lengths.push(member.commands.len());
        for command in member.commands.drain(..) {
            pipeline.add_command(command);
        }
    }
    pipeline.cmd("WAIT").arg(replicas).arg(wait_ms);

    let mut replies =
        match tokio::time::timeout_at(last_deadline, exchange(connection, &pipeline)).await {
            Ok(Ok(replies)) => replies,
            Ok(Err(error)) => return fail(group, &failure::of_sending(&error, address)),
            Err(_) => return fail(group, &failure::of_silence(Fate::Unknown, address)),
        };
    let count = match replies.pop() {
        Some(Value::Int(count)) => Ok(usize::try_from(count).unwrap_or(0)),
        Some(Value::ServerError(error)) => Err(error),
        _ => Ok(0),
    };
    // A `WAIT` that falls short has taken its whole time.
    let fell_short = count.as_ref().is_ok_and(|count| *count < replicas);
    let waited = Duration::from_millis(if fell_short { wait_ms } else { 0 });
    let acks = Acks { count, written: now.max(Instant::now() - waited) };
    let mut replies = replies.into_iter();
    for (member, length) in group.into_iter().zip(lengths) {
        let reply = replies.by_ref().take(length).last().unwrap_or(Value::Nil);
        let _ = member.answer.send(Ok((reply, acks.clone())));
    }
}

fn fail(group: Vec<Member>, failure: &Failure) {
    for member in group {
        let _ = member.answer.send(Err(failure.clone()));
    }
}

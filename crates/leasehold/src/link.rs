//! The callers' end of the line to the engine.
//!
//! Nothing here needs a runtime: even timers are the engine's.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::{Either, FusedFuture, select};
use tokio::sync::{Notify, mpsc};

use crate::clock::{Clock, Time};
use crate::config::Config;
use crate::diagnosis::Examiner;
use crate::engine::{Answer, Ask, Command, PATIENCE, Parting, Ticket};
use crate::error::{Error, Result};
use crate::protocol::{Name, Op, Scope, Verb};

/// Shared by a client, its clones and its guards. The engine closes when it is dropped.
pub(crate) struct Link {
    commands: mpsc::UnboundedSender<Command>,
    serials: AtomicU64,
    pub(crate) scope: Arc<Scope>,
    pub(crate) clock: Clock,
    pub(crate) lease: Duration,
    pub(crate) allow_eviction: bool,
    pub(crate) examiner: Option<Examiner>,
    /// Dropped after `commands`, and so once the engine has been told to close.
    _farewell: Box<dyn Send + Sync>,
}

impl Link {
    pub(crate) fn new(
        config: &Config,
        scope: Arc<Scope>,
        clock: Clock,
        commands: mpsc::UnboundedSender<Command>,
        farewell: impl Send + Sync + 'static,
    ) -> Self {
        Self {
            commands,
            serials: AtomicU64::new(1),
            scope,
            clock,
            lease: config.lease,
            allow_eviction: config.allow_eviction,
            examiner: None,
            _farewell: Box::new(farewell),
        }
    }

    pub(crate) fn send(&self, command: Command) {
        // A command that is dropped tells whoever waits for it that the client is closed.
        let _ = self.commands.send(command);
    }

    fn serial(&self) -> u64 {
        self.serials.fetch_add(1, Ordering::Relaxed)
    }

    /// Starts a request. The caller must end it with [`Command::Leave`].
    pub(crate) fn acquire(&self, name: Name, ask: Ask) -> (u64, Arc<Ticket>) {
        let serial = self.serial();
        let (ticket, stub) = Ticket::new(name, self.clock.clone());
        self.send(Command::Acquire { serial, ask, stub });
        (serial, ticket)
    }

    /// Runs one operation, trying for at most `patience`.
    pub(crate) async fn query(&self, op: Op, patience: Duration) -> Result<Answer> {
        let (answer, answered) = oneshot::channel();
        let deadline = self.clock.now() + patience;
        let serial = self.serial();
        self.send(Command::Query { serial, op, deadline, answer });
        let mut asked = Asked { link: self, serial, answered };
        (&mut asked.answered).await.unwrap_or_else(|_| Err(Error::closed()))
    }

    /// Succeeds if the store answers in time.
    pub(crate) async fn ping(&self) -> Result<()> {
        self.query(Op::new(self.scope.no_name(), Verb::Ping), PATIENCE).await.map(drop)
    }

    /// One slot of each primary, as the store last reported them. Empty if it does not shard.
    pub(crate) async fn primaries(&self) -> Result<Vec<u16>> {
        let (answer, answered) = oneshot::channel();
        self.send(Command::Primaries(answer));
        answered.await.map_err(|_| Error::closed())
    }

    /// `None` if `deadline` comes first, or the client is closed.
    pub(crate) async fn before<T>(
        &self,
        deadline: Time,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let alarm = async {
            let (bell, rung) = oneshot::channel();
            self.send(Command::Alarm { serial: self.serial(), at: deadline, bell });
            rung.await
        };
        match select(pin!(work), pin!(alarm)).await {
            Either::Left((done, _)) => Some(done),
            Either::Right(_) => None,
        }
    }

    pub(crate) fn observe(self: &Arc<Self>, name: Name) -> Observer {
        let (serial, signal) = (self.serial(), Arc::new(Notify::new()));
        self.send(Command::Observe { serial, name: name.clone(), signal: signal.clone() });
        Observer { link: self.clone(), serial, name, signal }
    }

    pub(crate) fn close(&self) -> impl Future<Output = ()> + use<> {
        let (closer, closed) = oneshot::channel();
        self.send(Command::Close(Some(closer)));
        closed.map(drop)
    }
}

/// A query that its caller may give up. Those must not pile up while the server is away.
struct Asked<'a> {
    link: &'a Link,
    serial: u64,
    answered: oneshot::Receiver<Result<Answer>>,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if !self.answered.is_terminated() {
            self.answered.close();
            self.link.send(Command::Leave { serial: self.serial, parting: Parting::Undo });
        }
    }
}

/// Hears when a name becomes free or announces a change. Messages can be lost, so they are hints.
pub(crate) struct Observer {
    link: Arc<Link>,
    serial: u64,
    name: Name,
    signal: Arc<Notify>,
}

impl Observer {
    /// Resolves when it is worth looking again: after a message since the last call, when messages
    /// begin to arrive, or after `at_most`.
    pub(crate) async fn changed(&self, at_most: Duration) {
        self.link.before(self.link.clock.now() + at_most, self.signal.notified()).await;
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        self.link.send(Command::Unobserve { serial: self.serial, name: self.name.clone() });
    }
}

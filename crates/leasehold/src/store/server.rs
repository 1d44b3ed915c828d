//! One server at a fixed address.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use redis::Value;
use tokio::time::{Instant, timeout_at};

use super::connection::{Attempt, Connection};
use super::dial::Dialer;
use super::subscriber::Subscriber;
use super::{Events, Store, failure, script};
use crate::error::Error;
use crate::protocol::{Call, Event, Facts, Failure, Fate, Reply, Scope};
use crate::sync::lock;

pub(super) struct Server {
    scope: Arc<Scope>,
    events: Events,
    connection: Connection,
    subscriber: Subscriber,
    /// The last connection that the engine was told of, and its facts.
    reported: Mutex<(u64, Facts)>,
}

impl Server {
    pub(super) fn new(dialer: Dialer, scope: Arc<Scope>, events: Events) -> Self {
        Self {
            subscriber: Subscriber::new(dialer.clone(), scope.clone(), events.clone()),
            connection: Connection::new(dialer),
            reported: Mutex::default(),
            scope,
            events,
        }
    }

    async fn send(&self, call: &Call) -> Result<Reply, Failure> {
        let deadline = Instant::now() + call.timeout;
        let Attempt { number, result } = self.connection.current();
        let broken = |failure| {
            self.connection.retire(number);
            failure
        };
        let silent = |fate: Fate| {
            let address = self.connection.address();
            broken(fate.because(Error::unreachable(format!("{address} does not answer"))))
        };

        let mut open = timeout_at(deadline, result)
            .await
            .map_err(|_| silent(Fate::Unsent))?
            .map_err(broken)?;
        self.report(number, open.facts);
        if call.facts != open.facts {
            return Err(
                Fate::Unsent.because(Error::unreachable("the server's settings have changed"))
            );
        }
        let reply = timeout_at(deadline, script::run(&mut open.commands, call, &self.scope))
            .await
            .map_err(|_| silent(Fate::Unknown))?
            .map_err(|error| broken(failure::of_sending(&error, &open.address)))?;
        if let Value::ServerError(error) = &reply {
            if failure::wants_new_connection(error) {
                self.connection.retire(number);
            }
            return Err(failure::of_reply(error, call.ops.len()));
        }
        Reply::decode(reply, &call.ops).map_err(|error| broken(Fate::Unknown.because(error)))
    }

    fn report(&self, connection: u64, facts: Facts) {
        let mut reported = lock(&self.reported);
        if connection <= reported.0 {
            return;
        }
        if facts != reported.1 {
            self.events.send(Event::Facts(facts));
        }
        if reported.0 > 0 {
            self.events.send(Event::Reconnected);
        }
        *reported = (connection, facts);
    }
}

impl Store for Server {
    fn run<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.send(call))
    }

    fn listen(&self, channel: String, on: bool) {
        self.subscriber.listen(channel, on);
    }
}

//! One data server: its connections, and what is known about it.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use futures_util::future::try_join3;
use redis::aio::MultiplexedConnection;
use redis::{InfoDict, RedisResult};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::connection::{Connection, Greeting, Open};
use super::dial::Dialer;
use super::replicas::{Groups, Quota};
use super::script::Loader;
use super::subscriber::{Kind, Subscriber};
use super::survey::{ServerKind, Survey};
use super::{Events, probe};
use crate::protocol::{Facts, Scope};
use crate::sync::lock;

pub(super) struct Node {
    pub(super) connection: Connection<Session>,
    /// Wakes the calls in flight when another server has taken this one's place.
    pub(super) deposed: Notify,
    plain_channels: Subscriber,
    shard_channels: Subscriber,
    state: Mutex<State>,
}

pub(super) struct State {
    /// The latest connection that has been taken note of, and what its probe found.
    pub(super) probed: Option<(u64, Facts)>,
    pub(super) identity: Option<String>,
    pub(super) quota: Quota,
    pub(super) surveyed_at: Option<Instant>,
    pub(super) answered_at: Option<Instant>,
    pub(super) failed_at: Option<Instant>,
    /// Until then this client may have something to lose here.
    pub(super) watched_until: Instant,
}

impl State {
    pub(super) fn has_just_failed(&self) -> bool {
        self.failed_at.is_some_and(|at| at.elapsed() < Duration::from_secs(2))
    }
}

/// What belongs to one connection for commands.
pub(super) struct Session {
    pub(super) facts: Facts,
    pub(super) survey: Survey,
    pub(super) kind: ServerKind,
    pub(super) hides_settings: bool,
    /// The server hangs up on `INFO`.
    pub(super) takes_no_questions: bool,
    pub(super) loader: Loader,
    groups: OnceLock<Groups>,
}

impl Greeting for Session {
    /// Takes one round trip.
    async fn of(commands: &MultiplexedConnection) -> RedisResult<Self> {
        let (memory, survey, kind) = try_join3(
            probe::info(commands, "memory"),
            Survey::take(commands),
            ServerKind::of(commands),
        )
        .await?;
        Ok(Self {
            facts: probe::facts(&memory),
            hides_settings: !memory.contains_key(&"maxmemory_policy") || survey.identity.is_none(),
            takes_no_questions: false,
            survey,
            kind,
            ..Self::unasked()
        })
    }

    fn unasked() -> Self {
        Self {
            facts: probe::facts(&InfoDict::new("")),
            survey: Survey::default(),
            kind: ServerKind::Standalone,
            hides_settings: true,
            takes_no_questions: true,
            loader: Loader::default(),
            groups: OnceLock::new(),
        }
    }
}

impl Node {
    pub(super) fn new(dialer: Dialer, quota: Quota, scope: &Arc<Scope>, events: &Events) -> Self {
        let subscriber =
            |kind| Subscriber::new(kind, dialer.clone(), scope.clone(), events.clone());
        let state = State {
            probed: None,
            identity: None,
            quota,
            surveyed_at: None,
            answered_at: None,
            failed_at: None,
            watched_until: Instant::now(),
        };
        Self {
            plain_channels: subscriber(Kind::Plain),
            shard_channels: subscriber(Kind::Shard),
            connection: Connection::new(dialer),
            deposed: Notify::new(),
            state: Mutex::new(state),
        }
    }

    pub(super) fn address(&self) -> &str {
        &self.connection.address
    }

    pub(super) fn host(&self) -> &str {
        let host = self.address().rsplit_once(':').map_or("", |(host, _)| host);
        host.trim_matches(['[', ']'])
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn subscriber(&self, kind: Kind) -> &Subscriber {
        match kind {
            Kind::Plain => &self.plain_channels,
            Kind::Shard => &self.shard_channels,
        }
    }

    /// The second connection, for writes that wait for replicas. It ends with the first.
    pub(super) fn groups<'a>(&self, open: &'a Open<Session>) -> &'a Groups {
        let Session { groups, survey, .. } = &*open.greeting;
        groups
            .get_or_init(|| Groups::start(self.connection.dialer.clone(), survey.identity.clone()))
    }
}

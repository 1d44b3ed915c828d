//! A connection on which a client hears of grants and releases.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, FuturesUnordered};
use redis::aio::{MultiplexedConnection, PubSubSink};
use redis::{FromRedisValue, Msg, PushInfo, PushKind, Value};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, timeout};

use super::Events;
use super::connection::LONGEST_SETUP;
use super::dial::Dialer;
use crate::protocol::{Event, Failure, Message, Scope};
use crate::sync::lock;

/// How often a half-open connection is looked for, and how long its answer may take.
const HEARTBEAT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Plain,
    /// For channels of `SPUBLISH`.
    Shard,
}

pub(super) struct Subscriber {
    changes: UnboundedSender<Change>,
    /// Until the first channel is wanted.
    unstarted: Mutex<Option<Listener>>,
}

enum Change {
    Listen(String, bool),
    Reconnect,
}

struct Listener {
    kind: Kind,
    dialer: Dialer,
    scope: Arc<Scope>,
    events: Events,
    changes: UnboundedReceiver<Change>,
    /// Each channel, and whether the server has confirmed it.
    wanted: BTreeMap<String, bool>,
}

impl Subscriber {
    pub(super) fn new(kind: Kind, dialer: Dialer, scope: Arc<Scope>, events: Events) -> Self {
        let (sender, changes) = unbounded_channel();
        let listener = Listener { kind, dialer, scope, events, changes, wanted: BTreeMap::new() };
        Self { changes: sender, unstarted: Mutex::new(Some(listener)) }
    }

    pub(super) fn listen(&self, channel: String, on: bool) {
        if let Some(listener) = lock(&self.unstarted).take() {
            tokio::spawn(listener.run());
        }
        // The listener ends only after this sender.
        let _ = self.changes.send(Change::Listen(channel, on));
    }

    /// For when the address leads to another server than before.
    pub(super) fn reconnect(&self) {
        if lock(&self.unstarted).is_none() {
            let _ = self.changes.send(Change::Reconnect);
        }
    }
}

impl Listener {
    async fn run(mut self) {
        let (mut pause, mut patience) = (FIRST_PAUSE, HEARTBEAT);
        while !self.changes.is_closed() {
            let dialed = timeout(patience, dial(self.kind, &self.dialer)).await;
            patience = if dialed.is_ok() { HEARTBEAT } else { LONGEST_SETUP.min(2 * patience) };
            if let Ok(Ok((line, heard))) = dialed {
                let started = Instant::now();
                self.serve(line, heard).await;
                for channel in self.wanted.keys().cloned().collect::<Vec<_>>() {
                    self.confirm(channel, false);
                }
                if started.elapsed() > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            while let Ok(change) = self.changes.try_recv() {
                if let Change::Listen(channel, on) = change {
                    self.want(&channel, on);
                }
            }
        }
    }

    fn want(&mut self, channel: &str, on: bool) {
        if on {
            self.wanted.insert(channel.to_owned(), false);
        } else {
            self.wanted.remove(channel);
        }
    }

    fn confirm(&mut self, channel: String, hears: bool) {
        if let Some(heard) = self.wanted.get_mut(&channel)
            && std::mem::replace(heard, hears) != hears
        {
            self.events.send(if hears { Event::Listening(channel) } else { Event::Deaf(channel) });
        }
    }

    fn unconfirmed(&self) -> impl Iterator<Item = String> {
        self.wanted.iter().filter(|(_, hears)| !**hears).map(|(channel, _)| channel.clone())
    }

    /// Returns when the connection has failed.
    async fn serve(&mut self, line: Line, mut heard: BoxStream<'static, Heard>) {
        let mut requests = FuturesUnordered::new();
        // One command for each channel, so that a denied one spoils no other.
        let request = |channel: String, on| line.clone().request(channel, on);
        requests.extend(self.unconfirmed().map(|channel| request(channel, true)));
        let mut heartbeat = std::pin::pin!(line.clone().heartbeat());
        loop {
            tokio::select! {
                biased;
                change = self.changes.recv() => {
                    let Some(Change::Listen(channel, on)) = change else { return };
                    self.want(&channel, on);
                    requests.push(request(channel, on));
                }
                heard = heard.next() => match heard {
                    Some(Heard::Message(message)) => self.pass_on(&message),
                    Some(Heard::Subscription(channel, on)) => self.confirm(channel, on),
                    Some(Heard::Other) => {}
                    Some(Heard::End) | None => return,
                },
                Some(confirmed) = requests.next() => {
                    if let Some(channel) = confirmed {
                        self.confirm(channel, true);
                    }
                }
                is_answered = &mut heartbeat => {
                    if !is_answered {
                        return;
                    }
                    heartbeat.set(line.clone().heartbeat());
                    // A node refuses shard channels while the cluster is down, but not for good.
                    if self.kind == Kind::Shard {
                        requests.extend(self.unconfirmed().map(|channel| request(channel, true)));
                    }
                }
            }
        }
    }

    fn pass_on(&self, heard: &Msg) {
        if let Some(message) = Message::decode(heard.get_payload_bytes(), &self.scope) {
            self.events
                .send(Event::Message { channel: heard.get_channel_name().to_owned(), message });
        }
    }
}

#[derive(Clone)]
enum Line {
    Plain(PubSubSink),
    Shard(MultiplexedConnection),
}

enum Heard {
    Message(Msg),
    /// A node also ends a subscription by itself, when the channel's slot moves away.
    Subscription(String, bool),
    End,
    Other,
}

async fn dial(kind: Kind, dialer: &Dialer) -> Result<(Line, BoxStream<'static, Heard>), Failure> {
    if kind == Kind::Plain {
        let (sink, messages) = dialer.messages().await?.split();
        return Ok((Line::Plain(sink), messages.map(Heard::Message).boxed()));
    }
    let (sender, mut pushes) = unbounded_channel();
    let connection = dialer.pushes(sender).await?;
    let pushes = stream::poll_fn(move |context| pushes.poll_recv(context));
    Ok((Line::Shard(connection), pushes.map(Heard::of).boxed()))
}

impl Heard {
    fn of(push: PushInfo) -> Self {
        match push.kind {
            PushKind::Disconnection => Self::End,
            PushKind::SSubscribe | PushKind::SUnsubscribe => {
                let channel =
                    push.data.first().and_then(|name| String::from_redis_value_ref(name).ok());
                let on = push.kind == PushKind::SSubscribe;
                channel.map_or(Self::Other, |channel| Self::Subscription(channel, on))
            }
            _ => Msg::from_push_info(push).map_or(Self::Other, Self::Message),
        }
    }
}

impl Line {
    /// Returns the channel if the reply confirms it. Shard channels are confirmed by a push.
    async fn request(self, channel: String, on: bool) -> Option<String> {
        match (self, on) {
            (Self::Plain(mut sink), true) => {
                return sink.subscribe(&channel).await.ok().map(|()| channel);
            }
            (Self::Plain(mut sink), false) => drop(sink.unsubscribe(&channel).await),
            (Self::Shard(mut connection), true) => {
                drop(connection.send_packed_command(redis::cmd("SSUBSCRIBE").arg(&channel)).await);
            }
            (Self::Shard(mut connection), false) => {
                // The Redis client takes the reply to this for a push, so the ping's stands in.
                let mut commands = redis::pipe();
                commands.cmd("SUNSUBSCRIBE").arg(&channel).cmd("PING");
                drop(connection.send_packed_commands(&commands, 0, 1).await);
            }
        }
        None
    }

    /// Waits, and then tells whether the server still answers. A refusal is an answer.
    async fn heartbeat(self) -> bool {
        sleep(HEARTBEAT).await;
        let ping = async {
            match self {
                Self::Plain(mut sink) => sink.ping::<Value>().await,
                Self::Shard(mut connection) => {
                    connection.send_packed_command(&redis::cmd("PING")).await
                }
            }
        };
        timeout(HEARTBEAT, ping).await.is_ok()
    }
}

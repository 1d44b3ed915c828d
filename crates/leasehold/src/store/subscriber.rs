//! The connection on which a client hears of grants and releases.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::aio::{PubSub, PubSubSink};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{sleep, timeout};

use super::Events;
use super::dial::Dialer;
use crate::protocol::{Event, Message, Scope};
use crate::sync::lock;

/// How often a half-open connection is looked for, and how long its answer may take.
const HEARTBEAT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Subscriber {
    changes: UnboundedSender<(String, bool)>,
    /// Until the first channel is wanted.
    unstarted: Mutex<Option<Listener>>,
}

struct Listener {
    dialer: Dialer,
    scope: Arc<Scope>,
    events: Events,
    changes: UnboundedReceiver<(String, bool)>,
    wanted: HashSet<String>,
}

impl Subscriber {
    pub(super) fn new(dialer: Dialer, scope: Arc<Scope>, events: Events) -> Self {
        let (sender, changes) = unbounded_channel();
        let listener = Listener { dialer, scope, events, changes, wanted: HashSet::new() };
        Self { changes: sender, unstarted: Mutex::new(Some(listener)) }
    }

    pub(super) fn listen(&self, channel: String, on: bool) {
        if let Some(listener) = lock(&self.unstarted).take() {
            tokio::spawn(listener.run());
        }
        // The listener ends only after this sender.
        let _ = self.changes.send((channel, on));
    }
}

impl Listener {
    async fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        while !self.changes.is_closed() {
            if let Ok(Ok(connection)) = timeout(HEARTBEAT, self.dialer.messages()).await {
                let started = tokio::time::Instant::now();
                self.serve(connection).await;
                self.events.send(Event::Deaf);
                if started.elapsed() > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            while let Ok((channel, on)) = self.changes.try_recv() {
                self.note(&channel, on);
            }
        }
    }

    fn note(&mut self, channel: &str, on: bool) {
        if on {
            self.wanted.insert(channel.to_owned());
        } else {
            self.wanted.remove(channel);
        }
    }

    /// Returns when the connection has failed.
    async fn serve(&mut self, connection: PubSub) {
        let (sink, mut messages) = connection.split();
        // One command for each channel, so that a denied one spoils no other.
        let mut requests: FuturesUnordered<_> = self
            .wanted
            .iter()
            .map(|channel| request(sink.clone(), channel.clone(), true))
            .collect();
        let mut silence = std::pin::pin!(silence(sink.clone()));
        loop {
            tokio::select! {
                biased;
                message = messages.next() => {
                    let Some(message) = message else { return };
                    if let Some(read) = Message::decode(message.get_payload_bytes(), &self.scope) {
                        let channel = message.get_channel_name().to_owned();
                        self.events.send(Event::Message { channel, message: read });
                    }
                }
                Some(confirmed) = requests.next() => {
                    if let Some(channel) = confirmed {
                        self.events.send(Event::Listening(channel));
                    }
                }
                change = self.changes.recv() => {
                    let Some((channel, on)) = change else { return };
                    self.note(&channel, on);
                    requests.push(request(sink.clone(), channel, on));
                }
                () = &mut silence => return,
            }
        }
    }
}

/// Returns the channel if it has been subscribed to.
async fn request(mut sink: PubSubSink, channel: String, on: bool) -> Option<String> {
    let result = if on { sink.subscribe(&channel).await } else { sink.unsubscribe(&channel).await };
    (on && result.is_ok()).then_some(channel)
}

/// Resolves when the server stops answering. A refusal is an answer.
async fn silence(mut sink: PubSubSink) {
    loop {
        sleep(HEARTBEAT).await;
        if timeout(HEARTBEAT, sink.ping::<redis::Value>()).await.is_err() {
            return;
        }
    }
}

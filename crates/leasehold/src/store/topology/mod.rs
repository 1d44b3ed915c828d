//! Which servers there are, which of them a call goes to, and what the engine must know of them.
//!
//! One server, Sentinel and Cluster differ only in their [`Authority`]: one server has none.

#[cfg_attr(not(any(feature = "cluster", feature = "sentinel")), allow(dead_code))]
mod authority;
#[cfg(feature = "cluster")]
mod cluster;
mod news;
mod routes;
#[cfg(feature = "sentinel")]
pub(super) mod sentinel;
mod watch;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, watch as signal};
use tokio::time::{Instant, timeout_at};

use self::authority::Layout;
pub(super) use self::authority::{Authority, Doubt};
use self::routes::{Channels, Routes};
use super::Events;
use super::dial::Dialer;
use super::failure::Redirect;
use super::node::Node;
use super::replicas::Quota;
use super::subscriber::Kind;
use crate::error::Error;
use crate::protocol::{Event, Facts, Failure, Fate, Scope};
use crate::sync::lock;

/// After a longer rest the authority is asked before a call goes out. It outlasts the gap between
/// two routine questions.
const LAYOUT_LIFE: Duration = Duration::from_secs(5);

pub(super) struct Topology {
    pub(super) scope: Arc<Scope>,
    events: Events,
    dialer: Dialer,
    /// What a new node starts with.
    quota: Quota,
    /// The URL's own address, unless that is a sentinel's.
    seed: Option<Arc<Node>>,
    state: Mutex<State>,
    /// Wakes the task that watches the servers.
    alarm: Notify,
    /// Changes after each of that task's rounds.
    rounds: signal::Sender<()>,
    /// Changes when a server has taken another's place.
    successions: signal::Sender<()>,
}

/// It is locked before the state of any node.
#[derive(Default)]
struct State {
    authority: Option<Arc<dyn Authority>>,
    /// The authority names the servers. Otherwise one address stands for them all.
    has_layout: bool,
    /// Empty until the authority has answered.
    routes: Routes,
    nodes: HashMap<String, Arc<Node>>,
    channels: Channels,
    is_sharded: bool,
    shard_channels: bool,
    /// What the engine was last told.
    facts: Facts,
    doubt: Option<Doubt>,
    /// Why the authority did not answer last time.
    failure: Option<Failure>,
    /// When it last answered, or failed to.
    consulted_at: Option<Instant>,
    has_watcher: bool,
}

impl Topology {
    pub(super) fn new(
        authority: Option<Arc<dyn Authority>>,
        dialer: Dialer,
        replicas: Option<u32>,
        scope: Arc<Scope>,
        events: Events,
    ) -> Self {
        let quota = Quota::new(replicas);
        let new_seed = || Arc::new(Node::new(dialer.clone(), quota.clone(), &scope, &events));
        let seed = authority.is_none().then(new_seed);
        let state = State {
            authority,
            routes: seed.clone().map(Routes::all_to).unwrap_or_default(),
            nodes: seed.iter().map(|seed| (seed.address().to_owned(), seed.clone())).collect(),
            ..State::default()
        };
        let (alarm, rounds, successions) = Default::default();
        let state = Mutex::new(state);
        Self { scope, events, dialer, quota, seed, state, alarm, rounds, successions }
    }

    pub(super) fn facts(&self) -> Facts {
        lock(&self.state).facts
    }

    /// Each primary that is known, with one of its slots.
    pub(super) fn primaries(&self) -> Vec<(u16, Arc<Node>)> {
        lock(&self.state).routes.primaries()
    }

    pub(super) fn rounds(&self) -> signal::Receiver<()> {
        self.rounds.subscribe()
    }

    pub(super) fn successions(&self) -> signal::Receiver<()> {
        self.successions.subscribe()
    }

    pub(super) async fn route(
        self: &Arc<Self>,
        slot: Option<u16>,
        deadline: Instant,
    ) -> Result<Arc<Node>, Failure> {
        let known = || lock(&self.state).routes.get(slot.unwrap_or(0)).cloned();
        {
            let state = lock(&self.state);
            if state.has_layout && state.consulted_at.is_some_and(|at| at.elapsed() > LAYOUT_LIFE) {
                state.nodes.values().for_each(|node| node.state().quota.distrust());
            } else if let Some(node) = state.routes.get(slot.unwrap_or(0)) {
                return Ok(node.clone());
            }
        }
        let mut rounds = self.rounds();
        self.doubt(Doubt::Routes);
        let _ = Box::pin(timeout_at(deadline, rounds.changed())).await;
        known().ok_or_else(|| match lock(&self.state).failure.clone() {
            Some(failure) if failure.fate == Fate::Refused => failure,
            Some(failure) => Fate::Unsent.because(failure.error),
            None => Fate::Unsent.because(Error::unreachable("nobody has named a primary yet")),
        })
    }

    /// The node that `from` has sent a call on to.
    pub(super) fn follow(self: &Arc<Self>, redirect: &Redirect, from: &Node) -> Arc<Node> {
        let host = if redirect.host.is_empty() { from.host() } else { &redirect.host };
        let mut state = lock(&self.state);
        let node = self.node_at(&mut state, host, redirect.port);
        let is_known = state.routes.get(redirect.slot).is_some_and(|old| Arc::ptr_eq(old, &node));
        if redirect.is_lasting && !is_known {
            let State { routes, channels, .. } = &mut *state;
            routes.move_slot(redirect.slot, node.clone());
            channels.follow(routes, &self.events);
            drop(state);
            self.doubt(Doubt::Routes);
        }
        node
    }

    pub(super) fn listen(&self, channel: String, on: bool) {
        let mut state = lock(&self.state);
        if on { self.add_channel(&mut state, channel) } else { state.channels.remove(channel) }
    }

    fn add_channel(&self, state: &mut State, channel: String) {
        let State { channels, routes, shard_channels, .. } = state;
        // A script can reach the client's own channel from any slot only by `PUBLISH`.
        let in_shard = *shard_channels && channel != self.scope.client_channel();
        channels.add(channel, if in_shard { Kind::Shard } else { Kind::Plain }, routes);
    }

    fn node_at(&self, state: &mut State, host: &str, port: u16) -> Arc<Node> {
        let dialer = self.dialer.at(host, port);
        let entry = state.nodes.entry(dialer.address());
        let new = || Arc::new(Node::new(dialer, self.quota.clone(), &self.scope, &self.events));
        entry.or_insert_with(new).clone()
    }

    /// Takes over what the authority has said.
    fn adopt(&self, layout: Layout) {
        let mut state = lock(&self.state);
        state.has_layout = !layout.shards.is_empty();
        if std::mem::replace(&mut state.shard_channels, layout.shard_channels)
            != layout.shard_channels
        {
            // A lazy client can listen before it knows how the script publishes.
            for channel in state.channels.of_names(&self.scope.client_channel()) {
                state.channels.remove(channel.clone());
                self.events.send(Event::Deaf(channel.clone()));
                self.add_channel(&mut state, channel);
            }
        }
        let mut routes = Routes::default();
        for shard in layout.shards {
            let node = self.node_at(&mut state, &shard.primary.0, shard.primary.1);
            node.state().quota.note_word(shard.promotable, shard.heard, shard.is_being_replaced);
            for range in shard.slots {
                routes.start_range(*range.start(), node.clone());
            }
        }
        if let (false, Some(seed)) = (state.has_layout, &self.seed) {
            // Redirects have taught the routes, if any. The seed can teach them anew.
            let is_sound = |node: &Arc<Node>| !node.state().has_just_failed();
            let primaries = state.routes.primaries();
            let keeps = !primaries.is_empty() && primaries.iter().all(|(_, node)| is_sound(node));
            routes = if keeps { state.routes.clone() } else { Routes::all_to(seed.clone()) };
        }
        if !routes.is_same(&state.routes) {
            self.reroute(&mut state, routes);
        }
        self.tell_facts(&mut state);
    }

    fn reroute(&self, state: &mut State, routes: Routes) {
        let known = std::mem::take(&mut state.nodes);
        // Holds move with their slots, and nobody has counted which.
        let watched_until = known.values().map(|node| node.state().watched_until).max();
        let mut has_successor = false;
        for (address, node) in known {
            if routes.leads_to(&node) {
                let mut node_state = node.state();
                node_state.watched_until = watched_until.unwrap_or(node_state.watched_until);
                drop(node_state);
                state.nodes.insert(address, node);
            } else if state.routes.leads_to(&node) {
                node.deposed.notify_waiters();
                has_successor = true;
            }
        }
        state.channels.follow(&routes, &self.events);
        state.routes = routes;
        if state.is_sharded {
            let slots = state.routes.primaries().into_iter().map(|(slot, _)| slot);
            self.events.send(Event::Primaries(slots.collect()));
        }
        if has_successor {
            self.note_succession();
        }
    }

    fn note_succession(&self) {
        self.events.send(Event::Reconnected);
        self.successions.send_replace(());
    }

    /// The engine knows one set of facts, which must be careful enough for every primary.
    fn tell_facts(&self, state: &mut State) {
        let primaries = state.routes.primaries();
        let nodes = || primaries.iter().map(|(_, node)| node.state());
        let probed = nodes().filter_map(|node| node.probed).map(|(_, facts)| facts);
        let facts = Facts {
            sharded: state.is_sharded,
            shard_channels: state.shard_channels,
            // A replica that has failed may be back at any moment.
            replicated: state.facts.replicated || nodes().any(|node| node.quota.required() > 0),
            ..probed.max_by_key(|facts| news::danger(facts.eviction)).unwrap_or(state.facts)
        };
        if !primaries.is_empty() && std::mem::replace(&mut state.facts, facts) != facts {
            self.events.send(Event::Facts(facts));
        }
    }
}

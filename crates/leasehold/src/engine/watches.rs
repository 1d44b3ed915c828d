//! The names that this client waits for or observes: when to look again, and what to listen to.
//!
//! However many requests wait for a name, only the first of them looks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::Notify;

use super::timers::{Timer, Timers};
use super::waiting::REFRESH;
use super::{View, shrink};
use crate::clock::Time;
use crate::protocol::{Message, Mode, Name, Obstacle};

const FIRST_POLL: Duration = Duration::from_millis(5);
const LONGEST_POLL: Duration = Duration::from_millis(100);
/// For want of messages, a client polls no more often than this over all its names.
const POLL_SPACING: Duration = Duration::from_micros(500);
/// A contended name is often wanted again at once, so its subscription is kept for a moment.
const LINGER: Duration = Duration::from_millis(500);

struct Watch {
    waiters: BTreeSet<u64>,
    observers: BTreeMap<u64, Arc<Notify>>,
    look_at: Time,
    poll: Duration,
    /// When a foreign holder was heard to release the lock.
    freed_at: Time,
    subscribed: bool,
    /// Which of the name's two channels are known to deliver.
    hears: [bool; 2],
    timer: Time,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            waiters: BTreeSet::new(),
            observers: BTreeMap::new(),
            look_at: Time::NEVER,
            poll: FIRST_POLL,
            freed_at: Time::NEVER,
            subscribed: false,
            hears: [false; 2],
            timer: Time::NEVER,
        }
    }
}

impl Watch {
    fn is_idle(&self) -> bool {
        self.waiters.is_empty() && self.observers.is_empty()
    }

    fn hears_grants(&self, view: &View) -> bool {
        let listens = if view.facts.sharded { self.hears[0] } else { view.hears_own_channel };
        listens && !view.reception.fails
    }

    fn tell_observers(&self) {
        self.observers.values().for_each(|signal| signal.notify_one());
    }
}

/// What a waiter's reply says about its lock.
pub(super) struct Sighting {
    pub(super) mode: Mode,
    /// A refresh does not say what the obstacle is.
    pub(super) obstacle: Option<Obstacle>,
    pub(super) retry_in: Duration,
}

#[derive(Default)]
pub(super) struct Watches {
    watches: FxHashMap<Name, Watch>,
    /// `a` and `{a}` share Redisson's channel.
    channels: FxHashMap<String, Vec<(Name, usize)>>,
    /// Channels to start or stop listening to.
    pub(super) subscriptions: Vec<(String, bool)>,
}

impl Watches {
    pub(super) fn add_waiter(&mut self, name: &Name, serial: u64) {
        self.watches.entry(name.clone()).or_default().waiters.insert(serial);
    }

    pub(super) fn remove_waiter(
        &mut self,
        name: &Name,
        serial: u64,
        view: &View,
        timers: &mut Timers,
    ) {
        let Some(watch) = self.watches.get_mut(name) else { return };
        watch.waiters.remove(&serial);
        watch.poll = FIRST_POLL;
        if !watch.hears_grants(view) {
            watch.look_at = watch.look_at.min(view.now + FIRST_POLL);
        }
        self.schedule(name, view.now, timers);
    }

    pub(super) fn add_observer(
        &mut self,
        name: &Name,
        serial: u64,
        signal: Arc<Notify>,
        now: Time,
        timers: &mut Timers,
    ) {
        let watch = self.watches.entry(name.clone()).or_default();
        // An observer looks after each signal, so the first one says that it will miss nothing.
        if watch.hears[0] {
            signal.notify_one();
        }
        watch.observers.insert(serial, signal);
        self.subscribe(name);
        self.schedule(name, now, timers);
    }

    pub(super) fn remove_observer(
        &mut self,
        name: &Name,
        serial: u64,
        now: Time,
        timers: &mut Timers,
    ) {
        if let Some(watch) = self.watches.get_mut(name) {
            watch.observers.remove(&serial);
            self.schedule(name, now, timers);
        }
    }

    pub(super) fn sighted(
        &mut self,
        name: &Name,
        sighting: Sighting,
        view: &View,
        timers: &mut Timers,
    ) {
        let names = u32::try_from(self.watches.len()).unwrap_or(u32::MAX);
        let Some(watch) = self.watches.get_mut(name) else { return };
        let foreign = sighting.obstacle == Some(Obstacle::Redisson);
        let mut pause = sighting.retry_in + Duration::from_millis(1);
        // A refresh neither removes dead sharers nor notices that a foreign holder has given way.
        if sighting.mode != Mode::Write
            || sighting.obstacle.is_some_and(|found| found != Obstacle::Ours)
        {
            pause = pause.min(REFRESH);
        }
        let silent_holder = sighting.obstacle == Some(Obstacle::String);
        if silent_holder || !watch.hears_grants(view) || (foreign && !watch.hears[1]) {
            let spacing = if silent_holder { Duration::ZERO } else { POLL_SPACING * names };
            pause = pause.min(watch.poll.max(spacing));
            watch.poll = (watch.poll * 2).min(LONGEST_POLL);
        }
        // The next refresh comes before a longer pause is over, and knows better.
        let look_at = if pause > 2 * REFRESH { Time::NEVER } else { view.now + pause };
        watch.look_at = if sighting.obstacle.is_some() && watch.look_at > view.now {
            look_at
        } else {
            look_at.min(watch.look_at)
        };
        if foreign || view.facts.sharded {
            self.subscribe(name);
        }
        self.schedule(name, view.now, timers);
    }

    /// Returns the waiter that should look, and whether a foreign release was heard.
    pub(super) fn timer_fired(
        &mut self,
        name: &Name,
        now: Time,
        timers: &mut Timers,
    ) -> Option<(u64, bool)> {
        let watch = self.watches.get_mut(name)?;
        watch.timer = Time::NEVER;
        if watch.is_idle() {
            self.remove(name);
            return None;
        }
        let heard_release = std::mem::replace(&mut watch.freed_at, Time::NEVER) != Time::NEVER;
        // In case that waiter leaves before it has an answer.
        watch.look_at = now + LONGEST_POLL;
        let first = watch.waiters.first().copied();
        self.schedule(name, now, timers);
        Some((first?, heard_release))
    }

    pub(super) fn message(
        &mut self,
        channel: &str,
        message: Message,
        now: Time,
        timers: &mut Timers,
    ) {
        self.on_channel(channel, now, timers, |watch, _| match message {
            Message::Free => {
                watch.freed_at = now;
                watch.tell_observers();
            }
            Message::Ours => watch.freed_at = Time::NEVER,
            _ => watch.tell_observers(),
        });
    }

    /// A message may have been missed before this.
    pub(super) fn listening(&mut self, channel: &str, now: Time, timers: &mut Timers) {
        self.on_channel(channel, now, timers, |watch, which| {
            watch.hears[which] = true;
            watch.look_at = now;
            watch.tell_observers();
        });
    }

    /// The look also finds out where the channel's slot has gone.
    pub(super) fn deafened(&mut self, channel: &str, now: Time, timers: &mut Timers) {
        for (name, which) in self.channels.get(channel).cloned().unwrap_or_default() {
            if let Some(watch) = self.watches.get_mut(&name) {
                (watch.hears[which], watch.look_at) = (false, now);
                self.schedule(&name, now, timers);
            }
        }
    }

    fn on_channel(
        &mut self,
        channel: &str,
        now: Time,
        timers: &mut Timers,
        change: impl Fn(&mut Watch, usize),
    ) {
        for (name, which) in self.channels.get(channel).cloned().unwrap_or_default() {
            if let Some(watch) =
                self.watches.get_mut(&name).filter(|watch| !watch.is_idle() || !watch.hears[which])
            {
                change(watch, which);
                self.schedule(&name, now, timers);
            }
        }
    }

    fn schedule(&mut self, name: &Name, now: Time, timers: &mut Timers) {
        let Some(watch) = self.watches.get_mut(name) else { return };
        if watch.waiters.is_empty() {
            (watch.look_at, watch.freed_at) = (Time::NEVER, Time::NEVER);
        }
        let lingers = watch.is_idle() && watch.subscribed;
        let at = if lingers { now + LINGER } else { watch.look_at.min(watch.freed_at) };
        timers.set(&mut watch.timer, at, || Timer::Watch(name.clone()));
        if watch.is_idle() && !lingers {
            self.remove(name);
        }
    }

    fn subscribe(&mut self, name: &Name) {
        let Some(watch) = self.watches.get_mut(name).filter(|watch| !watch.subscribed) else {
            return;
        };
        watch.subscribed = true;
        for (which, channel) in name.channels().into_iter().enumerate() {
            self.channels.entry(channel.clone()).or_default().push((name.clone(), which));
            self.subscriptions.push((channel, true));
        }
    }

    fn remove(&mut self, name: &Name) {
        if self.watches.remove(name).is_some_and(|watch| watch.subscribed) {
            for channel in name.channels() {
                let Some(names) = self.channels.get_mut(&channel) else { continue };
                names.retain(|(other, _)| other != name);
                if names.is_empty() {
                    self.channels.remove(&channel);
                    self.subscriptions.push((channel, false));
                }
            }
            shrink(&mut self.channels);
        }
        shrink(&mut self.watches);
    }
}

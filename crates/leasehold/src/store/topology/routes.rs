//! Which server has each slot, and on which one each channel is listened to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::protocol::Event;
use crate::protocol::slots::{SLOTS, slot_of};
use crate::store::Events;
use crate::store::node::Node;
use crate::store::subscriber::Kind;

/// Each node has the slots from its key up to the next key.
#[derive(Clone, Default)]
pub(super) struct Routes(BTreeMap<u16, Arc<Node>>);

impl Routes {
    pub(super) fn all_to(node: Arc<Node>) -> Self {
        Self([(0, node)].into())
    }

    pub(super) fn get(&self, slot: u16) -> Option<&Arc<Node>> {
        // Any node can say that nobody serves a slot.
        self.0.range(..=slot).next_back().or(self.0.first_key_value()).map(|(_, node)| node)
    }

    pub(super) fn start_range(&mut self, first_slot: u16, node: Arc<Node>) {
        self.0.insert(first_slot, node);
    }

    pub(super) fn move_slot(&mut self, slot: u16, node: Arc<Node>) {
        if let Some(next) = self.get(slot + 1).cloned().filter(|_| slot + 1 < SLOTS) {
            self.0.insert(slot + 1, next);
        }
        self.0.insert(slot, node);
    }

    /// Each primary, with one of its slots.
    pub(super) fn primaries(&self) -> Vec<(u16, Arc<Node>)> {
        let mut primaries: Vec<(u16, Arc<Node>)> = Vec::new();
        for (slot, node) in &self.0 {
            if !primaries.iter().any(|(_, known)| Arc::ptr_eq(known, node)) {
                primaries.push((*slot, node.clone()));
            }
        }
        primaries
    }

    pub(super) fn leads_to(&self, node: &Arc<Node>) -> bool {
        self.0.values().any(|known| Arc::ptr_eq(known, node))
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.0.keys().eq(other.0.keys())
            && self.0.values().zip(other.0.values()).all(|(a, b)| Arc::ptr_eq(a, b))
    }
}

/// The channels that the engine wants, each with the node that listens to it, if one does.
#[derive(Default)]
pub(super) struct Channels(HashMap<String, (Kind, Option<Arc<Node>>)>);

impl Channels {
    pub(super) fn add(&mut self, channel: String, kind: Kind, routes: &Routes) {
        let home = routes.get(slot_of(&channel)).cloned();
        if let Some(node) = &home {
            node.subscriber(kind).listen(channel.clone(), true);
        }
        self.0.insert(channel, (kind, home));
    }

    pub(super) fn remove(&mut self, channel: String) {
        if let Some((kind, Some(node))) = self.0.remove(&channel) {
            node.subscriber(kind).listen(channel, false);
        }
        if self.0.is_empty() {
            self.0.shrink_to_fit();
        }
    }

    pub(super) fn of_names(&self, client_channel: &str) -> Vec<String> {
        self.0.keys().filter(|channel| *channel != client_channel).cloned().collect()
    }

    /// Moves each channel to the node that has its slot now.
    pub(super) fn follow(&mut self, routes: &Routes, events: &Events) {
        for (channel, (kind, home)) in &mut self.0 {
            let Some(node) = routes.get(slot_of(channel)) else { return };
            match home.replace(node.clone()) {
                Some(old) if Arc::ptr_eq(&old, node) => continue,
                Some(old) => {
                    old.subscriber(*kind).listen(channel.clone(), false);
                    events.send(Event::Deaf(channel.clone()));
                }
                None => {}
            }
            node.subscriber(*kind).listen(channel.clone(), true);
        }
    }
}

//! The callers of one client that have missed the same key. One leads, and the others wait for it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::failure::Failure;
use crate::protocol::{Name, Stored};
use crate::sync::lock;

/// Orders the callers' arrivals and the leaders' steps, which a clock cannot when it reads alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(u64);

/// What a leader has found out.
#[derive(Clone)]
pub(super) struct News {
    /// Callers that arrived after this may have invalidated the value, and do not get it.
    pub(super) as_of: Moment,
    pub(super) result: Result<Stored, Failure>,
}

#[derive(Default)]
pub(crate) struct Parties {
    moments: AtomicU64,
    parties: Mutex<HashMap<Name, Arc<Party>>>,
}

#[derive(Default)]
struct Party {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    members: usize,
    is_led: bool,
    news: Option<News>,
    /// A loader has panicked since the last news.
    saw_panic: bool,
}

impl Parties {
    pub(super) fn arrival(&self) -> Moment {
        Moment(self.moments.load(Ordering::SeqCst))
    }

    /// A moment that is before every later arrival, and before no earlier one.
    pub(super) fn mark(&self) -> Moment {
        Moment(self.moments.fetch_add(1, Ordering::SeqCst))
    }

    pub(super) fn join(&self, key: Name, arrival: Moment) -> Member<'_> {
        let mut parties = lock(&self.parties);
        let party = parties.entry(key.clone()).or_default().clone();
        lock(&party.state).members += 1;
        Member { parties: self, key, party, wants: arrival, leads: false }
    }
}

pub(super) struct Member<'a> {
    parties: &'a Parties,
    key: Name,
    party: Arc<Party>,
    /// The oldest news that it would take.
    wants: Moment,
    leads: bool,
}

pub(super) enum Turn {
    Told(Result<Stored, Failure>),
    Lead,
}

impl Member<'_> {
    /// `None` while another member leads and there is no news for this one.
    pub(super) fn try_turn(&mut self) -> Option<Turn> {
        let mut state = lock(&self.party.state);
        if let Some(news) = state.news.as_ref().filter(|news| news.as_of >= self.wants) {
            self.wants = Moment(news.as_of.0 + 1);
            return Some(Turn::Told(news.result.clone()));
        }
        self.leads = !std::mem::replace(&mut state.is_led, true);
        self.leads.then_some(Turn::Lead)
    }

    pub(super) async fn turn(&mut self) -> Turn {
        let party = self.party.clone();
        loop {
            let changed = party.changed.notified();
            if let Some(turn) = self.try_turn() {
                return turn;
            }
            changed.await;
        }
    }

    /// Ends this member's lead, and wakes all others.
    pub(super) fn tell(&mut self, news: News) {
        let mut state = lock(&self.party.state);
        (self.leads, state.is_led, state.saw_panic) = (false, false, false);
        // Dropping a loader's error runs the user's code, which must not happen under the mutex.
        let _older = state.news.replace(news);
        drop(state);
        self.party.changed.notify_waiters();
    }

    /// Returns whether the leader before this one panicked too.
    pub(super) fn note_panic(&self) -> bool {
        std::mem::replace(&mut lock(&self.party.state).saw_panic, true)
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let mut parties = lock(&self.parties.parties);
        let mut state = lock(&self.party.state);
        state.members -= 1;
        state.is_led &= !self.leads;
        if state.members == 0 {
            parties.remove(&self.key);
            if parties.len() < parties.capacity() / 8 {
                parties.shrink_to(512);
            }
        }
        drop((state, parties));
        if self.leads {
            // Where callers time out, the oldest would be cancelled next, and so on for ever.
            self.party.changed.notify_last();
        }
    }
}

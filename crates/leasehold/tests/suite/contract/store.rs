//! What the contract needs of a store.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// A store that many tests use at once, each under a prefix of its own.
pub(super) trait Store: Any + Send + Sync {
    fn start() -> Self
    where
        Self: Sized;

    /// Whether every test is to start one for itself.
    fn is_cheap() -> bool
    where
        Self: Sized,
    {
        false
    }

    /// The URL, with whatever settings this store needs.
    fn url(&self) -> String;

    /// Whether holders and waiters are told of changes, and need not ask.
    fn carries_messages(&self) -> bool {
        true
    }

    /// How many requests wait for the most wanted name under `prefix`.
    fn longest_queue(&self, prefix: &str) -> usize;

    /// What the store keeps under `prefix`, apart from its token counters.
    fn leftovers(&self, prefix: &str) -> Vec<String>;
}

/// The running store of this type, or a new one. It stops with the last test that uses it.
pub(super) fn shared<S: Store>() -> Arc<dyn Store> {
    type Slot = Arc<Mutex<Option<Weak<dyn Store>>>>;
    static RUNNING: Mutex<BTreeMap<TypeId, Slot>> = Mutex::new(BTreeMap::new());

    if S::is_cheap() {
        return Arc::new(S::start());
    }
    let slot = Slot::clone(RUNNING.lock().unwrap().entry(TypeId::of::<S>()).or_default());
    let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
    let running = slot.as_ref().and_then(Weak::upgrade);
    let store = running.unwrap_or_else(|| Arc::new(S::start()));
    *slot = Some(Arc::downgrade(&store));
    store
}

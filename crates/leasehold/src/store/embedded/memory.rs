//! `memory://`: a keyspace in this process. Calls run on the driver's thread.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use futures_util::future::BoxFuture;

use super::{Interpreter, Keyspace, Published, Visitor, decode, uptime_us, wall_clock_us};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::protocol::{Call, Event, Failure, Fate, Reply, Scope};
use crate::store::{Events, Store};
use crate::sync::lock;

/// Lets a test disturb the store behind `memory://NAME`.
///
/// ```
/// use leasehold::{Client, Loss, MemoryStore};
///
/// let client = Client::connect("memory://billing-test").wait()?;
/// let guard = client.mutex("lock:invoice:42").lock().wait()?;
///
/// assert!(MemoryStore::named("billing-test").expire("lock:invoice:42"));
/// assert_eq!(guard.lost().wait(), Loss::Gone);
/// # Ok::<(), leasehold::Error>(())
/// ```
#[derive(Clone)]
pub struct MemoryStore(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    keyspace: Keyspace,
    visitors: BTreeMap<u64, Arc<Visitor>>,
    is_unreachable: bool,
}

impl MemoryStore {
    /// The store of this name, which lasts as long as the process. Case does not matter.
    ///
    /// Tests run side by side in one process, so give each a name of its own.
    /// As in a URL, the empty name means a new store that nobody else can reach.
    pub fn named(name: &str) -> Self {
        static NAMED: Mutex<BTreeMap<String, Arc<Mutex<State>>>> = Mutex::new(BTreeMap::new());
        let name = name.trim().trim_matches('/').to_lowercase();
        if name.is_empty() {
            return Self(Arc::default());
        }
        Self(lock(&NAMED).entry(name).or_default().clone())
    }

    /// Ends every hold on a lock now, and returns whether there was any. `key` is the lock's name,
    /// after its clients' prefix if they have one.
    ///
    /// Its guards soon report [`Loss::Gone`](crate::Loss::Gone), and the next waiter enters.
    pub fn expire(&self, key: &str) -> bool {
        let mut state = self.state();
        let existed = state.keyspace.remove(key.as_bytes());
        state.raise_doubt();
        existed
    }

    /// While it is unreachable the store fails every call, and leases run out.
    pub fn set_reachable(&self, is_reachable: bool) {
        let mut state = self.state();
        state.is_unreachable = !is_reachable;
        state.raise_doubt();
    }

    #[cfg(feature = "_testing")]
    pub(super) fn copy(&self) -> Keyspace {
        self.state().keyspace.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        static OFFSET: LazyLock<u64> = LazyLock::new(|| wall_clock_us().wrapping_sub(uptime_us()));
        let mut state = lock(&self.0);
        state.keyspace.set_time(OFFSET.wrapping_add(uptime_us()));
        state
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl State {
    /// Makes every client check its holds and requests.
    fn raise_doubt(&self) {
        if !self.is_unreachable {
            self.visitors.values().for_each(|visitor| visitor.events.send(Event::Reconnected));
        }
    }
}

/// One client's connection.
pub(in crate::store) struct Memory {
    store: MemoryStore,
    listener: u64,
    visitor: Arc<Visitor>,
    interpreter: Mutex<Interpreter>,
}

impl Memory {
    pub(in crate::store) fn new(config: &Config, scope: &Scope, events: Events) -> Result<Self> {
        let interpreter = Mutex::new(Interpreter::new()?);
        let store = MemoryStore::named(&config.location);
        let visitor = Arc::new(Visitor::new(scope, events));
        let mut state = store.state();
        let listener = state.visitors.last_key_value().map_or(0, |(last, _)| last + 1);
        state.visitors.insert(listener, visitor.clone());
        drop(state);
        Ok(Self { store, listener, visitor, interpreter })
    }

    fn answer(&self, call: &Call) -> Result<Reply, Failure> {
        let cmd = self.visitor.encode(call);
        let mut state = self.store.state();
        if state.is_unreachable {
            return Err(Fate::Unsent.because(Error::unreachable("the store was made unreachable")));
        }
        let State { keyspace, visitors, .. } = &mut *state;
        let answer = lock(&self.interpreter).run(keyspace, &cmd);
        for Published { listener, channel, payload } in keyspace.published.drain(..) {
            if let Some(visitor) = visitors.get(&listener) {
                visitor.hear(channel, &payload);
            }
        }
        drop(state);
        decode(answer, call)
    }
}

impl Store for Memory {
    fn run<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async { self.answer(call) })
    }

    fn listen(&self, channel: String, on: bool) {
        self.store.state().keyspace.listen(self.listener, channel.as_bytes(), on);
        if on {
            self.visitor.events.send(Event::Listening(channel));
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let mut state = self.store.state();
        state.visitors.remove(&self.listener);
        state.keyspace.retain_listeners(|listener| listener != self.listener);
    }
}

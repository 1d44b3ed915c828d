//! Running one case.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use leasehold::{Client, Guard, Loss, Request};
use leasehold_testkit::{Worker, eventually_async, soon};

use super::processes;
use super::store::{Store, shared};
use crate::support::{Deadline, Primitive, connect, with_query};

pub(super) const NAME: &str = "job";

/// One primitive on one store, with a client for it and another for its rival.
pub(super) struct Case {
    pub(super) primitive: Primitive,
    pub(super) client: Client,
    pub(super) rivals_client: Client,
    pub(super) url: String,
    prefix: String,
    store: Arc<dyn Store>,
}

type Body = fn(&Case) -> Pin<Box<dyn Future<Output = ()> + '_>>;

/// Runs a case, and then checks that it has left nothing in the store.
pub(super) fn run<S: Store>(primitive: Primitive, body: Body) {
    match Worker::args() {
        Some([url]) => processes::hold_until_told(primitive, &url),
        None => run_on(shared::<S>(), primitive, body),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run_on(store: Arc<dyn Store>, primitive: Primitive, body: Body) {
    static SERIAL: AtomicUsize = AtomicUsize::new(0);
    let _deadline = Deadline::start();
    let prefix = format!("case{}:", SERIAL.fetch_add(1, Ordering::Relaxed));
    let url = with_query(&store.url(), &format!("prefix={prefix}&lease=10m"));
    let case = Case {
        primitive,
        client: connect(&url).await,
        rivals_client: connect(&url).await,
        url,
        prefix,
        store,
    };
    body(&case).await;
    let is_clean = async || case.store.leftovers(&case.prefix).is_empty();
    eventually_async("nothing is left in the store", is_clean).await;
}

impl Case {
    /// A request of the primitive under test. Its lease outlasts the test.
    pub(super) fn request(&self) -> Request<Guard> {
        self.primitive.request(&self.client, NAME)
    }

    pub(super) async fn attempt(&self) -> Option<Guard> {
        self.primitive.attempt(&self.client, NAME).await.unwrap()
    }

    /// A conflicting request of another client.
    pub(super) fn rival(&self) -> Request<Guard> {
        self.primitive.rival().request(&self.rivals_client, NAME)
    }

    pub(super) async fn rival_attempt(&self) -> Option<Guard> {
        let rival = self.primitive.rival();
        rival.attempt(&self.rivals_client, NAME).await.unwrap()
    }

    pub(super) async fn assert_rival_is_kept_out(&self) {
        assert!(self.rival_attempt().await.is_none(), "the rival got in");
    }

    /// Why a hold ends. Where no message can tell its holder, a renewal does.
    pub(super) async fn loss_of(&self, guard: &Guard) -> Loss {
        if !self.store.carries_messages() {
            assert!(guard.confirm().await.is_err());
        }
        soon("the holder is told", guard.lost()).await
    }

    pub(super) async fn until_queued(&self, count: usize) {
        let is_queued = async || self.store.longest_queue(&self.prefix) == count;
        eventually_async(&format!("{count} requests wait"), is_queued).await;
    }
}

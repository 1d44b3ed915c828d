//! The soak: nothing stays of an idle name, and nothing piles up while the server is away.
//!
//! Other tests allocate too, so each of these counts its bytes in a worker process.
//! `scripts/soak` runs them at full size.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, join_all, select};
use leasehold::{Client, Error, ErrorKind, Owner};
use leasehold_testkit::fuzz::{pick, setting};
use leasehold_testkit::{Proxy, Scope, Server, Worker, eventually};
use tokio::task::yield_now;
use tokio::time::timeout;

use crate::support::{Primitive, assert_fails, connect, leftovers, ms};

static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);
static BLOCKS_IN_USE: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES_IN_USE.fetch_add(layout.size(), Relaxed);
        BLOCKS_IN_USE.fetch_add(1, Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES_IN_USE.fetch_sub(layout.size(), Relaxed);
        BLOCKS_IN_USE.fetch_sub(1, Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// No hold ends by itself during the longest soak, so one that is left behind is seen.
const SETTINGS: &str = "restart_grace=0&lease=1day";
const TASKS: u64 = 200;
/// A worker says this often enough to show that it does not hang.
const WORKING: &str = "working";

fn cycles() -> u64 {
    setting("LEASEHOLD_SOAK_CYCLES", 40_000)
}

/// Blocks and bytes.
fn memory() -> [usize; 2] {
    [BLOCKS_IN_USE.load(Relaxed), BYTES_IN_USE.load(Relaxed)]
}

/// Waits for the memory to come back to `before`. Tables and buffers keep the size of the busiest
/// moment, up to a limit, and a longer run has busier ones. They do not become more.
fn until_back_to([blocks, bytes]: [usize; 2]) {
    let slack = (6 * cycles() as usize).clamp(256 * 1024, 1024 * 1024);
    Worker::say(&format!("client [blocks, bytes] {:?}", memory()));
    eventually("the memory is back", || memory()[0] < blocks + 100 && memory()[1] < bytes + slack);
}

fn next_news(worker: &Worker) -> String {
    std::iter::repeat_with(|| worker.hear()).find(|line| line != WORKING).unwrap()
}

#[derive(Default)]
struct Tally {
    cycles: Cell<u64>,
    granted: Cell<u64>,
    cancelled: Cell<u64>,
    busy: Cell<u64>,
    /// The machine stood still for longer than a call waits or a hand-over lasts.
    stalled: Cell<u64>,
}

fn count(counter: &Cell<u64>) -> u64 {
    counter.replace(counter.get() + 1)
}

/// Drops `work` before it is sent, on its way, or in the queue, unless it is over by then.
async fn cancel<T>(rng: &mut Rng, work: impl Future<Output = T>) -> Option<T> {
    match rng.u8(..3) {
        0 => work.now_or_never(),
        1 => select(pin!(yield_now()), pin!(work)).map(|_| None).await,
        _ => timeout(ms(rng.u64(..4)), work).await.ok(),
    }
}

async fn cycle(
    client: &Client,
    name: &str,
    owner: &Owner,
    rng: &mut Rng,
    tally: &Tally,
) -> Result<(), Error> {
    let primitive = if rng.bool() { Primitive::Mutex } else { pick(rng, &Primitive::ALL) };
    let mut request = primitive.request(client, name);
    if rng.u8(..16) == 0 {
        request = request.owner(owner);
    }
    // An observer is what makes a client subscribe to a name.
    let mut observer = (rng.u8(..100) == 0).then(|| client.election(name).changes());
    if let Some(observer) = &mut observer {
        cancel(rng, observer.changed()).await.transpose()?;
    }
    let (guard, otherwise) = match rng.u8(..16) {
        0 | 1 => (cancel(rng, request.into_future()).await.transpose()?, &tally.cancelled),
        2 => (primitive.attempt(client, name).await?, &tally.busy),
        _ => (Some(request.await?), &tally.granted),
    };
    let Some(guard) = guard else {
        count(otherwise);
        return Ok(());
    };
    count(&tally.granted);
    match rng.u8(..8) {
        0 => cancel(rng, guard.release()).await.unwrap_or(Ok(())),
        1..4 => Ok(()),
        _ => guard.release().await,
    }
}

/// Goes through the names in turn, ten times. One later cycle in eight contends with a recent one.
async fn churn(clients: &[Client], stem: &str, cycles: u64, rng: &mut Rng) -> Tally {
    let (tally, names) = (Tally::default(), cycles / 10);
    let task = async |client: &Client, mut rng: Rng| {
        let owner = Owner::new();
        while tally.cycles.get() < cycles {
            let number = count(&tally.cycles);
            let back = if number >= names && rng.u8(..8) == 0 { rng.u64(1..8) } else { 0 };
            let name = format!("{stem}{}", (number - back) % names);
            if let Err(error) = cycle(client, &name, &owner, &mut rng, &tally).await {
                let kind = error.kind();
                assert!(matches!(kind, ErrorKind::Unreachable | ErrorKind::Lost), "{error}");
                count(&tally.stalled);
            }
            if number.is_multiple_of(TASKS) {
                Worker::say(WORKING);
            }
        }
    };
    join_all((0..TASKS).zip(clients.iter().cycle()).map(|(_, client)| task(client, rng.fork())))
        .await;
    tally
}

/// Waits until the server has only the token counter and each client's own channel.
fn until_idle(server: &Server, clients: usize) -> String {
    let channels = || server.query::<Vec<String>>(&["PUBSUB", "CHANNELS"]).len();
    eventually("no key is left", || leftovers(server, "").is_empty());
    eventually("no subscription is left", || channels() == clients);
    let connections = server.info("connected_clients").unwrap();
    format!("keys {}, channels {}, connections {connections}", server.keys().len(), channels())
}

#[tokio::test]
async fn soak_leaves_memory_keys_and_subscriptions_where_they_began() {
    let Some([url]) = Worker::args() else {
        let server = Server::start();
        let mut worker = Worker::spawn([&format!("{}?{SETTINGS}", server.url())]);
        for moment in ["before", "after"] {
            println!("{}", next_news(&worker));
            let on_server = until_idle(&server, 2);
            worker.tell("the server is idle");
            println!("{moment}: {on_server}, {}", next_news(&worker));
        }
        return worker.finish();
    };
    let clients = [connect(&url).await, connect(&url).await];
    let rng = &mut Rng::with_seed(setting("LEASEHOLD_FUZZ_SEED", 0));
    let mut before = None;
    for (stem, cycles) in [("warm-up", 10_000), ("job", cycles())] {
        let tally = churn(&clients, stem, cycles, rng).await;
        let [granted, cancelled, busy, stalled] =
            [tally.granted, tally.cancelled, tally.busy, tally.stalled].map(Cell::into_inner);
        Worker::say(&format!(
            "{cycles} cycles over {} names: {granted} granted, {cancelled} cancelled, {busy} busy, \
             {stalled} stalled",
            cycles / 10
        ));
        assert!(granted > cycles / 2 && cancelled > cycles / 50);
        Worker::listen();
        until_back_to(*before.get_or_insert_with(memory));
    }
}

/// Any call that needs the server.
fn any_call<'a>(client: &'a Client, name: String, rng: &mut Rng) -> LocalBoxFuture<'a, ()> {
    let primitive = pick(rng, &Primitive::ALL);
    match rng.u8(..8) {
        0 => client.status(name).map(drop).boxed_local(),
        1 => client.election(name).leader().map(drop).boxed_local(),
        #[cfg(feature = "cache")]
        2 => client.cache_bytes("pages", ms(1000)).get(name).map(drop).boxed_local(),
        3 => async move { drop(primitive.attempt(client, &name).await) }.boxed_local(),
        _ => primitive.request(client, &name).into_future().map(drop).boxed_local(),
    }
}

/// Makes calls in waves and gives each wave up. Returns the most memory that stayed after one.
async fn give_up_calls(client: &Client, calls: u64) -> usize {
    let (rng, before) = (&mut Rng::with_seed(0), BYTES_IN_USE.load(Relaxed));
    let mut most = 0;
    for wave in 0..calls / TASKS {
        let names = (0..TASKS).map(|task| format!("job{wave}-{task}"));
        let mut calls: Vec<_> = names.map(|name| any_call(client, name, rng)).collect();
        calls.retain_mut(|call| call.now_or_never().is_none());
        // The client deals with calls in order, so after this it has dealt with those before.
        let one_more = async || {
            let outcome = client.mutex("job").lock().timeout(ms(1)).await;
            assert_fails(outcome, ErrorKind::Unreachable);
        };
        one_more().await;
        drop(calls);
        one_more().await;
        most = most.max(BYTES_IN_USE.load(Relaxed).saturating_sub(before));
        Worker::say(WORKING);
    }
    most
}

#[tokio::test]
async fn soak_without_a_server_keeps_queued_work_bounded() {
    /// Requests that were on their way when the server went must be kept until they are undone.
    const BOUND: usize = 1024 * 1024;

    let Some([url]) = Worker::args() else {
        let server = Server::start();
        for outage in ["refused", "silent"] {
            let proxy = Proxy::start(server.addr());
            let mut worker = Worker::spawn([&format!("{}?{SETTINGS}", proxy.url())]);
            next_news(&worker);
            if outage == "refused" {
                proxy.refuse();
            } else {
                proxy.black_hole(Scope::All);
            }
            worker.tell("the server is away");
            println!("{outage}: {}", next_news(&worker));
            proxy.heal();
            next_news(&worker);
            until_idle(&server, 1);
            worker.tell("the server is idle");
            worker.finish();
        }
        return;
    };
    let (client, calls) = (connect(&url).await, 30_000.max(cycles() / 10));
    Worker::say("connected");
    Worker::listen();
    let most = give_up_calls(&client, calls).await;
    Worker::say(&format!("{calls} calls given up, at most {most} bytes kept"));
    assert!(most < BOUND, "{most} bytes were kept");
    client.mutex("job").lock().await.unwrap().release().await.unwrap();
    Worker::say("served again");
    Worker::listen();
}

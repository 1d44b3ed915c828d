//! What the library tells `metrics`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use leasehold::Loss;
use leasehold_testkit::{Worker, eventually_async};
use metrics::{
    Counter, CounterFn, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName, Metadata,
    SharedString, Unit,
};

use crate::support::{BRIEF, LONG, Rig, assert_lost, start};

/// The sum of each figure, by its name and labels.
static SUMS: Mutex<BTreeMap<String, f64>> = Mutex::new(BTreeMap::new());

struct Figure(String);

impl Figure {
    fn new(key: &Key) -> Arc<Self> {
        let labels = key.labels().map(|label| format!(" {}={}", label.key(), label.value()));
        Arc::new(Self(key.name().to_owned() + &labels.collect::<String>()))
    }
}

impl HistogramFn for Figure {
    fn record(&self, value: f64) {
        *SUMS.lock().unwrap().entry(self.0.clone()).or_default() += value;
    }
}

impl CounterFn for Figure {
    fn increment(&self, value: u64) {
        self.record(value as f64);
    }

    fn absolute(&self, _: u64) {
        panic!("one client would overwrite another's count");
    }
}

impl GaugeFn for Figure {
    fn increment(&self, value: f64) {
        self.record(value);
    }

    fn decrement(&self, value: f64) {
        self.record(-value);
    }

    fn set(&self, _: f64) {
        panic!("one client would overwrite another's count");
    }
}

struct Recorder;

impl metrics::Recorder for Recorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(Figure::new(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(Figure::new(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(Figure::new(key))
    }
}

fn sum(figure: &str) -> f64 {
    SUMS.lock().unwrap().get(&format!("leasehold_{figure}")).copied().unwrap_or(0.0)
}

async fn until(figure: &str, value: f64) {
    eventually_async(&format!("{figure} is {value}"), async || sum(figure) == value).await;
}

#[tokio::test]
async fn every_figure_of_the_manual_is_recorded_and_none_names_a_lock() {
    // A global recorder needs a process of its own.
    if Worker::args::<1>().is_none() {
        return Worker::spawn(["record"]).finish();
    }
    assert!(metrics::set_global_recorder(Recorder).is_ok());
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let holder = client.mutex("job").lock().await.unwrap();
    let waiter = start(client.mutex("job").lock());
    until("waiters", 1.0).await;
    until("holds", 1.0).await;
    tokio::time::sleep(BRIEF).await;
    holder.release().await.unwrap();
    let guard = waiter.outcome().await.unwrap();
    until("waiters", 0.0).await;
    assert!(sum("wait_seconds").min(sum("hold_seconds")) >= BRIEF.as_secs_f64());

    rig.proxy.drop_reply_to("renew 1 ");
    guard.confirm().await.unwrap();
    assert!(sum("renewal_failures_total") >= 1.0);
    rig.server.run(&["DEL", "job"]);
    assert_lost(guard.confirm().await, Loss::Gone);
    until("losses_total reason=gone", 1.0).await;
    until("holds", 0.0).await;

    let cache = client.cache::<u8>("job", LONG);
    for loaded in [Err("no"), Ok(Some(1)), Ok(Some(2))] {
        let _ = cache.get_or_load("job", || async move { loaded }).await;
    }
    let figures = [
        "reads_total result=miss",
        "reads_total result=hit",
        "loads_total result=error",
        "loads_total result=ok",
    ];
    assert_eq!(figures.map(|figure| sum(&format!("cache_{figure}"))), [2.0, 1.0, 1.0, 1.0]);

    let sums = SUMS.lock().unwrap();
    assert!(sums.keys().all(|figure| !figure.contains("job")));
    let mut recorded: Vec<_> = sums.keys().filter_map(|figure| figure.split(' ').next()).collect();
    recorded.dedup();
    let manual = include_str!("../../../../../docs/deployment.md").lines();
    let mut listed: Vec<_> = manual
        .filter(|row| row.starts_with("| `leasehold_"))
        .filter_map(|row| row.split('`').nth(1))
        .collect();
    listed.sort_unstable();
    assert_eq!(recorded, listed);
}

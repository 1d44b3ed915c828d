//! What the library tells `tracing`.

use leasehold::Loss;
use leasehold_testkit::{Server, Worker};
use tracing::Level;

use crate::support::events::{EVENTS, record, until_told};
use crate::support::{Rig, assert_lost, connect, start};

#[tokio::test]
async fn waits_grants_and_losses_are_traced_and_the_password_is_not() {
    if Worker::args::<1>().is_none() {
        return Worker::spawn(["record"]).finish();
    }
    record();
    let rig = Rig::on(Server::builder().password("hunter2").start());
    let url = format!("redis://:hunter2@{}?restart_grace=0", rig.proxy.addr());
    let job = connect(&url).await.mutex("job");

    let holder = job.lock().await.unwrap();
    until_told(Level::DEBUG, &["leasehold", "job", &holder.token().to_string()]);
    let waiter = start(job.lock());
    until_told(Level::DEBUG, &["job", "wait"]);
    holder.release().await.unwrap();
    let guard = waiter.outcome().await.unwrap();
    until_told(Level::DEBUG, &["job", &guard.token().to_string()]);
    let is_quiet = |event: &(Level, String)| event.0 > Level::WARN;
    assert!(EVENTS.lock().unwrap().iter().all(is_quiet), "{EVENTS:?}");

    rig.proxy.cut();
    rig.server.run(&["DEL", "job"]);
    assert_lost(guard.confirm().await, Loss::Gone);
    until_told(Level::WARN, &["job", "lost"]);
    assert!(!format!("{EVENTS:?}").contains("hunter2"), "{EVENTS:?}");
}

#[cfg(feature = "cache")]
#[tokio::test]
async fn an_unreadable_entry_and_a_load_without_the_cache_are_reported() {
    use crate::support::source::{Answer, Source, catalog};

    if Worker::args::<1>().is_none() {
        return Worker::spawn(["record"]).finish();
    }
    record();
    let (rig, source) = (Rig::start(), Source::new(Answer::Value("v1")));
    let client = rig.proxied_client().await;
    rig.server.run(&["SET", "leasehold__cache:{catalog:all}", "4111111111111111"]);
    source.call(&catalog(&client)).await.unwrap();
    until_told(Level::WARN, &["catalog:all", "unreadable", "String"]);
    assert!(!format!("{EVENTS:?}").contains("4111111111111111"), "{EVENTS:?}");

    rig.proxy.refuse();
    source.call(&client.cache("catalog", crate::support::LONG)).await.unwrap();
    until_told(Level::WARN, &["catalog:all", "without the cache"]);
}

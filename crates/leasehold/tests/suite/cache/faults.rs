//! A server that is down, full or forgetful, and messages that come late.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Instant;

use futures_util::future::{join, join_all, select};
use leasehold::{Client, ErrorKind, LoadError, Lookup};
use leasehold_testkit::{Scope, Server, eventually_async};

use super::{LOCK, VALUE};
use crate::support::source::{Answer, Down, KEY, Source, assert_all_get, catalog};
use crate::support::{LONG, Rig, assert_fails, assert_fails_saying, connect, ms, start};

#[tokio::test]
async fn without_the_server_callers_load_one_at_a_time_and_invalidate_fails() {
    let faults: [fn(&Rig); 2] = [|rig| rig.proxy.refuse(), |rig| rig.proxy.black_hole(Scope::All)];
    join_all(faults.map(async |fault| {
        let (rig, source) = (Rig::start(), Source::gated(Answer::Value("v1")));
        let client = rig.proxied_client().await;
        let cache = client.cache("catalog", LONG);
        fault(&rig);
        let began = Instant::now();
        let first = source.lead(&cache).await;
        assert!(began.elapsed() >= ms(250));

        // Nobody can tell whether the first load has been voided, so later callers do not get it.
        source.set(Answer::Value("v2"));
        let later: Vec<_> = (0..20).map(|_| start(source.call(&cache))).collect();
        assert_fails(cache.get(KEY).await, ErrorKind::Unreachable);
        assert_fails_saying(cache.invalidate("other").await, ErrorKind::Unreachable, &["other"]);
        assert_eq!(source.loads(), 1);
        source.open();
        assert_all_get([first], "v1").await;
        assert_all_get(later, "v2").await;
        assert_eq!(source.loads(), 2);

        rig.proxy.heal();
        source.call(&catalog(&client)).await.unwrap();
        assert_eq!(rig.server.query::<String>(&["GET", VALUE]), "\"v2\"");
    }))
    .await;
}

#[tokio::test]
async fn a_service_that_starts_while_the_server_is_down_loads_for_itself() {
    let (rig, source) = (Rig::start(), Source::new(Answer::Value("v1")));
    rig.proxy.refuse();
    let cache = Client::connect_lazy(rig.proxy_url()).unwrap().cache("catalog", LONG);
    assert_all_get([start(source.call(&cache))], "v1").await;
}

#[tokio::test]
async fn a_full_server_still_serves_hits_and_invalidates() {
    let (rig, source) = (Rig::start(), Source::new(Answer::Value("v1")));
    let cache = catalog(&rig.client().await);
    source.call(&cache).await.unwrap();
    rig.server.run(&["CONFIG", "SET", "maxmemory", "1"]);
    source.set(Answer::Value("v2"));
    assert_eq!(source.call(&cache).await.unwrap().unwrap(), "v1");
    for _ in 0..2 {
        cache.invalidate(KEY).await.unwrap();
        assert_eq!(source.call(&cache).await.unwrap().unwrap(), "v2");
    }
}

#[tokio::test]
async fn a_server_that_evicts_any_key_is_good_enough_for_a_cache() {
    let rig =
        Rig::on(Server::with_args(["--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"]));
    let cache = catalog(&rig.client().await);
    Source::new(Answer::Value("v1")).call(&cache).await.unwrap();
    assert_eq!(cache.get(KEY).await.unwrap(), Lookup::Hit("v1".into()));
}

#[tokio::test]
async fn a_refusal_is_an_error_and_not_a_reason_to_load() {
    let (rig, source) = (Rig::start(), Source::new(Answer::Value("v1")));
    let cache = catalog(&rig.client().await);
    rig.server.run(&["ACL", "SETUSER", "default", "-mget"]);
    let Err(LoadError::Cache(error)) = source.call(&cache).await else { panic!("no refusal") };
    assert_eq!((error.kind(), source.loads()), (ErrorKind::Denied, 0), "{error}");
}

#[tokio::test]
async fn a_loader_that_lost_its_lock_cannot_store() {
    let rig = Rig::start();
    let (here, there) = (catalog(&rig.client().await), catalog(&rig.client().await));
    let (old, new) = (Source::gated(Answer::Value("v1")), Source::gated(Answer::Value("v2")));
    let loser = old.lead(&here).await;
    rig.server.run(&["DEL", LOCK]);
    let successor = new.lead(&there).await;
    old.open();
    assert_all_get([loser], "v1").await;
    assert_eq!(here.get(KEY).await.unwrap(), Lookup::Miss);
    new.open();
    assert_all_get([successor], "v2").await;
}

#[tokio::test]
async fn a_write_that_arrives_after_an_invalidation_is_refused() {
    let (rig, source) = (Rig::start(), Source::new(Answer::Value("the old value")));
    let (here, there) = (catalog(&rig.proxied_client().await), catalog(&rig.client().await));
    let write = rig.proxy.hold_request("the old value");
    let loader = start(source.call(&here));
    eventually_async("the write is on its way", async || write.is_sprung()).await;
    there.invalidate(KEY).await.unwrap();
    write.deliver();
    assert_all_get([loader], "the old value").await;
    assert_eq!(there.get(KEY).await.unwrap(), Lookup::Miss);
}

#[tokio::test]
async fn a_value_whose_confirmation_is_late_reaches_no_caller_after_an_invalidation() {
    let (rig, source) = (Rig::start(), Source::new(Answer::Value("the old value")));
    let (here, there) = (catalog(&rig.proxied_client().await), catalog(&rig.client().await));
    let confirmation = rig.proxy.hold_reply_to("the old value");
    let mut loader = Box::pin(source.call(&here));
    let stored = eventually_async("the value is stored", async || confirmation.is_sprung());
    select(&mut loader, Box::pin(stored)).await;
    confirmation.deliver();

    source.set(Answer::Value("v2"));
    there.invalidate(KEY).await.unwrap();
    let later = source.crowd(&here, 5).await;
    assert_all_get([start(loader)], "the old value").await;
    assert_all_get(later, "v2").await;
}

#[tokio::test]
async fn waiters_get_the_value_while_its_loader_still_has_the_lock() {
    let (rig, source) = (Rig::start(), Source::gated(Answer::Value("the new value")));
    let _loader = source.lead(&catalog(&rig.proxied_client().await)).await;
    let mut waiters = Vec::new();
    for _ in 0..3 {
        waiters.extend(source.crowd(&catalog(&rig.client().await), 5).await);
    }
    rig.until_queued(3).await;
    // The lock will be neither released nor outwaited.
    let confirmation = rig.proxy.hold_reply_to("the new value");
    rig.server.run(&["PEXPIRE", LOCK, "600000"]);
    let holder = rig.holds(LOCK);
    let channel = format!("{LOCK}:leasehold__queue");
    let listeners = || rig.server.query::<(String, usize)>(&["PUBSUB", "NUMSUB", &channel]).1;
    eventually_async("every waiting client listens", async || listeners() == 3).await;
    let mut connection = rig.server.connection().unwrap();
    let mut messages = connection.as_pubsub();
    messages.subscribe(&channel).unwrap();
    source.open();
    eventually_async("the value is stored", async || confirmation.is_sprung()).await;
    rig.proxy.refuse();
    assert_eq!(messages.get_message().unwrap().get_payload_bytes(), b"changed");
    assert_all_get(waiters, "the new value").await;
    assert_eq!((source.loads(), rig.holds(LOCK)), (1, holder));
}

#[tokio::test]
async fn waiters_that_hear_no_messages_still_get_the_value() {
    let (rig, source) = (Rig::start(), Source::gated(Answer::Value("v1")));
    rig.server.run(&["ACL", "SETUSER", "default", "resetchannels"]);
    let mut callers = vec![source.lead(&catalog(&rig.client().await)).await];
    callers.extend(source.crowd(&catalog(&rig.client().await), 5).await);
    rig.until_queued(1).await;
    source.open();
    assert_all_get(callers, "v1").await;
    assert_eq!(source.loads(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_caller_gets_a_version_that_was_invalidated_before_it_came() {
    const LAST: u64 = 100;
    let rig = Rig::start();
    let (written, invalidated) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
    let versions = |client: Client| client.cache::<u64>("version", LONG).serve_stale(LONG);
    let mut readers = Vec::new();
    for _ in 0..3 {
        let cache = versions(connect(&rig.proxy_url()).await);
        for _ in 0..4 {
            let (cache, written, invalidated) =
                (cache.clone(), written.clone(), invalidated.clone());
            readers.push(tokio::spawn(async move {
                let load = async || {
                    let version = written.load(SeqCst);
                    tokio::time::sleep(ms(version % 4)).await;
                    Ok::<_, Down>(Some(version))
                };
                let mut least = 0;
                while least < LAST {
                    least = invalidated.load(SeqCst);
                    let got = cache.get_or_load(KEY, &load).await.unwrap().unwrap();
                    assert!(got >= least, "got {got} after {least} was written");
                }
            }));
        }
    }
    let cache = versions(rig.client().await);
    let writer = async {
        for version in 1..=LAST {
            written.store(version, SeqCst);
            cache.invalidate(KEY).await.unwrap();
            invalidated.store(version, SeqCst);
            if version % 25 == 0 {
                rig.proxy.cut();
            }
            tokio::time::sleep(ms(version % 7)).await;
        }
    };
    join(join_all(readers), writer).await.0.into_iter().for_each(Result::unwrap);
}

//! What is stored, for how long, and at what cost.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use leasehold::{Client, Error, ErrorKind, LoadError, Lookup};

use super::{LOCK, VALUE};
use crate::support::source::{Answer, KEY, Source, assert_all_get, catalog};
use crate::support::{LONG, Rig, assert_fails_saying, leftovers, secs};

async fn found<T>(value: T) -> Result<Option<T>, Infallible> {
    Ok(Some(value))
}

fn refusal<T>(result: Result<T, LoadError<Infallible>>) -> Result<T, Error> {
    result.map_err(|error| match error {
        LoadError::Cache(error) => error,
        other => panic!("{other:?}"),
    })
}

#[tokio::test]
async fn a_value_is_plain_json_and_a_hit_is_one_read() {
    let rig = Rig::start();
    let cache = rig.client().await.cache("catalog", LONG).store_timeout(LONG);
    let tree = BTreeMap::from([("Tea".to_owned(), vec![1, 2])]);
    cache.get_or_load(KEY, || found(tree.clone())).await.unwrap();
    assert_eq!(rig.server.query::<String>(&["GET", VALUE]), r#"{"Tea":[1,2]}"#);
    rig.until_holds(LOCK, 0).await;
    assert_eq!(leftovers(&rig.server, ""), [VALUE]);

    let monitor = rig.monitor();
    assert_eq!(cache.get_or_load(KEY, || found(BTreeMap::new())).await.unwrap(), Some(tree));
    let commands = monitor.commands_naming("catalog");
    assert!(matches!(&commands[..], [read] if read.contains("\"MGET\"")), "{commands:?}");
}

#[tokio::test]
async fn lives_are_spread_over_the_last_tenth_of_the_ttl() {
    let (rig, ttl, began) = (Rig::start(), secs(1_000_000), Instant::now());
    let cache = rig.client().await.cache::<u8>("n", ttl).store_timeout(LONG);
    let mut hundredths = HashSet::new();
    for key in 0..50 {
        cache.get_or_load(key.to_string(), || found(key)).await.unwrap();
        let life = rig.ttl(&format!("leasehold__cache:{{n:{key}}}"));
        assert!((ttl - ttl / 10 - began.elapsed()..=ttl).contains(&life), "{life:?}");
        hundredths.insert(life.as_secs() / 10_000);
    }
    assert!(hundredths.len() >= 5, "{hundredths:?}");
}

#[tokio::test]
async fn absence_has_a_shorter_life_that_never_exceeds_the_ttl() {
    let (rig, source) = (Rig::start(), Source::new(Answer::Nothing));
    let client = rig.client().await;
    let cache = |ttl| client.cache("catalog", secs(ttl)).store_timeout(LONG);
    for (cache, life) in [
        (cache(86_400), secs(60)),
        (cache(400), secs(40)),
        (cache(400).not_found_ttl(secs(200)), secs(200)),
        (cache(400).not_found_ttl(secs(4000)), secs(400)),
    ] {
        assert_eq!(source.call(&cache).await.unwrap(), None);
        assert!((life / 2..=life).contains(&rig.ttl(VALUE)), "{cache:?}");
        cache.invalidate(KEY).await.unwrap();
    }
}

#[tokio::test]
async fn an_entry_of_another_type_is_a_miss_and_is_replaced() {
    let rig = Rig::start();
    let (cache, source) = (catalog(&rig.client().await), Source::new(Answer::Value("v1")));
    for write in [["SET", VALUE, "[1]"], ["SET", VALUE, "\"cut"], ["RPUSH", VALUE, "1"]] {
        rig.server.run(&["DEL", VALUE]);
        rig.server.run(&write);
        assert_eq!(cache.get(KEY).await.unwrap(), Lookup::Miss);
        assert_eq!(source.call(&cache).await.unwrap().unwrap(), "v1");
        assert_eq!(cache.get(KEY).await.unwrap(), Lookup::Hit("v1".into()));
    }
}

#[tokio::test]
async fn a_value_of_8_mib_is_kept_and_a_larger_one_is_refused() {
    const LIMIT: usize = 8 << 20;
    let rig = Rig::start();
    let cache = rig.client().await.cache_bytes("files", LONG).store_timeout(LONG);
    let too_large = refusal(cache.get_or_load("a", || found(vec![7; LIMIT + 1])).await);
    assert_fails_saying(too_large, ErrorKind::Invalid, &["files:a", "8388609 bytes", "8 MiB"]);
    assert_eq!(cache.get("a").await.unwrap(), Lookup::Miss);
    cache.get_or_load("a", || found(vec![7; LIMIT])).await.unwrap();
    assert!(cache.get("a").await.unwrap() == Lookup::Hit(vec![7; LIMIT]));
}

#[tokio::test]
async fn a_value_that_json_cannot_carry_is_refused() {
    let rig = Rig::start();
    let client = rig.client().await;
    let floats = client.cache("floats", LONG).store_timeout(LONG);
    let nan = refusal(floats.get_or_load(KEY, || found(f64::NAN)).await);
    assert_fails_saying(nan, ErrorKind::Invalid, &["does not read back", "f64"]);
    let maps = client.cache("maps", LONG).store_timeout(LONG);
    let map = refusal(maps.get_or_load(KEY, || found(BTreeMap::from([((1, 2), 3)]))).await);
    assert_fails_saying(map, ErrorKind::Invalid, &["no JSON form"]);
}

#[tokio::test]
async fn bad_settings_and_keys_fail_every_call_and_name_the_cause() {
    let rig = Rig::start();
    let (client, long_key) = (rig.client().await, "k".repeat(4097));
    let cache = |name, ttl| client.cache::<u8>(name, ttl);
    for (cache, key, cause) in [
        (cache("", LONG), KEY, "name"),
        (cache("a", Duration::ZERO), KEY, "ttl"),
        (cache("a", Duration::MAX), KEY, "ttl"),
        (cache("a", LONG).not_found_ttl(Duration::ZERO), KEY, "not_found_ttl"),
        (cache("a", LONG).serve_stale(Duration::MAX), KEY, "serve_stale"),
        (cache("a", LONG).store_timeout(Duration::ZERO), KEY, "store_timeout"),
        (cache("a", LONG), long_key.as_str(), "4096"),
    ] {
        let loaded = refusal(cache.get_or_load(key, || found(1)).await);
        assert_fails_saying(loaded, ErrorKind::Invalid, &[cause]);
        assert_fails_saying(cache.get(key).await, ErrorKind::Invalid, &[cause]);
        assert_fails_saying(cache.invalidate(key).await, ErrorKind::Invalid, &[cause]);
    }
}

#[tokio::test]
async fn listing_locks_leaves_out_those_of_the_cache() {
    let (rig, source) = (Rig::start(), Source::gated(Answer::Value("v1")));
    let client = rig.client().await;
    let leader = source.lead(&catalog(&client)).await;
    assert!(client.list("*").await.unwrap().is_empty());
    source.open();
    assert_all_get([leader], "v1").await;
}

#[test]
fn threads_share_one_load_and_need_no_runtime() {
    let rig = Rig::start();
    let cache = catalog(&Client::connect(rig.url()).wait().unwrap());
    let (loads, together) = (AtomicUsize::new(0), Barrier::new(16));
    let load = || Ok::<_, Infallible>(Some(loads.fetch_add(1, Ordering::SeqCst).to_string()));
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                together.wait();
                assert_eq!(cache.get_or_load_blocking(KEY, load).unwrap().unwrap(), "0");
            });
        }
    });
    cache.invalidate(KEY).wait().unwrap();
    assert_eq!(cache.get(KEY).wait().unwrap(), Lookup::Miss);
}

//! What the cache must do on every store. The two clients stand for two processes.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::join_all;
use leasehold::{Cache, LoadError, Lookup};
use leasehold_testkit::eventually_async;

use super::Case;
use crate::support::source::{Answer, Down, KEY, Source, assert_all_get, catalog, past_first_read};
use crate::support::{BRIEF, LONG, ms, start};

fn caches(case: &Case) -> (Cache<String>, Cache<String>) {
    (catalog(&case.client), catalog(&case.rivals_client))
}

/// Also leaves the store empty.
async fn assert_holds(cache: &Cache<String>, value: &str) {
    assert_eq!(cache.get(KEY).await.unwrap(), Lookup::Hit(value.into()));
    cache.invalidate(KEY).await.unwrap();
    assert_eq!(cache.get(KEY).await.unwrap(), Lookup::Miss);
}

async fn until_expired(cache: &Cache<String>) {
    let is_gone = async || cache.get(KEY).await.unwrap() == Lookup::Miss;
    eventually_async("the entry expires", is_gone).await;
}

pub(super) async fn a_crowd_in_two_clients_makes_one_load(case: &Case) {
    let ((here, there), source) = (caches(case), Source::gated(Answer::Value("v1")));
    let mut callers = source.crowd(&here, 100).await;
    callers.extend(source.crowd(&there, 100).await);
    case.until_queued(1).await;
    source.open();
    assert_all_get(callers, "v1").await;
    assert_eq!(source.loads(), 1);
    assert_holds(&there, "v1").await;
}

pub(super) async fn an_error_reaches_all_who_wait_and_is_not_kept(case: &Case) {
    let ((here, there), source) = (caches(case), Source::gated(Answer::Error));
    let mut near = vec![source.lead(&here).await];
    near.extend(source.crowd(&here, 20).await);
    let far = source.crowd(&there, 20).await;
    case.until_queued(1).await;
    source.open();
    for caller in near {
        let error = caller.outcome().await.unwrap_err();
        assert!(matches!(&error, LoadError::Failed(error) if **error == Down), "{error:?}");
    }
    for caller in far {
        let error = caller.outcome().await.unwrap_err();
        assert!(matches!(error, LoadError::FailedElsewhere(_)), "{error:?}");
        assert_eq!(error.to_string(), "the database is down");
    }
    assert_eq!((source.loads(), there.get(KEY).await.unwrap()), (1, Lookup::Miss));

    source.set(Answer::Value("v1"));
    assert_eq!(source.call(&there).await.unwrap().unwrap(), "v1");
    assert_holds(&here, "v1").await;
}

pub(super) async fn a_cancelled_loader_is_replaced_once(case: &Case) {
    let ((here, there), source) = (caches(case), Source::gated(Answer::Value("v1")));
    let leader = source.lead(&here).await;
    let mut callers = source.crowd(&here, 20).await;
    callers.extend(source.crowd(&there, 20).await);
    leader.cancel().await;
    source.open();
    assert_all_get(callers, "v1").await;
    assert_eq!(source.loads(), 2);
    assert_holds(&here, "v1").await;
}

pub(super) async fn a_loader_that_always_panics_is_not_tried_by_every_waiter(case: &Case) {
    let (cache, source) = (catalog(&case.client), Source::gated(Answer::Panic));
    let caller = || AssertUnwindSafe(source.call(&cache)).catch_unwind();
    let panics = past_first_read(&cache, [caller(), caller()]).await;
    source.until_loads(1).await;
    source.let_one_end();
    source.until_loads(2).await;
    let others = source.crowd(&cache, 20).await;
    source.open();
    for caller in panics {
        assert!(caller.outcome().await.unwrap_err().is::<Down>());
    }
    for caller in others {
        assert_eq!(caller.outcome().await.unwrap_err().to_string(), "the loader panicked");
    }
    assert_eq!(source.loads(), 2);
    cache.invalidate(KEY).await.unwrap();
}

pub(super) async fn a_load_from_before_an_invalidation_reaches_no_later_caller(case: &Case) {
    let ((here, there), source) = (caches(case), Source::gated(Answer::Value("v1")));
    let leader = source.lead(&here).await;
    source.set(Answer::Value("v2"));
    there.invalidate(KEY).await.unwrap();
    let mut later = source.crowd(&here, 20).await;
    later.extend(source.crowd(&there, 20).await);

    source.let_one_end();
    assert_all_get([leader], "v1").await;
    source.until_loads(2).await;
    assert_eq!(here.get(KEY).await.unwrap(), Lookup::Miss);
    source.open();
    assert_all_get(later, "v2").await;
    assert_eq!(source.loads(), 2);
    assert_holds(&here, "v2").await;
}

pub(super) async fn absent_empty_and_unknown_differ(case: &Case) {
    let (cache, source) = (catalog(&case.client), Source::new(Answer::Nothing));
    assert_eq!(cache.get(KEY).await.unwrap(), Lookup::Miss);
    assert_eq!(source.call(&cache).await.unwrap(), None);
    let reads = join_all((0..1000).map(|_| source.call(&cache))).await;
    assert!(reads.iter().all(|read| matches!(read, Ok(None))));
    assert_eq!((source.loads(), cache.get(KEY).await.unwrap()), (1, Lookup::NotFound));

    source.set(Answer::Value(""));
    cache.invalidate(KEY).await.unwrap();
    assert_eq!(source.call(&cache).await.unwrap().unwrap(), "");
    assert_holds(&cache, "").await;
}

pub(super) async fn absence_ends_by_itself(case: &Case) {
    let cache = catalog(&case.client).not_found_ttl(BRIEF);
    let source = Source::new(Answer::Nothing);
    assert_eq!(source.call(&cache).await.unwrap(), None);
    source.set(Answer::Value("v1"));
    until_expired(&cache).await;
    assert_eq!(source.call(&cache).await.unwrap().unwrap(), "v1");
    assert_holds(&cache, "v1").await;
}

pub(super) async fn a_stale_value_is_served_only_on_request_and_until_invalidated(case: &Case) {
    let brief = case.client.cache("catalog", ms(1)).store_timeout(LONG).serve_stale(LONG);
    let (strict, there) = caches(case);
    let (here, there) = (strict.clone().serve_stale(LONG), there.serve_stale(LONG));
    Source::new(Answer::Value("v1")).call(&brief).await.unwrap();
    until_expired(&here).await;

    let source = Source::gated(Answer::Value("v2"));
    let mut waiting = vec![source.lead(&here).await];
    waiting.extend(source.crowd(&strict, 1).await);
    assert_all_get([start(source.call(&here)), start(source.call(&there))], "v1").await;

    here.invalidate(KEY).await.unwrap();
    waiting.extend(source.crowd(&there, 5).await);
    source.open();
    assert_all_get(waiting, "v2").await;
    assert_holds(&here, "v2").await;
}

pub(super) async fn any_bytes_come_back_under_any_key(case: &Case) {
    let cache = case.client.cache_bytes("files", LONG).store_timeout(LONG);
    let large: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    let entries: [(&str, &[u8]); 5] = [
        ("", b""),
        ("{a}", b"!not-found"),
        ("a}:lock", b"!failed 1 no"),
        ("库存 1\n", b"\0\xff\r\n"),
        ("a", &large),
    ];
    let fill = async |(key, bytes): (&str, &[u8])| {
        let load = async || Ok::<_, Infallible>(Some(bytes.to_vec()));
        assert!(cache.get_or_load(key, load).await.unwrap().unwrap() == bytes, "{key}");
    };
    join_all(entries.map(fill)).await;
    let hits = join_all(entries.map(|(key, _)| cache.get(key))).await;
    for (hit, (key, bytes)) in hits.into_iter().zip(entries) {
        assert!(hit.unwrap() == Lookup::Hit(bytes.to_vec()), "{key}");
        cache.invalidate(key).await.unwrap();
    }
}

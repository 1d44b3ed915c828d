//! Servers that run out of memory. Nothing here deletes a key: the server evicts them.

use leasehold::{Client, ErrorKind, Loss};
use leasehold_testkit::{Scope, Server, eventually_async, soon};
use tokio::time::sleep;

use crate::support::{
    BRIEF, LONG, Primitive, RENEWED, Rig, assert_fails, assert_fails_saying, assert_lost, connect,
    minimal_user, start, with_query,
};

const LEDGER: &str = "leasehold__ledger";

fn limited(policy: &str) -> Rig {
    Rig::on(Server::with_args(["--maxmemory", "16mb", "--maxmemory-policy", policy]))
}

/// Writes data that never expires until the server refuses. By then it has evicted all that it may.
fn fill(server: &Server) {
    let (mut connection, value) = (server.connection().unwrap(), "x".repeat(1 << 18));
    let mut append = || redis::cmd("RPUSH").arg("data").arg(&value).exec(&mut connection);
    let refusal = (0..10_000).find_map(|_| append().err()).expect("the server never fills up");
    assert_eq!(refusal.code(), Some("OOM"));
}

/// Keeps the server full, whatever buffers it frees.
fn overfill(server: &Server) {
    fill(server);
    server.run(&["CONFIG", "SET", "maxmemory", "8mb"]);
}

/// A burst of other data, which is gone afterwards.
fn evict(server: &Server, key: &str) {
    overfill(server);
    leasehold_testkit::eventually("the key is evicted", || !server.query::<bool>(&["EXISTS", key]));
    server.run(&["DEL", "data"]);
    server.run(&["CONFIG", "SET", "maxmemory", "16mb"]);
    assert_ne!(server.info("evicted_keys").unwrap(), "0");
}

#[tokio::test]
async fn an_evicted_lock_stays_shut_until_its_holder_has_let_go() {
    for policy in ["volatile-lru", "volatile-lfu", "volatile-ttl", "volatile-random"] {
        let rig = limited(policy);
        let guard = rig.client().await.mutex("job").lock().lease(LONG).await.unwrap();
        evict(&rig.server, "job");

        let job = rig.client().await.mutex("job");
        assert_fails_saying(job.lock().timeout(BRIEF).await, ErrorKind::Busy, &["evicted"]);
        let waiter = start(job.lock());
        rig.until_queued(1).await;
        assert_lost(guard.confirm().await, Loss::Gone);
        let token = guard.token();
        drop(guard);
        let successor = waiter.outcome().await.unwrap();
        assert!(successor.token() > token);
        successor.release().await.unwrap();
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn no_primitive_gets_a_second_holder_by_eviction() {
    let rig = limited("volatile-lru");
    let (client, rival) = (rig.client().await, rig.client().await);
    let mut guards = Vec::new();
    for primitive in Primitive::ALL {
        guards
            .push(primitive.request(&client, &format!("{primitive:?}")).lease(LONG).await.unwrap());
    }
    for primitive in Primitive::ALL {
        let name = format!("{primitive:?}");
        evict(&rig.server, &name);
        assert!(primitive.rival().attempt(&rival, &name).await.unwrap().is_none(), "{name}");
    }
}

#[tokio::test]
async fn an_evicted_holder_that_is_cut_off_hears_before_the_next_one_enters() {
    let rig = limited("volatile-lru");
    let guard = rig.proxied_client().await.mutex("job").lock().lease(5 * RENEWED).await.unwrap();
    rig.proxy.black_hole(Scope::All);
    evict(&rig.server, "job");
    guard.check().unwrap();
    let _successor =
        soon("the rival enters", rig.client().await.mutex("job").lock()).await.unwrap();
    assert_lost(guard.check(), Loss::Expired);
}

#[tokio::test]
async fn a_lock_that_was_handed_over_is_protected_too() {
    let rig = limited("volatile-lru");
    let job = rig.client().await.mutex("job");
    let first = job.lock().await.unwrap();
    let waiter = start(job.lock().lease(LONG));
    rig.until_queued(1).await;
    first.release().await.unwrap();
    let guard = waiter.outcome().await.unwrap();
    guard.confirm().await.unwrap();
    evict(&rig.server, "job");
    assert!(job.try_lock().await.unwrap().is_none());
}

#[tokio::test]
async fn a_waiter_whose_queue_was_evicted_still_enters() {
    let rig = limited("volatile-lru");
    let holder = rig.client().await.mutex("job").lock().lease(LONG).await.unwrap();
    let waiter = start(rig.proxied_client().await.mutex("job").lock());
    rig.until_queued(1).await;
    rig.proxy.black_hole(Scope::All);
    evict(&rig.server, "leasehold__queue:{job}");
    rig.proxy.heal();
    rig.until_queued(1).await;
    assert!(waiter.is_pending().await);
    drop(holder);
    drop(waiter.outcome().await.unwrap());
}

#[tokio::test]
async fn a_server_that_hides_its_policy_is_taken_to_evict() {
    let rig = limited("volatile-lru");
    let url = with_query(&rig.url(), minimal_user(&rig.server, "", &["-info"]));
    let _guard = connect(&url).await.mutex("job").lock().lease(LONG).await.unwrap();
    evict(&rig.server, "job");
    assert!(connect(&url).await.mutex("job").try_lock().await.unwrap().is_none());
}

#[tokio::test]
async fn a_policy_that_changes_under_a_holder_is_noticed() {
    let rig = limited("noeviction");
    let client = rig.client().await;
    let _guard = client.mutex("job").lock().lease(LONG).await.unwrap();
    rig.server.run(&["CONFIG", "SET", "maxmemory-policy", "volatile-lru"]);
    let is_recorded = async || rig.server.query(&["EXISTS", LEDGER]);
    eventually_async("the hold is recorded", is_recorded).await;
    evict(&rig.server, "job");
    assert!(rig.client().await.mutex("job").try_lock().await.unwrap().is_none());

    rig.server.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    let is_refused = async || client.mutex("other").try_lock().await.is_err();
    eventually_async("locks are refused", is_refused).await;
}

#[tokio::test]
async fn the_records_of_dead_holders_are_swept() {
    let rig = limited("volatile-lru");
    let client = rig.client().await;
    let take = async |number| {
        let guard = client.mutex(format!("job{number}")).lock().fixed_lease(RENEWED).await.unwrap();
        guard.into_handle().await.unwrap()
    };
    futures_util::future::join_all((0..400).map(take)).await;
    assert!(rig.server.query::<u64>(&["ZCARD", LEDGER]) > 256);
    eventually_async("ordinary use has emptied the ledger", async || {
        client.mutex("other").lock().await.unwrap().release().await.unwrap();
        !rig.server.query::<bool>(&["EXISTS", LEDGER])
    })
    .await;
}

#[tokio::test]
async fn a_server_that_can_evict_any_key_is_refused_unless_that_is_allowed() {
    for policy in ["allkeys-lru", "allkeys-lfu", "allkeys-random"] {
        let rig = limited(policy);
        let client = rig.client().await;
        for primitive in Primitive::ALL {
            let words = [policy, "noeviction", "allow_eviction=true"];
            assert_fails_saying(primitive.attempt(&client, "job").await, ErrorKind::Unsafe, &words);
        }
        rig.until_clean().await;
        #[cfg(feature = "cache")]
        {
            let cache = client.cache::<u8>("numbers", LONG);
            for loaded in [1, 2] {
                let load = || async move { Ok::<_, String>(Some(loaded)) };
                assert_eq!(cache.get_or_load("one", load).await.unwrap(), Some(1));
            }
        }
        let allowing = Client::builder(rig.url()).allow_eviction(true).connect().await.unwrap();
        drop(allowing.mutex("job").lock().await.unwrap());

        rig.server.run(&["CONFIG", "SET", "maxmemory", "0"]);
        drop(rig.client().await.mutex("unlimited").lock().await.unwrap());
    }
}

#[tokio::test]
async fn on_a_full_server_holders_renew_and_release_and_nothing_is_called_busy() {
    // The second user cannot see the policy, and so also keeps the ledger.
    for rules in [&[][..], &["-info"]] {
        let rig = limited("noeviction");
        let url = with_query(&rig.url(), minimal_user(&rig.server, "", rules));
        let client = connect(&url).await;
        let mut guards = Vec::new();
        for primitive in Primitive::ALL {
            let request = primitive.request(&client, &format!("{primitive:?}"));
            guards.push(request.lease(RENEWED).await.unwrap());
        }
        overfill(&rig.server);

        for primitive in Primitive::ALL {
            // A server lets a script go on once it has written, so no undo may share the call.
            let newcomer = connect(&url).await;
            assert_fails(primitive.attempt(&newcomer, "free").await, ErrorKind::OutOfMemory);
            let newcomer = connect(&url).await;
            assert_fails(primitive.request(&newcomer, "free").await, ErrorKind::OutOfMemory);
        }
        sleep(RENEWED + BRIEF).await;
        for guard in guards {
            guard.confirm().await.unwrap();
            guard.release().await.unwrap();
        }
        rig.server.run(&["DEL", "data"]);
        rig.until_clean().await;
    }
}

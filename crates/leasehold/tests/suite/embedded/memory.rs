//! Who shares a store in memory, and what a test can do to it.

use leasehold::{Client, ErrorKind, Loss, MemoryStore};
use leasehold_testkit::{eventually_async, soon};

use crate::support::{BRIEF, LONG, assert_fails, connect, ms, start};

async fn is_free(client: &Client) -> bool {
    client.status("job").await.unwrap().holders.is_empty()
}

#[tokio::test]
async fn a_store_without_a_name_is_private_to_a_client_and_its_clones() {
    let client = connect("memory://").await;
    let _guard = client.mutex("job").lock().await.unwrap();
    assert!(!is_free(&client.clone()).await);
    assert!(is_free(&connect("memory://").await).await);
}

#[tokio::test]
async fn a_named_store_is_shared_however_the_name_is_typed() {
    let _guard = connect("memory://typed").await.mutex("job").lock().await.unwrap();
    for url in ["memory://typed/", "MEMORY://Typed\n", "memory:///typed?lease=1s"] {
        assert!(!is_free(&connect(url).await).await, "{url}");
    }
    assert!(is_free(&connect("memory://typed2").await).await);
}

#[tokio::test]
async fn expiring_a_lock_tells_its_holders_and_lets_the_waiter_in() {
    let client = connect("memory://expiring?prefix=app:&lease=10m").await;
    let (lock, store) = (client.rwlock("job"), MemoryStore::named("expiring"));
    assert!(!store.expire("app:job"));
    let readers = [lock.read().await.unwrap(), lock.read().await.unwrap()];
    let writer = start(lock.write());
    let is_queued = async || client.status("job").await.unwrap().waiter_count == 1;
    eventually_async("the writer waits", is_queued).await;

    assert!(store.expire("app:job"));
    let writer = writer.outcome().await.unwrap();
    for reader in readers {
        assert_eq!(soon("the reader is told", reader.lost()).await, Loss::Gone);
        assert!(reader.token() < writer.token());
    }
}

#[tokio::test]
async fn an_unreachable_store_fails_requests_and_ends_the_leases_that_run_out() {
    let (client, store) = (connect("memory://outage").await, MemoryStore::named("outage"));
    let lasting = client.mutex("lasting").lock().lease(LONG).await.unwrap();
    let brief = client.mutex("job").lock().lease(BRIEF).await.unwrap();

    store.set_reachable(false);
    assert_fails(client.mutex("other").lock().timeout(ms(100)).await, ErrorKind::Unreachable);
    assert_eq!(soon("the lease ends", brief.lost()).await, Loss::Expired);

    store.set_reachable(true);
    drop(soon("the store is back", client.mutex("job").lock()).await.unwrap());
    lasting.release().await.unwrap();
}

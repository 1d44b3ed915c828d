//! Looking at locks and revoking them, among other people's keys and lost messages.

use futures_util::future::try_join_all;
use leasehold::{Client, ErrorKind, HolderKind, Loss, Mode};
use leasehold_testkit::soon;

use crate::support::{
    LONG, Rig, assert_fails, assert_fails_saying, connect, secs, start, with_query,
};

const JAVA_THREAD: &str = "0f8fad5b-d9cb-469f-a165-70867728950e:1";

fn write_expiring(rig: &Rig, command: &[&str]) {
    rig.server.run(command);
    rig.server.run(&["EXPIRE", command[1], "600"]);
}

async fn names(client: &Client, pattern: &str) -> Vec<String> {
    client.list(pattern).await.unwrap().into_iter().map(|status| status.name).collect()
}

#[tokio::test]
async fn a_status_has_each_holders_own_permits_and_times() {
    let rig = Rig::start();
    let client = rig.client().await;
    let gpu = client.semaphore("gpu", 8);
    let _old = gpu.acquire(2).lease(LONG).await.unwrap();
    let _new = gpu.acquire(3).lease(secs(60)).await.unwrap();
    let _waiter = start(gpu.acquire(4));
    rig.until_queued(1).await;

    let status = client.status("gpu").await.unwrap();
    let permits = |count| Mode::Permits { count, limit: 8 };
    let ([old, new], [waiter]) = (&status.holders[..], &status.waiters[..]) else {
        panic!("{status:?}")
    };
    assert_eq!(status.mode, Some(permits(5)));
    assert_eq!([old.mode, new.mode, waiter.mode], [2, 3, 4].map(permits));
    assert!(old.left > secs(60) && new.left <= secs(60));
    assert!(old.held > new.held && new.held > Some(waiter.waited) && old.held < Some(secs(120)));
}

#[tokio::test]
async fn dead_holders_and_waiters_are_not_shown() {
    let rig = Rig::start();
    let client = rig.client().await;
    let gpu = client.semaphore("gpu", 8);
    let _dead = gpu.acquire(2).await.unwrap().into_handle().await.unwrap();
    let dead = format!("h{}", client.status("gpu").await.unwrap().holders[0].id);
    let _alive = gpu.acquire(3).lease(LONG).await.unwrap().into_handle().await.unwrap();
    let side = "leasehold__queue:{gpu}";
    rig.server.run(&["ZADD", side, "1", &dead]);
    rig.server.run(&["ZADD", side, "2e14", "a:1:b:1 write 0 0 9 0", "-1", "wa:1:b:1"]);

    let status = client.status("gpu").await.unwrap();
    assert_eq!(status.mode, Some(Mode::Permits { count: 3, limit: 8 }));
    assert_eq!((status.holders.len(), status.holder_count), (1, 1));
    assert_eq!((status.waiters.len(), status.waiter_count), (0, 0));
}

#[tokio::test]
async fn other_peoples_data_is_neither_listed_nor_revoked() {
    let rig = Rig::start();
    let client = rig.client().await;
    write_expiring(&rig, &["SET", "string", "x"]);
    write_expiring(&rig, &["HSET", "session", "mode", "write", "user", "token=1"]);
    write_expiring(&rig, &["RPUSH", "queue", "x"]);
    rig.server.run(&["HSET", "lasting", JAVA_THREAD, "1"]);
    let keys = ["string", "session", "queue", "lasting"];
    let dumps = || keys.map(|key| rig.server.query::<Vec<u8>>(&["DUMP", key]));
    let before = dumps();

    assert_eq!(names(&client, "*").await, [""; 0]);
    assert_eq!(client.status("string").await.unwrap().holders[0].kind, HolderKind::String);
    for key in &keys[1..] {
        assert_fails_saying(client.status(key).await, ErrorKind::Clash, &[key]);
    }
    for key in keys {
        assert_fails(client.revoke(key).await, ErrorKind::Clash);
        assert_fails(client.revoke(key).now().await, ErrorKind::Clash);
    }
    assert_eq!(dumps(), before);
}

#[tokio::test]
async fn redissons_holders_are_shown_as_such_and_can_only_be_removed() {
    let rig = Rig::start();
    let client = rig.client().await;
    let other_thread = format!("{JAVA_THREAD}2");
    write_expiring(&rig, &["HSET", "plain", JAVA_THREAD, "2"]);
    write_expiring(&rig, &["HSET", "read", "mode", "read", JAVA_THREAD, "1", &other_thread, "1"]);
    assert_eq!(names(&client, "*").await, ["plain", "read"]);

    for (name, mode, count) in [("plain", Mode::Write, 1), ("read", Mode::Read, 2)] {
        let status = client.status(name).await.unwrap();
        assert_eq!((status.mode, status.holder_count), (Some(mode), count));
        let holder = &status.holders[0];
        assert_eq!((holder.kind, &*holder.id), (HolderKind::Redisson, JAVA_THREAD));
        assert_eq!((holder.token, &holder.process), (None, &None));

        assert_fails_saying(client.revoke(name).await, ErrorKind::Unsupported, &["Redisson"]);
        assert!(client.revoke(name).if_token(1u64).now().await.unwrap().is_empty());
        let waiter = start(client.mutex(name).lock());
        rig.until_queued(1).await;
        assert_eq!(client.revoke(name).now().await.unwrap().len(), count);
        waiter.outcome().await.unwrap().release().await.unwrap();
    }
}

#[tokio::test]
async fn a_list_keeps_to_its_pattern_and_takes_the_prefix_literally() {
    let rig = Rig::start();
    let mut guards = Vec::new();
    for prefix in ["a*", "ab", "a?", "[a]b", "a\\"] {
        let client = Client::builder(rig.url()).prefix(prefix).connect().await.unwrap();
        guards.push((client.mutexes(["x:1", "x:2", "y*"]).lock().await.unwrap(), client));
    }
    for (_, client) in &guards {
        assert_eq!(names(client, "*").await, ["x:1", "x:2", "y*"]);
        assert_eq!(names(client, "x:[2-9]").await, ["x:2"]);
        assert_eq!(names(client, "?\\*").await, ["y*"]);
        assert_fails(client.list("").await, ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn a_list_finds_every_lock_among_many_keys() {
    let rig = Rig::start();
    let client = rig.client().await;
    let fill = "for i = 1, 20000 do redis.call('SET', 's' .. i, i) end
                for i = 1, 2000 do redis.call('HSET', 'h' .. i, 'a', i) end
                redis.call('HSET', '\\255', 'a', 1)";
    rig.server.run(&["EVAL", fill, "0"]);
    let held: Vec<_> = (1000..3000).map(|number| format!("job{number}")).collect();
    let _guard = client.mutexes(&held).lock().lease(LONG).await.unwrap();
    assert_eq!(names(&client, "*").await, held);
}

#[tokio::test]
async fn a_crowd_is_counted_in_full_and_revoked_in_full() {
    let rig = Rig::start();
    let client = rig.client().await;
    let read = |_| client.rwlock("job").read().lease(LONG).into_future();
    let readers = try_join_all((0..500).map(read)).await.unwrap();
    let _writers: Vec<_> = (0..150).map(|_| start(client.mutex("job").lock())).collect();
    rig.until_queued(150).await;

    let status = client.status("job").await.unwrap();
    assert_eq!((status.holders.len(), status.holder_count), (100, 500));
    assert_eq!((status.waiters.len(), status.waiter_count), (100, 150));

    let hit = client.revoke("job").if_token(readers[321].token()).await.unwrap();
    assert_eq!(hit.len(), 1);
    assert_eq!(soon("it is told", readers[321].lost()).await, Loss::Revoked);
    readers[320].confirm().await.unwrap();

    assert_eq!(client.revoke("job").await.unwrap().len(), 500);
    for reader in &readers {
        assert_eq!(soon("it is told", reader.lost()).await, Loss::Revoked);
    }
}

#[tokio::test]
async fn a_revoke_that_is_sent_twice_spares_the_successor() {
    let rig = Rig::start();
    let (client, operator) = (rig.client().await, rig.proxied_client().await);
    let stuck = client.mutex("job").lock().await.unwrap();
    let waiter = start(client.mutex("job").lock());
    rig.until_queued(1).await;
    let dropped = rig.proxy.drop_reply_to("revoke");
    let hit = soon("the resend succeeds", operator.revoke("job").now()).await.unwrap();
    assert!(dropped.is_sprung());
    assert_eq!(hit[0].token, Some(stuck.token()));
    waiter.outcome().await.unwrap().confirm().await.unwrap();
}

#[tokio::test]
async fn a_holder_that_was_revoked_before_it_listened_hears_of_it() {
    let rig = Rig::start();
    let subscription = rig.proxy.hold_request("SUBSCRIBE");
    let guard = connect(&rig.proxy_url()).await.mutex("job").lock().lease(LONG).await.unwrap();
    subscription.wait();
    rig.client().await.revoke("job").await.unwrap();
    subscription.deliver();
    assert_eq!(soon("it is told", guard.lost()).await, Loss::Revoked);
}

#[tokio::test]
async fn a_revoked_holder_that_never_lets_go_is_out_after_its_lease() {
    let rig = Rig::start();
    let client = rig.client().await;
    let stuck = client.mutex("job").lock().lease(secs(2)).await.unwrap();
    client.revoke("job").await.unwrap();
    let _successor = soon("the lease ends", client.mutex("job").lock()).await.unwrap();
    assert_fails(stuck.check(), ErrorKind::Lost);
}

#[tokio::test]
async fn a_full_server_can_be_looked_at_and_repaired() {
    let rig = Rig::start();
    let client = connect(&with_query(&rig.url(), "lease=10m")).await;
    let stuck = client.mutex("job").lock().await.unwrap();
    rig.server.run(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(names(&client, "*").await, ["job"]);
    client.revoke("job").await.unwrap();
    assert_eq!(soon("it is told", stuck.lost()).await, Loss::Revoked);
    client.revoke("job").now().await.unwrap();
    rig.until_clean().await;
}

//! Keys that are not Leasehold's: the application's data, and other people's locks.

use leasehold::ErrorKind;
use leasehold_testkit::soon;

use crate::support::{BRIEF, LONG, Primitive, Rig, assert_fails, assert_fails_saying, start};

fn dump(rig: &Rig, key: &str) -> (Vec<u8>, bool) {
    let expires = rig.server.query::<i64>(&["PTTL", key]) > 0;
    (rig.server.query(&["DUMP", key]), expires)
}

#[tokio::test]
async fn data_is_refused_as_a_lock_and_left_as_it_was() {
    let rig = Rig::start();
    let client = rig.client().await;
    let data: [(&[&str], bool, &str); 9] = [
        (&["SET", "x", "data"], false, "string"),
        (&["RPUSH", "x", "data"], false, "list"),
        (&["RPUSH", "x", "data"], true, "list"),
        (&["SADD", "x", "data"], true, "set"),
        (&["ZADD", "x", "1", "data"], true, "zset"),
        (&["HSET", "x", "user", "1"], false, "hash"),
        (&["HSET", "x", "user", "1"], true, "hash"),
        (&["HSET", "x", "mode", "write"], true, "hash"),
        (&["HSET", "x", "mode", "write", "shared", "read", "user", "1"], true, "hash"),
    ];
    for (command, expires, kind) in data {
        rig.server.run(&["DEL", "x"]);
        rig.server.run(command);
        if expires {
            rig.server.run(&["EXPIRE", "x", "6000"]);
        }
        let before = dump(&rig, "x");
        for primitive in Primitive::ALL {
            let waited = soon("it is refused", primitive.request(&client, "x")).await;
            assert_fails_saying(waited, ErrorKind::Clash, &["\"x\"", kind]);
            assert_fails(primitive.attempt(&client, "x").await, ErrorKind::Clash);
        }
        assert_eq!(dump(&rig, "x"), before, "{command:?}");
    }
    rig.server.run(&["DEL", "x"]);
    rig.until_clean().await;
}

#[tokio::test]
async fn a_bad_key_fails_only_its_own_request() {
    let rig = Rig::start();
    let client = rig.client().await;
    rig.server.run(&["RPUSH", "job7", "data"]);
    let lock = |number| start(client.mutex(format!("job{number}")).lock());
    for (number, request) in (0..20).map(lock).collect::<Vec<_>>().into_iter().enumerate() {
        assert_eq!(request.outcome().await.is_err(), number == 7);
    }
}

#[tokio::test]
async fn a_hand_made_lock_is_waited_for() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    rig.server.run(&["SET", "job", "uuid", "NX", "EX", "600"]);
    assert!(job.try_lock().await.unwrap().is_none());
    let timed_out = job.lock().timeout(BRIEF).await;
    assert_fails_saying(timed_out, ErrorKind::Busy, &["string"]);
    assert_eq!(rig.server.query::<String>(&["GET", "job"]), "uuid");
    assert!(rig.ttl("job") > LONG / 2);

    // Its holder deletes it and tells nobody.
    let waiter = start(job.lock());
    rig.until_queued(1).await;
    rig.server.run(&["DEL", "job"]);
    drop(waiter.outcome().await.unwrap());
}

#[tokio::test]
async fn a_hand_made_lock_is_kept_out() {
    let rig = Rig::start();
    let client = rig.client().await;
    for primitive in Primitive::ALL {
        let guard = primitive.request(&client, "job").await.unwrap();
        assert!(!rig.server.query::<bool>(&["SET", "job", "uuid", "NX", "EX", "600"]));
        guard.release().await.unwrap();
    }
}

#[tokio::test]
async fn data_written_over_a_lock_survives_its_holder_and_its_waiter() {
    let rig = Rig::start();
    let client = rig.client().await;
    for primitive in Primitive::ALL {
        let holder = primitive.request(&client, "job").await.unwrap();
        let waiter = start(primitive.rival().request(&client, "job"));
        rig.until_queued(1).await;
        let overwrite = "redis.call('DEL', KEYS[1]) redis.call('HSET', KEYS[1], 'user', 1)";
        rig.server.run(&["EVAL", overwrite, "1", "job"]);
        let before = dump(&rig, "job");

        assert_fails(holder.release().await, ErrorKind::Lost);
        assert_fails(waiter.outcome().await, ErrorKind::Clash);
        assert_eq!(dump(&rig, "job"), before);
        rig.server.run(&["DEL", "job"]);
        rig.until_queued(0).await;
    }
}

#[tokio::test]
async fn one_name_as_two_kinds_excludes_and_neither_disturbs_the_other() {
    let rig = Rig::start();
    let client = rig.client().await;
    for first in Primitive::ALL {
        for second in Primitive::ALL {
            let holder = first.request(&client, "job").await.unwrap();
            let entered = second.attempt(&client, "job").await.unwrap().is_some();
            let both_read = matches!((first, second), (Primitive::Read, Primitive::Read));
            assert_eq!(entered, both_read, "{second:?} after {first:?}");

            let waiter = start(second.request(&client, "job"));
            holder.release().await.unwrap();
            waiter.outcome().await.unwrap().release().await.unwrap();
        }
    }
    rig.until_clean().await;
}

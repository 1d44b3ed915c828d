//! Garbage in our keys and on our channels gives an error or is ignored.
//!
//! It may look like ours, and on a channel it may name live requests. In a key it does not: whoever
//! rewrites the record of a live hold could as well delete the lock.

use std::time::Instant;

use fastrand::Rng;
use leasehold::{Client, Error, ErrorKind, Guard};
use leasehold_testkit::fuzz::{Cases, ODD_NUMBERS, mutate, pick, setting};
use leasehold_testkit::{Server, eventually_async, soon};

use crate::support::{LONG, Primitive, Rig, connect, leftovers, longest_queue, secs, start};

const SIDE: &str = "leasehold__queue:{job}";
const RECORD: &str = "leasehold__server";
const LEDGER: &str = "leasehold__ledger";
const EVICTING: [&str; 4] = ["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"];

const STRANGER: &str = "host:1:abc:7";
const WORDS: &[&str] = &[
    "mode",
    "shared",
    "read",
    "write",
    "permits",
    "token=1",
    " finished",
    " revoked",
    " until=1",
    " permits=9",
    " value=x",
    "grant ",
    "look ",
];

/// The server may refuse it, as it does a score of `nan`.
fn send(server: &Server, command: &[&[u8]]) {
    let words: Vec<_> = command.iter().map(|word| word.escape_ascii().to_string()).collect();
    let result = redis::Cmd::new().arg(command).exec(&mut server.connection().unwrap());
    // A long round would fill the memory with these.
    if result.is_ok() && setting("LEASEHOLD_FUZZ_SECONDS", 0) == 0 {
        println!("{words:.80?}");
    }
}

fn now_ms(server: &Server) -> i64 {
    let (seconds, micros): (i64, i64) = server.query(&["TIME"]);
    seconds * 1000 + micros / 1000
}

/// An odd number, or a deadline, mark or place of about now.
fn any_number(server: &Server, rng: &mut Rng) -> String {
    if rng.bool() {
        return pick(rng, ODD_NUMBERS).into();
    }
    ((now_ms(server) + rng.i64(-100..200)) * pick(rng, &[1, -1, 1000])).to_string()
}

fn often_mutated(rng: &mut Rng, text: &str) -> Vec<u8> {
    if rng.bool() { mutate(rng, text, WORDS) } else { text.into() }
}

fn scribble(server: &Server, rng: &mut Rng) {
    let send = |command: &[&[u8]]| send(server, command);
    let (side, number) = (SIDE.as_bytes(), any_number(server, rng));
    let number = number.as_bytes();
    match rng.u8(..16) {
        0 => {
            let key = pick(rng, &[SIDE, RECORD, LEDGER]).as_bytes();
            send(&[b"DEL", key]);
            send(&[pick(rng, &["SET", "RPUSH", "SADD"]).as_bytes(), key, number]);
        }
        1 | 2 => {
            send(&[b"DEL", side]);
            send(&[b"ZADD", side, number, b"a", number, b"b", number, b"c"]);
        }
        3..6 => {
            let field = pick(rng, &["token", "token", "since", "epoch", "run"]);
            let value = often_mutated(rng, str::from_utf8(number).unwrap());
            send(&[b"HSET", RECORD.as_bytes(), field.as_bytes(), &value]);
        }
        6 | 7 => {
            let member = pick(rng, &["job", "job", STRANGER]);
            send(&[b"ZADD", LEDGER.as_bytes(), number, &often_mutated(rng, member)]);
        }
        8..12 => {
            let member = pick(rng, &["turn", "no-turn", "hmode", "hshared", "hhost:1:abc:7", "x"]);
            send(&[b"ZADD", side, number, &often_mutated(rng, member)]);
        }
        _ => {
            let id = pick(rng, &[STRANGER, STRANGER, "mode", "shared", "other"]);
            let terms = pick(rng, &["write 0 0 50 0", "read 0 0 50 0", "permits 1 3 50 9 label=a"]);
            let entry = [id.as_bytes(), b" ", &often_mutated(rng, terms)].concat();
            let place = pick(rng, &["1e14", "inf"]).as_bytes();
            send(&[b"ZADD", side, place, &entry, number, &[b"w", id.as_bytes()].concat()]);
        }
    }
}

/// `None` for an error that garbage may cause.
#[track_caller]
fn tolerate<T>(result: Result<T, Error>) -> Option<T> {
    result.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Clash, "{error}")).ok()
}

/// The server keeps the hold for as long as its guard believes.
#[track_caller]
fn assert_backed(server: &Server, guard: &Guard) {
    let believed_until = Instant::now() + guard.remaining();
    let (values, ttl): (Vec<Vec<u8>>, i64) =
        (server.query(&["HVALS", "job"]), server.query(&["PTTL", "job"]));
    let left = believed_until.saturating_duration_since(Instant::now());
    let token = format!("token={}", guard.token_for("job").unwrap());
    let is_there = values.iter().any(|value| value.starts_with(token.as_bytes()));
    assert!(left.is_zero() || is_there, "no hold has {token}");
    assert!(left.is_zero() || ttl >= left.as_millis() as i64, "{ttl} ms for {left:?}");
}

async fn hold_through_garbage(server: &Server, clients: &[Client; 2], rng: &mut Rng) -> u64 {
    let [client, other] = clients;
    let primitive = if rng.bool() { Primitive::Read } else { pick(rng, &Primitive::ALL) };
    let holder = primitive.request(client, "job").lease(LONG).await.unwrap();
    let mut companion = match primitive {
        Primitive::Read => other.rwlock("job").try_read().await.unwrap(),
        _ => other.semaphore("job", 3).try_acquire(1).await.unwrap(),
    };
    let waiter = rng.bool().then(|| start(primitive.rival().request(other, "job")));
    let is_queued = async || longest_queue(server, "") == usize::from(waiter.is_some());
    eventually_async("the rival waits", is_queued).await;

    for _ in 0..rng.u8(1..6) {
        scribble(server, rng);
        if rng.bool()
            && let Some(companion) = companion.take()
        {
            tolerate(companion.release().await);
        }
        assert!(tolerate(primitive.rival().attempt(other, "job").await).flatten().is_none());
        if let Some(status) = tolerate(other.status("job").await) {
            assert!(status.mode.is_some() && !status.holders.is_empty(), "{status:?}");
        }
        assert_backed(server, &holder);
    }
    let token = holder.token();
    drop((holder, companion));
    if let Some(waiter) = waiter
        && let Some(guard) = tolerate(waiter.outcome().await)
    {
        assert_backed(server, &guard);
    }
    token.into()
}

#[tokio::test]
async fn fuzz_our_keys() {
    let servers = [Server::start(), Server::with_args(EVICTING)];
    for mut rng in Cases::new(100) {
        let (server, rng) = (&servers[rng.usize(..2)], &mut rng);
        server.run(&["FLUSHALL"]);
        let url = format!("{}?restart_grace=0", server.url());
        let clients = [connect(&url).await, connect(&url).await];
        let mut last_token = hold_through_garbage(server, &clients, rng).await;

        // Garbage that stands for a free name must not keep it shut.
        scribble(server, rng);
        for client in &clients {
            let request = pick(rng, &Primitive::ALL).request(client, "job");
            if let Some(guard) = tolerate(soon("the lock is free", request).await) {
                assert_backed(server, &guard);
                let token = guard.token_for("job").unwrap().into();
                assert!(last_token < token && token < 1 << 53, "{token} after {last_token}");
                last_token = token;
            }
        }
        assert_ne!(server.query::<i64>(&["PTTL", "job"]), -1, "the lock never expires");
    }
}

/// The id of the one request that waits for `job`.
fn waiter_id(server: &Server) -> String {
    let entries: Vec<String> = server.query(&["ZRANGEBYSCORE", SIDE, "1e14", "+inf"]);
    entries[0].split(' ').next().unwrap().into()
}

/// Publishes on all channels while a request waits, and then lets that request in.
async fn wait_through(
    server: &Server,
    [client, other]: &[Client; 2],
    primitive: Primitive,
    messages: impl FnOnce(&str) -> Vec<Vec<u8>>,
) {
    let holder = primitive.rival().request(client, "job").await.unwrap();
    let waiter = start(primitive.request(other, "job"));
    let _observer = other.election("job").changes();
    let channels = || server.query::<Vec<String>>(&["PUBSUB", "CHANNELS"]);
    let is_ready = async || longest_queue(server, "") == 1 && channels().len() == 4;
    eventually_async("the waiter listens", is_ready).await;

    let channels = channels();
    for message in messages(&waiter_id(server)) {
        channels
            .iter()
            .for_each(|channel| send(server, &[b"PUBLISH", channel.as_bytes(), &message]));
    }
    holder.release().await.unwrap();
    // A message that was believed has given it a token which the server does not know.
    let guard = waiter.outcome().await.unwrap();
    assert_backed(server, &guard);
    guard.release().await.unwrap();
}

#[tokio::test]
async fn fuzz_our_channels() {
    let server = Server::start();
    let url = format!("{}?restart_grace=0", server.url());
    let clients = [connect(&url).await, connect(&url).await];
    for mut rng in Cases::new(40) {
        let (primitive, token) =
            (pick(&mut rng, &Primitive::ALL), now_ms(&server) * 1000 + 5_000_000);
        wait_through(&server, &clients, primitive, |id| {
            let (grant, look) = (format!("grant {id} {token} -1"), format!("look {id}"));
            let message = |_| {
                let message = pick(&mut rng, &[&*grant, &grant, &look, "0", "ours", "changed"]);
                often_mutated(&mut rng, message)
            };
            (0..8).map(message).collect()
        })
        .await;
        assert_eq!(leftovers(&server, "job"), [""; 0]);
    }
}

#[tokio::test]
async fn a_grant_that_the_server_did_not_publish_is_not_believed() {
    let rig = Rig::start();
    let clients = [rig.client().await, rig.client().await];
    wait_through(&rig.server, &clients, Primitive::Mutex, |id| {
        ["", " 0", " -1"].map(|end| format!("grant {id} 5000000000000000{end}").into()).into()
    })
    .await;
}

#[tokio::test]
async fn marks_that_never_end_keep_nobody_waiting() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    rig.server.run(&["ZADD", SIDE, "-inf", "turn"]);
    for number in 0..20 {
        let (entry, mark) =
            (format!("h:1:a:{number} write 0 0 9999 0"), format!("wh:1:a:{number}"));
        rig.server.run(&["ZADD", SIDE, "1e14", &entry, "-inf", &mark]);
    }
    drop(soon("the lock is free", job.lock()).await.unwrap());
}

#[tokio::test]
async fn a_mark_that_never_ends_neither_removes_nor_keeps_a_side_key() {
    let rig = Rig::start();
    let job = rig.client().await.rwlock("job");
    let _reader = job.read().await.unwrap();
    for score in ["-inf", "-1e15"] {
        let longer = job.read().lease(LONG).await.unwrap();
        rig.server.run(&["ZADD", SIDE, score, "garbage"]);
        longer.release().await.unwrap();
        assert!(rig.ttl(SIDE) < secs(60));
    }
}

#[tokio::test]
async fn garbage_in_place_of_deadlines_neither_ends_nor_hides_a_reader() {
    let rig = Rig::start();
    let client = rig.client().await;
    let job = client.rwlock("job");
    let (reader, other) = (job.read().await.unwrap(), job.read().await.unwrap());
    rig.server.run(&["DEL", SIDE]);
    rig.server.run(&["ZADD", SIDE, "1", "a", "1", "b"]);
    assert_eq!(client.status("job").await.unwrap().holder_count, 2);
    other.release().await.unwrap();
    assert_backed(&rig.server, &reader);
}

#[tokio::test]
async fn a_queue_entry_that_no_client_could_have_written_takes_no_permit() {
    let rig = Rig::start();
    let gpus = rig.client().await.semaphore("job", 2);
    let _first = gpus.acquire(1).await.unwrap();
    let mark = (-now_ms(&rig.server) - 3000).to_string();
    rig.server.run(&["ZADD", SIDE, "1e14", "mode permits 1 2 50 0", &mark, "wmode"]);
    assert!(gpus.try_acquire(1).await.unwrap().is_some());
}

#[tokio::test]
async fn a_ledger_entry_beyond_any_lease_is_ignored() {
    let rig = Rig::on(Server::with_args(EVICTING));
    let job = rig.client().await.mutex("job");
    for score in ["inf", "1e15"] {
        rig.server.run(&["ZADD", LEDGER, score, "job"]);
        job.try_lock().await.unwrap().unwrap().release().await.unwrap();
    }
}

#[tokio::test]
async fn tokens_rise_after_any_number_in_the_record() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    for number in ODD_NUMBERS {
        rig.server.run(&["HSET", RECORD, "token", number]);
        let mut tokens = Vec::new();
        for _ in 0..3 {
            tokens.push(job.lock().await.unwrap().token());
        }
        assert!(tokens.is_sorted_by(|a, b| a < b), "{number}: {tokens:?}");
    }
}

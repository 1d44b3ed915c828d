//! The keyspace and the interpreter beside a real server: the same commands get the same replies.

use std::collections::BTreeSet;

use fastrand::Rng;
use leasehold_testkit::Server;
use redis::{Cmd, Connection, ConnectionLike, Value};

use super::keyspace::Answer;
use super::{Interpreter, Keyspace};
use crate::protocol::script;

/// Each word in lower case stands for a random one of its kind.
const FORMS: &[&str] = &[
    "DEL key",
    "DEL key key key",
    "EXISTS key key key",
    "TYPE key",
    "PTTL key",
    "PEXPIRE key ms",
    "SET key word",
    "SET key word PX ms",
    "MGET key key",
    "HSET key word word",
    "HSET key word word word word word word",
    "HSET key word",
    "HDEL key word",
    "HDEL key word word word",
    "HGET key word",
    "HMGET key word word word",
    "HEXISTS key word",
    "HLEN key",
    "HSCAN key 0 COUNT 32",
    "HRANDFIELD key 16",
    "ZADD key score word",
    "ZADD key score word score word score word",
    "ZADD key NX score word",
    "ZADD key GT score word",
    "ZADD key XX CH score word",
    "ZREM key word word",
    "ZREMRANGEBYSCORE key bound bound",
    "ZCARD key",
    "ZSCORE key word",
    "ZCOUNT key bound bound",
    "ZRANGEBYSCORE key bound bound LIMIT 0 count",
    "ZRANGEBYSCORE key bound bound WITHSCORES LIMIT 0 count",
    "ZREVRANGEBYSCORE key bound bound WITHSCORES LIMIT 0 count",
    "SCAN 0 MATCH pattern COUNT 1000 TYPE kind",
    "PUBLISH word word",
];

/// Deadlines are this far apart, so that the time that the test takes does not show.
const HOUR_MS: i64 = 3_600_000;

fn fill(word: &str, rng: &mut Rng) -> String {
    const SCORES: &[&str] = &["-1800000000000", "-1", "0", "1", "2", "1800000000000001"];
    const PARTS: &[&str] = &["*", "*", "?", "a", "b", ":", "[", "[^", "]", "a-c", "[b-a]", "\\"];
    let mut one_of = |words: &[&str]| words[rng.usize(..words.len())].to_owned();
    match word {
        "key" => one_of(&["a", "b", "ab", "a:b:a", "[a]", "*"]),
        "word" => one_of(&["", "a", "b", "B", "10", "9", "x y", "库\0\n"]),
        "ms" => one_of(&["-1", "0", "soon", "3600000", "7200000", "10800000"]),
        "score" => one_of(SCORES),
        "bound" => match one_of(&["", "(", "-inf", "+inf"]) {
            infinite if infinite.ends_with("inf") => infinite,
            open => open + &one_of(SCORES),
        },
        "count" => one_of(&["0", "1", "2", "100"]),
        "kind" => one_of(&["hash", "zset", "string"]),
        "pattern" => one_of(PARTS) + &one_of(PARTS) + &one_of(&["", "*"]) + &one_of(PARTS),
        literal => literal.to_owned(),
    }
}

fn ask(server: &mut Connection, cmd: &Cmd) -> Answer {
    match server.req_command(cmd).unwrap() {
        Value::ServerError(error) => Err(error.code().to_owned()),
        value => Ok(value),
    }
}

/// Leaves out what Redis does not promise: an error's wording, and the order within a hash table.
fn essence(command: &str, answer: Answer) -> Answer {
    let sorted = |value, width| {
        let Value::Array(values) = value else { panic!("{value:?} is no list") };
        let mut rows: Vec<_> = values.chunks(width).collect();
        rows.sort_by_key(|row| format!("{row:?}"));
        Value::Array(rows.concat())
    };
    let value = answer.map_err(|text| text.split(' ').next().unwrap().to_owned())?;
    Ok(match (command, value) {
        ("PTTL", Value::Int(ms @ 0..)) => Value::Int((ms + HOUR_MS - 1) / HOUR_MS),
        ("HRANDFIELD", fields) => sorted(fields, 1),
        ("SCAN" | "HSCAN", Value::Array(mut page)) => {
            page[1] = sorted(page[1].clone(), if command == "SCAN" { 1 } else { 2 });
            Value::Array(page)
        }
        (_, value) => value,
    })
}

#[test]
fn random_commands_get_the_replies_of_a_real_server() {
    let server = Server::start();
    let mut connection = server.connection().unwrap();
    let mut interpreter = Interpreter::new().unwrap();
    for seed in 0..40 {
        server.run(&["FLUSHALL"]);
        let (mut rng, mut keyspace) = (Rng::with_seed(seed), Keyspace::default());
        let mut history = Vec::new();
        for _ in 0..500 {
            let form = FORMS[rng.usize(..FORMS.len())].split(' ');
            let words: Vec<_> = form.map(|word| fill(word, &mut rng)).collect();
            let cmd = Cmd::new().arg(&words).clone();
            let ours = essence(&words[0], interpreter.run(&mut keyspace, &cmd));
            let theirs = essence(&words[0], ask(&mut connection, &cmd));
            history.push(words);
            assert_eq!(ours, theirs, "seed {seed}, after {history:?}");
        }

        let mut rebuilt = Keyspace::default();
        keyspace.describe(|words| drop(rebuilt.command(words).unwrap()));
        assert_eq!(rebuilt, keyspace, "seed {seed}");
    }
}

#[test]
fn values_cross_into_lua_and_back_as_on_a_real_server() {
    let server = Server::start();
    let mut connection = server.connection().unwrap();
    let mut keyspace = Keyspace::default();
    for source in [
        "return { 1, 2.9, -2.9, 2 ^ 53 - 1, 'a\\0b', true, false, { {} }, nil, 'unseen' }",
        "return nil",
        "return { KEYS, ARGV }",
        "return redis.call('ZADD', KEYS[1], '1800000000000001', 99999999999999)",
        "return redis.call('ZRANGEBYSCORE', KEYS[1], 0, '+inf', 'WITHSCORES', 'LIMIT', 0, 9)",
        "return { redis.call('TYPE', KEYS[1]).ok, redis.call('ZSCORE', KEYS[1], 'x') == false }",
        "return { (pcall(redis.call, 'HLEN', KEYS[1])), redis.pcall('HLEN', KEYS[1]).err:sub(1, 9) }",
        "return { select('#', redis.pcall('ZCARD', KEYS[1])), #redis.call('TIME') }",
        "return redis.error_reply('CLASH with others')",
        "return 1 + nil",
    ] {
        let cmd = redis::cmd("EVAL").arg(source).arg(1).arg("key").arg("argument").clone();
        let ours = Interpreter::with_script(source).unwrap().run(&mut keyspace, &cmd);
        assert_eq!(essence("EVAL", ours), ask(&mut connection, &cmd), "{source}");
    }
}

#[test]
fn every_command_of_the_script_is_compared() {
    let used = script::SOURCE.split("call('").skip(1).filter_map(|rest| rest.split('\'').next());
    let is_compared = |name: &&str| FORMS.iter().any(|form| form.split(' ').next() == Some(name));
    let others: BTreeSet<_> = used.filter(|name| !is_compared(name)).collect();
    // Their replies depend on the server's version or its clock.
    assert_eq!(others, BTreeSet::from(["INFO", "SPUBLISH", "TIME"]));
}

#[test]
fn a_key_lasts_through_its_last_millisecond_as_in_redis() {
    let mut keyspace = Keyspace::default();
    keyspace.command(&[b"SET", b"key", b"", b"PX", b"5"]).unwrap();
    for (now_us, left) in [(999, 5), (5999, 0), (6000, -2)] {
        keyspace.set_time(now_us);
        assert_eq!(keyspace.command(&[b"PTTL", b"key"]), Ok(Value::Int(left)));
    }
}

//! Random messages and replies.

use std::time::Duration;

use fastrand::Rng;
use leasehold_testkit::fuzz::{Cases, mutate, pick};
use redis::Value;

use super::{Message, Op, Outcome, Reply, Scope, Verb};

const WORDS: &[&str] = &[
    "gone", "revoked", "report", "page", "error", "blocked", "ours", "string", "read", "permits",
    "grant", "look", "token=", "label=", "CLASH ", "NOPERM",
];

#[test]
fn fuzz_messages() {
    let [ours, theirs] = [(); 2].map(|()| Scope::new(String::new(), Duration::ZERO));
    for mut rng in Cases::new(20_000) {
        let (serial, token) = (rng.u64(..), rng.u64(1..1 << 53));
        let (id, place) = (ours.hold_id(serial), rng.u64(..token));
        let grant = format!("grant {id} {token} -{}", token - place);
        let (text, meant) = pick(
            &mut rng,
            &[
                (&*grant, Message::Grant { serial, token, place }),
                (&format!("look {id}"), Message::Look { serial }),
                ("0", Message::Free),
                ("ours", Message::Ours),
                ("changed", Message::Changed),
            ]
            .map(|(text, meant)| (text.to_owned(), meant)),
        );
        assert_eq!(Message::decode(text.as_bytes(), &ours), Some(meant));

        let bytes = mutate(&mut rng, &text, WORDS);
        if let Some(Message::Grant { token, .. }) = Message::decode(&bytes, &ours) {
            assert!(token < 1 << 53);
        }
        let overheard = Message::decode(&bytes, &theirs);
        assert!(!matches!(overheard, Some(Message::Grant { .. } | Message::Look { .. })));
    }
}

/// Reads a reply from a short notation: numbers, `[lists]`, and text with `_` for a space.
fn value(words: &mut dyn Iterator<Item = &str>) -> Option<Value> {
    Some(match words.next()? {
        "]" => return None,
        "[" => Value::Array(std::iter::from_fn(|| value(words)).collect()),
        word => word.parse().map(Value::Int).unwrap_or_else(|_| {
            Value::BulkString(word.trim_matches('\'').replace('_', " ").into())
        }),
    })
}

const OUTCOMES: [&str; 7] = [
    "1700000000000000",
    "[ gone ]",
    "[ revoked ]",
    "[ blocked ours 2500 1700000000000000 ]",
    "[ error CLASH_its_key_holds_a_list ]",
    "[ page 17 '42' [ job other ] ]",
    "[ report 17 ours 900 permits 2 3 1 [ [ h:1:a:7 token=5_permits=2_label=a%20b 900 ] ] '0' \
     1 [ [ h:1:a:8_permits_2_3_900_0_label=c 6 ] ] ]",
];

fn damage(value: &mut Value, rng: &mut Rng) {
    match (&mut *value, rng.u8(..8)) {
        (Value::Array(parts), 0) => parts.truncate(rng.usize(..=parts.len())),
        (Value::Array(parts), 1) => parts.extend(parts.last().cloned()),
        (Value::Array(parts), 2..7) if !parts.is_empty() => {
            let at = rng.usize(..parts.len());
            damage(&mut parts[at], rng);
        }
        (Value::BulkString(bytes), ..6) => *bytes = mutate(rng, &bytes, WORDS),
        (Value::Int(number), ..6) => *number = pick(rng, &[0, -1, 1 << 32, 1 << 53, i64::MAX]),
        _ => {
            let text = Value::BulkString(b"1".into());
            let others = [Value::Nil, Value::Okay, Value::Double(1.0), Value::Int(1), text];
            *value =
                if rng.bool() { pick(rng, &others) } else { Value::Array(vec![value.clone()]) };
        }
    }
}

#[test]
fn fuzz_replies() {
    let scope = Scope::new(String::new(), Duration::ZERO);
    for mut rng in Cases::new(20_000) {
        let outcomes: Vec<_> = (0..rng.usize(1..4)).map(|_| pick(&mut rng, &OUTCOMES)).collect();
        let op = Op::new(scope.no_name(), Verb::Ping);
        let ops = vec![op; outcomes.len()];
        let mut reply = value(&mut format!("[ 1 2 {} ]", outcomes.join(" ")).split(' ')).unwrap();
        let whole = Reply::decode(reply.clone(), &ops).unwrap();
        for (outcome, text) in whole.outcomes.iter().zip(outcomes) {
            assert_eq!(matches!(outcome, Outcome::Failed(_)), text.contains("error"), "{text}");
        }

        (0..rng.u8(1..4)).for_each(|_| damage(&mut reply, &mut rng));
        let Ok(read) = Reply::decode(reply.clone(), &ops) else { continue };
        assert_eq!(read.outcomes.len(), ops.len());
        for (outcome, sent) in read.outcomes.iter().zip(&reply.as_sequence().unwrap()[2..]) {
            match outcome {
                // Nothing but a number that Lua can hold may pass for a token.
                Outcome::Done(token) => {
                    assert!(*token < 1 << 53 && *sent == Value::Int(token.cast_signed()));
                }
                Outcome::Report(report) => report.holds.iter().for_each(|hold| {
                    let _ = (hold.words.text("label"), hold.words.number::<u64>("token"));
                }),
                _ => {}
            }
        }
    }
}

#[test]
fn fuzz_replies_to_reads() {
    let scope = Scope::new(String::new(), Duration::ZERO);
    for mut rng in Cases::new(5_000) {
        let keys: Vec<_> = (0..rng.usize(1..6)).map(|_| pick(&mut rng, &["a", "b", "c"])).collect();
        let verb = Verb::Get { large: false };
        let op = |key| Op::new(scope.name(key).unwrap(), verb.clone());
        let ops: Vec<_> = keys.iter().copied().map(op).collect();
        // Each key is asked for once, and here holds its own name.
        let firsts = keys.iter().enumerate().filter(|(at, key)| !keys[..*at].contains(key));
        let values = firsts.map(|(_, key)| Value::BulkString(key.as_bytes().into()));
        let mut reply = Value::Array(values.collect());
        let whole = Reply::decode(reply.clone(), &ops).unwrap();
        for (outcome, key) in whole.outcomes.iter().zip(&keys) {
            assert!(matches!(outcome, Outcome::Value(value) if **value == key.as_bytes()));
        }

        damage(&mut reply, &mut rng);
        assert!(
            Reply::decode(reply, &ops).ok().is_none_or(|read| read.outcomes.len() == ops.len())
        );
    }
}

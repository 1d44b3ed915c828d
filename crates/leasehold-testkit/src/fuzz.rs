//! Seeded random cases, and mutation of good input into bad.

use std::ops::Range;
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;

/// Numbers at the edges of what Rust, Lua and Redis can hold, and other things that pass for one.
pub const ODD_NUMBERS: &[&str] = &[
    "0",
    "1",
    "-1",
    "0.5",
    "65536",
    "1000000000",
    "4294967296",
    "99999999999999",
    "-99999999999999",
    "100000000000000",
    "8999999999999999",
    "9007199254740992",
    "9223372036854775807",
    "18446744073709551615",
    "99999999999999999999999",
    "1e300",
    "-1e300",
    "inf",
    "-inf",
    "nan",
    "0x10",
];

const ODD_TEXT: &[&str] = &[
    " ", "\t", "\r\n", "\0", "\u{feff}", "\u{a0}", "é", "İ", "库", "🔒", "%", "%00", "%ff", "\"",
    "\\", ":", ",", ".", "=", "{", "}", "[", "]",
];

/// One generator for each case of a test. If the test panics, it prints how to replay the case.
///
/// The seeds count up from `LEASEHOLD_FUZZ_SEED`, or from 0. `LEASEHOLD_FUZZ_SECONDS` makes the
/// cases go on for that long.
#[derive(Debug)]
pub struct Cases {
    first_seed: u64,
    begun: u64,
    least: u64,
    until: Instant,
}

impl Cases {
    /// At least this many cases.
    pub fn new(least: u64) -> Self {
        let until = Instant::now() + Duration::from_secs(setting("LEASEHOLD_FUZZ_SECONDS", 0));
        Self { first_seed: setting("LEASEHOLD_FUZZ_SEED", 0), begun: 0, least, until }
    }
}

impl Iterator for Cases {
    type Item = Rng;

    fn next(&mut self) -> Option<Rng> {
        (self.begun < self.least || Instant::now() < self.until).then(|| {
            self.begun += 1;
            Rng::with_seed(self.first_seed + self.begun - 1)
        })
    }
}

impl Drop for Cases {
    fn drop(&mut self) {
        let test = thread::current();
        let test = test.name().unwrap_or_default();
        if thread::panicking() {
            let seed = self.first_seed + self.begun.saturating_sub(1);
            println!("replay with: scripts/fuzz 0 {seed} {test}");
        } else {
            println!("{} cases of {test}", self.begun);
        }
    }
}

/// The number in an environment variable.
pub fn setting(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number"))
    })
}

/// One of `choices`.
pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Makes a few random changes to `input`. Some insert `words`, which mean something to its parser.
pub fn mutate(rng: &mut Rng, input: impl AsRef<[u8]>, words: &[&str]) -> Vec<u8> {
    let mut bytes = input.as_ref().to_vec();
    for _ in 0..pick(rng, &[1, 1, 1, 2, 2, 3, 8]) {
        let at = rng.usize(..=bytes.len());
        let end = bytes.len().min(at + pick(rng, &[0, 0, 1, 1, 2, 8]));
        let (range, new) = match rng.u8(..10) {
            0 => (at..bytes.len(), Vec::new()),
            1 => (at..end, Vec::new()),
            2 => (at..end, vec![rng.u8(..)]),
            3 => (at..end, bytes[at..end].repeat(pick(rng, &[2, 3, 300]))),
            4 => (at..at, bytes[rng.usize(..=at)..end].to_vec()),
            5 | 6 => (next_number(&bytes, at), pick(rng, ODD_NUMBERS).into()),
            7 | 8 if !words.is_empty() => (at..end, pick(rng, words).into()),
            _ => (at..end, pick(rng, ODD_TEXT).into()),
        };
        bytes.splice(range, new);
    }
    bytes
}

/// As [`mutate`], for a parser that takes text.
pub fn mutate_text(rng: &mut Rng, input: &str, words: &[&str]) -> String {
    String::from_utf8_lossy(&mutate(rng, input, words)).into_owned()
}

fn next_number(bytes: &[u8], from: usize) -> Range<usize> {
    let start = from + bytes[from..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
    let before = bytes[..start].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    start - before..start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

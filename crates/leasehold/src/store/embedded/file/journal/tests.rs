//! What cannot be staged from outside: reboots, power failures, and kills between two writes.

use std::fs;
use std::time::Duration;

use leasehold_testkit::fuzz::{Cases, mutate, pick};
use tempfile::TempDir;

use super::*;
use crate::protocol::{
    Call, Facts, HoldId, Op, Outcome, Reply, Scope, Source, Terms, Verb, encode,
};
use crate::store::embedded::Interpreter;

const SECOND: u64 = 1_000_000;
const NOON: u64 = 1_800_000_000 * SECOND;

/// A directory, and a host whose clocks the test sets.
struct Host {
    directory: TempDir,
    now: Moment,
}

impl Host {
    fn new() -> Self {
        let now = Moment { boot: 1, uptime_us: 1000 * SECOND, wall_clock_us: NOON };
        Self { directory: TempDir::new().unwrap(), now }
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join(FILE)
    }

    fn reboot(&mut self, wall_clock_us: u64) {
        self.now = Moment { boot: self.now.boot + 1, uptime_us: SECOND, wall_clock_us };
    }

    /// One call of a new process.
    fn call<T>(&self, work: impl FnOnce(&mut Keyspace) -> T) -> Result<T, Problem> {
        Journal::new(self.directory.path()).transact(|| Ok(self.now), work)
    }

    fn contents(&self) -> Keyspace {
        self.call(|keyspace| keyspace.clone()).unwrap()
    }

    /// The token, if the name was free. It is taken for a minute.
    fn lock(&self, name: &str) -> Option<u64> {
        let scope = Scope::new(String::new(), Duration::ZERO);
        let (ttl, at_least) = (Duration::from_secs(60), Duration::ZERO);
        let terms = Terms { mode: crate::Mode::Write, ttl, at_least, label: None, value: None };
        let verb = Verb::Acquire { terms, place: None, heard_release: false };
        let ops = vec![Op { name: scope.name(name).unwrap(), hold: HoldId::Own(1), verb }];
        let call = Call { ops, facts: Facts::default(), slot: None, timeout: Duration::ZERO };
        let cmd = encode(&call, &scope, Source::Cached);
        let answer = self.call(|keyspace| Interpreter::new().unwrap().run(keyspace, &cmd));
        match Reply::decode(answer.unwrap().unwrap(), &call.ops).unwrap().outcomes[..] {
            [Outcome::Done(token)] => Some(token),
            [Outcome::Blocked(_)] => None,
            ref other => panic!("{other:?}"),
        }
    }
}

#[test]
fn tokens_rise_after_a_power_failure_that_loses_any_records_and_sets_the_clock_back() {
    let mut host = Host::new();
    let mut last = 0;
    for (name, seconds) in [("a", 0), ("b", 5), ("c", 3600), ("d", 5)] {
        host.now.uptime_us += seconds * SECOND;
        last = host.lock(name).unwrap();
    }
    let bytes = fs::read(host.path()).unwrap();
    host.reboot(NOON - 86_400 * SECOND);
    for length in (HEADER_SIZE as usize..=bytes.len()).step_by(40) {
        fs::write(host.path(), &bytes[..length]).unwrap();
        assert!(host.lock("e").unwrap() > last, "with {length} bytes");
    }
}

#[test]
fn a_hold_outlasts_a_reboot_and_the_downtime_counts() {
    let mut host = Host::new();
    host.lock("a").unwrap();
    host.reboot(NOON + 50 * SECOND);
    assert_eq!(host.lock("a"), None);
    host.now.uptime_us += 11 * SECOND;
    assert!(host.lock("a").is_some());
}

#[test]
fn a_quick_reboot_does_not_shorten_a_hold() {
    let mut host = Host::new();
    host.lock("a").unwrap();
    host.reboot(NOON + 2 * SECOND);
    assert!(matches!(host.call(|_| ()), Err(Problem::JustBooted)));

    host.now.wall_clock_us = NOON + HEADROOM_US;
    let left = host.call(|keyspace| keyspace.command(&[b"PTTL", b"a"])).unwrap();
    assert_eq!(left, Ok(redis::Value::Int(50_000)));
}

#[test]
fn a_snapshot_in_the_last_millisecond_of_a_key_does_not_prolong_it() {
    let mut host = Host::new();
    host.lock("a").unwrap();
    host.now.uptime_us += 60 * SECOND;
    let large = vec![0; 2 * SMALL as usize];
    host.call(|keyspace| keyspace.command(&[b"SET", b"b", &large])).unwrap().unwrap();
    assert_eq!(host.lock("a"), None);
    host.now.uptime_us += 1000;
    assert!(host.lock("a").is_some());
}

#[test]
fn setting_the_wall_clock_ends_no_lease() {
    let mut host = Host::new();
    host.lock("a").unwrap();
    host.now.wall_clock_us += 86_400 * SECOND;
    assert_eq!(host.lock("a"), None);
}

#[test]
fn two_hosts_that_share_a_directory_are_noticed() {
    let mut host = Host::new();
    host.lock("a").unwrap();
    let (first, inbox) = (host.now, Inboxes::at(host.directory.path()).open(7).unwrap());
    host.reboot(NOON + HEADROOM_US);
    assert!(matches!(host.call(|_| ()), Err(Problem::OtherHost)));

    drop(inbox);
    // A child that another test has just forked shares the socket for a moment.
    leasehold_testkit::eventually("the inbox is closed", || host.call(|_| ()).is_ok());
    host.now = first;
    assert!(matches!(host.call(|_| ()), Err(Problem::OtherHost)));
}

#[test]
fn a_kill_before_the_header_is_written_changes_nothing_and_the_file_stays_small() {
    let host = Host::new();
    let mut writer = Journal::new(host.directory.path());
    let mut starts = Vec::new();
    for round in 0..200_usize {
        let (before, old_bytes) = (host.contents(), fs::read(host.path()).unwrap());
        let key = (round % 7).to_string();
        let value = vec![round as u8; round * 10];
        let set = |keyspace: &mut Keyspace| {
            keyspace.command(&[b"SET", key.as_bytes(), &value, b"PX", b"900"]).unwrap();
            keyspace
                .command(&[b"ZADD", b"z", round.to_string().as_bytes(), key.as_bytes()])
                .unwrap();
            keyspace.clone()
        };
        let mut after = writer.transact(|| Ok(host.now), set).unwrap();
        after.changes = Some(Vec::new());
        assert_eq!(host.contents(), after);

        // All the new bytes, under the old header and before the file was shortened.
        let new_bytes = fs::read(host.path()).unwrap();
        let (old_header, old_rest) =
            (&old_bytes[..HEADER_SIZE as usize], old_bytes.get(new_bytes.len()..));
        let torn = [old_header, &new_bytes[old_header.len()..], old_rest.unwrap_or_default()];
        fs::write(host.path(), torn.concat()).unwrap();
        assert_eq!(host.contents(), before);
        fs::write(host.path(), &new_bytes).unwrap();

        assert!(new_bytes.len() < 120_000, "{} bytes", new_bytes.len());
        starts.push(Header::decode(&new_bytes[..old_header.len()]).unwrap().start);
    }
    assert!(starts.windows(2).any(|pair| pair[0] > pair[1]), "no snapshot went to the front");
}

#[test]
fn every_changed_byte_and_every_cut_is_noticed() {
    let host = Host::new();
    host.lock("a").unwrap();
    let bytes = fs::read(host.path()).unwrap();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        for damaged in [&changed[..], &bytes[..at.max(1)]] {
            fs::write(host.path(), damaged).unwrap();
            let problem = host.call(|_| ()).unwrap_err();
            assert!(matches!(problem, Problem::Damaged | Problem::Foreign | Problem::Version(_)));
            assert_eq!(fs::read(host.path()).unwrap(), damaged);
        }
    }
}

#[test]
fn a_header_with_an_impossible_time_or_length_is_not_followed() {
    let mut host = Host::new();
    host.contents();
    let header = Header::decode(&fs::read(host.path()).unwrap()).unwrap();
    host.reboot(NOON);
    fs::write(host.path(), Header { ceiling_us: u64::MAX, ..header }.encode()).unwrap();
    assert!(matches!(host.call(|_| ()), Err(Problem::Damaged)));

    fs::write(host.path(), Header { end: 1 << 40, ..header }.encode()).unwrap();
    host.lock("a").unwrap();
    assert!(fs::metadata(host.path()).unwrap().len() < SMALL);
}

#[test]
fn fuzz_state_files_that_are_damaged() {
    let host = Host::new();
    for name in ["a", "b", "c"] {
        host.lock(name).unwrap();
    }
    let (bytes, contents) = (fs::read(host.path()).unwrap(), host.contents());
    for mut rng in Cases::new(2_000) {
        let damaged = mutate(&mut rng, &bytes, &[]);
        fs::write(host.path(), &damaged).unwrap();
        match host.call(|keyspace| keyspace.clone()) {
            // An empty file is a new one, and bytes after the end are what a kill leaves.
            Ok(read) => assert!(damaged.is_empty() || read == contents),
            Err(_) => assert_eq!(fs::read(host.path()).unwrap(), damaged),
        }
    }
}

#[test]
fn fuzz_state_files_whose_checksums_fit() {
    const COMMANDS: [&str; 9] = [
        "HSET a id token=1 mode write",
        "HDEL a id mode",
        "PEXPIRE a 60000",
        "DEADLINE a 1800000000000",
        "SET b value PX 900",
        "ZADD z GT 5 member -7 other",
        "ZREMRANGEBYSCORE z 0 (9",
        "HRANDFIELD a 16",
        "LISTEN channel 7",
    ];
    let mut host = Host::new();
    host.contents();
    let (first, header) = (host.now, Header::decode(&fs::read(host.path()).unwrap()).unwrap());
    for mut rng in Cases::new(300) {
        let rng = &mut rng;
        let mut commands = Vec::new();
        for _ in 0..rng.u8(..6) {
            let text = pick(rng, &COMMANDS);
            let text = if rng.u8(..4) == 0 { mutate(rng, text, &[]) } else { text.into() };
            put_words(&mut commands, &text.split(|byte| *byte == b' ').collect::<Vec<_>>());
        }
        if rng.u8(..8) == 0 {
            commands = mutate(rng, commands, &[]);
        }
        let odd = [0, HEADER_SIZE + 1, 1 << 53, i64::MAX as u64, u64::MAX - NOON, u64::MAX];
        let mut at_times = |usual| if rng.u8(..8) == 0 { pick(rng, &odd) } else { usual };
        let records = record(header.generation, at_times(NOON), &commands);
        let header = Header {
            clock_offset_us: at_times(header.clock_offset_us),
            ceiling_us: at_times(0),
            start: at_times(HEADER_SIZE),
            snapshot_end: at_times(HEADER_SIZE),
            end: at_times(HEADER_SIZE + records.len() as u64),
            snapshot_keys: at_times(0),
            ..header
        };
        fs::write(host.path(), [header.encode(), records].concat()).unwrap();
        host.now = Moment { boot: rng.u64(1..3), ..first };

        // If it is accepted at all, then what is written to it can be read back.
        let write = |keyspace: &mut Keyspace| {
            keyspace.command(&[b"HSET", b"record", b"token", b"1"]).unwrap();
        };
        if host.call(write).is_ok() {
            assert!(host.contents().keys().any(|key| key == b"record"));
            assert!(fs::metadata(host.path()).unwrap().len() < 1 << 20);
        }
    }
}

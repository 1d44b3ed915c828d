//! What cannot be staged from outside: reboots, power failures, and kills between two writes.

use std::fs;
use std::time::Duration;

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
    host.reboot(NOON);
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

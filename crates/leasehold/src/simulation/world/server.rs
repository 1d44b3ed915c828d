//! The embedded keyspace as a server that can stop, forget and evict.

use std::cell::RefCell;
use std::time::Duration;

use redis::Value;

use crate::protocol::{Call, Name, Reply, Scope, Source, Verb, encode};
use crate::simulation::scene::{chance, pick};
use crate::store::embedded::{Interpreter, Keyspace, Published};

/// The server's clock when a run begins. It has been up since 1970.
const START: Duration = Duration::from_secs(1_800_000_000);

thread_local! {
    static INTERPRETER: RefCell<Interpreter> = RefCell::new(Interpreter::new().unwrap());
}

/// What a server comes back with.
#[derive(Clone, Copy, Debug)]
pub(in crate::simulation) enum Memory {
    Nothing,
    Snapshot,
    Everything,
}

pub(in crate::simulation) struct Hold {
    pub(in crate::simulation) id: String,
    pub(in crate::simulation) token: u64,
}

pub(in crate::simulation) struct Server {
    keyspace: Keyspace,
    snapshot: Keyspace,
    now: Duration,
    /// Changes with each stop, which ends all connections.
    pub(super) run: u64,
    up_since: Option<Duration>,
    /// It stopped without closing its connections.
    pub(super) is_silent: bool,
    persistence: &'static str,
    answers_info: bool,
    knows_script: bool,
}

impl Server {
    pub(super) fn new(answers_info: bool) -> Self {
        Self {
            keyspace: Keyspace::default(),
            snapshot: Keyspace::default(),
            now: START,
            run: 1,
            up_since: Some(Duration::ZERO),
            is_silent: false,
            persistence: "",
            answers_info,
            knows_script: false,
        }
    }

    pub(super) fn set_time(&mut self, now: Duration) {
        self.now = START + now;
        self.keyspace.set_time(self.now.as_micros() as u64);
    }

    pub(super) fn is_up(&self) -> bool {
        self.up_since.is_some()
    }

    pub(super) fn stop(&mut self, memory: Memory, is_silent: bool) {
        (self.up_since, self.is_silent, self.knows_script) = (None, is_silent, false);
        self.run += 1;
        (self.keyspace, self.persistence) = match memory {
            Memory::Nothing => (Keyspace::default(), "rdb_last_load_keys_loaded:0 aof_enabled:0"),
            Memory::Snapshot => {
                (self.snapshot.clone(), "rdb_last_load_keys_loaded:1 aof_enabled:0")
            }
            Memory::Everything => (self.keyspace.clone(), "aof_enabled:1"),
        };
        self.keyspace.retain_listeners(|_| false);
        self.set_time(self.now - START);
    }

    pub(super) fn boot(&mut self) {
        self.up_since = Some(self.now);
    }

    pub(super) fn serve(&mut self, call: &Call, scope: &Scope) -> (Reply, Vec<Published>) {
        let uptime = self.now.as_secs() - self.up_since.expect("it is up").as_secs();
        self.keyspace.info = self.answers_info.then(|| {
            format!("run_id:{:x} uptime_in_seconds:{uptime} {}", self.run, self.persistence)
        });
        let source = if self.knows_script { Source::Cached } else { Source::Unknown };
        let value = INTERPRETER
            .with_borrow_mut(|lua| lua.run(&mut self.keyspace, &encode(call, scope, source)));
        let reply = Reply::decode(value.unwrap(), &call.ops).unwrap();
        // A cache's reads need no script.
        self.knows_script |= !matches!(call.ops[0].verb, Verb::Get { .. });
        let published = std::mem::take(&mut self.keyspace.published);
        if chance(0.02) {
            self.snapshot = self.keyspace.clone();
        }
        (reply, published)
    }

    pub(super) fn listen(&mut self, process: usize, channel: &str, on: bool) {
        self.keyspace.listen(process as u64, channel.as_bytes(), on);
    }

    pub(super) fn forget_listener(&mut self, process: usize) {
        self.keyspace.retain_listeners(|listener| listener != process as u64);
    }

    /// Removes one of the keys that have a TTL, and returns it.
    pub(super) fn evict(&mut self) -> Option<String> {
        let keys = self.keys();
        let key = (!keys.is_empty()).then(|| pick(&Vec::from_iter(&keys)).clone())?;
        self.keyspace.command(&[b"DEL", key.as_bytes()]).unwrap();
        Some(key)
    }

    /// All keys but the records that are meant to stay.
    pub(super) fn keys(&self) -> Vec<String> {
        let stays = |key: &[u8]| {
            key.starts_with(b"leasehold__server") || key.starts_with(b"leasehold__ledger")
        };
        let keys = self.keyspace.keys().filter(|key| !stays(key));
        keys.map(|key| String::from_utf8_lossy(key).into_owned()).collect()
    }

    pub(in crate::simulation) fn holds(&mut self, name: &Name) -> Vec<Hold> {
        let scan = [b"HSCAN", name.key().as_bytes(), b"0", b"COUNT", b"1000"];
        let fields = self.texts(&scan);
        let hold = |[id, value]: &[String; 2]| {
            let token = value.strip_prefix("token=")?.split(' ').next()?.parse().unwrap();
            Some(Hold { id: id.clone(), token })
        };
        fields[1..].as_chunks().0.iter().filter_map(hold).collect()
    }

    /// The ids of the waiters whose entries have not lapsed.
    pub(in crate::simulation) fn waiters(&mut self, name: &Name) -> Vec<String> {
        let (side, now) = (name.side().as_bytes(), format!("-{}", self.now.as_millis()));
        let marks =
            self.texts(&[b"ZRANGEBYSCORE", side, b"-inf", now.as_bytes(), b"LIMIT", b"0", b"1000"]);
        marks.iter().filter_map(|mark| Some(mark.strip_prefix('w')?.to_owned())).collect()
    }

    /// A shared hold whose time is up stays beside the others until a call comes by.
    pub(in crate::simulation) fn has_lapsed(&mut self, name: &Name, hold: &Hold) -> bool {
        let member = format!("h{}", hold.id);
        let deadline = self.texts(&[b"ZSCORE", name.side().as_bytes(), member.as_bytes()]);
        deadline.iter().any(|deadline| deadline.parse::<u128>().unwrap() < self.now.as_millis())
    }

    fn texts(&mut self, command: &[&[u8]]) -> Vec<String> {
        let mut texts = Vec::new();
        flatten(self.keyspace.command(command).unwrap(), &mut texts);
        texts
    }
}

fn flatten(value: Value, texts: &mut Vec<String>) {
    match value {
        Value::Array(values) => values.into_iter().for_each(|value| flatten(value, texts)),
        Value::BulkString(bytes) => texts.push(String::from_utf8(bytes).unwrap()),
        Value::Nil => {}
        other => panic!("expected text, and got {other:?}"),
    }
}

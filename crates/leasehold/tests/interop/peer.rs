//! The programs in `peers/`, and a client of ours beside them.

use std::process::Command;
use std::time::Duration;

use leasehold::{Client, Guard, Request};
use leasehold_testkit::{PATIENCE, Worker};

/// A lease that no test outlasts, so that only a release can end a wait behind it.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn client(url: &str) -> Client {
    Client::builder(url).restart_grace(Duration::ZERO).lease(HOUR).connect().wait().unwrap()
}

/// Waits for a grant on a thread of its own.
pub(crate) fn waiter(request: Request<Guard>) -> std::thread::JoinHandle<Guard> {
    std::thread::spawn(|| request.timeout(PATIENCE).wait().unwrap())
}

pub(crate) struct Peer(pub(crate) Worker);

fn tools() -> String {
    std::env::var("LEASEHOLD_TEST_TOOLS").expect("run these tests with scripts/interop")
}

impl Peer {
    pub(crate) fn redisson(major: u8, topology: &str, url: &str) -> Self {
        let classes = format!("{0}/redisson-{major}:{0}/redisson-{major}/*", tools());
        let quick_start =
            ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dslf4j.internal.verbosity=ERROR"];
        Self::start(
            Command::new("java").args(quick_start).args(["-cp", &classes, "Peer", topology, url]),
        )
    }

    pub(crate) fn redis_py(url: &str) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/peers/peer.py");
        Self::start(Command::new(format!("{}/python/bin/python", tools())).args([script, url]))
    }

    fn start(command: &mut Command) -> Self {
        let worker = Worker::start(command);
        assert_eq!(worker.hear(), "ready");
        Self(worker)
    }

    #[track_caller]
    pub(crate) fn ask(&mut self, request: &str) -> String {
        self.0.tell(request);
        self.0.hear()
    }

    #[track_caller]
    pub(crate) fn run(&mut self, request: &str) {
        assert_eq!(self.ask(request), "done", "{request}");
    }
}

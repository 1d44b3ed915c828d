//! Redisson's locks beside ours, in two versions, on one server and on a Cluster.

use std::time::Duration;

use leasehold::{Client, ErrorKind, HolderKind, Loss};
use leasehold_testkit::{Cluster, Server, eventually};

use crate::counter;
use crate::peer::{Peer, client, waiter};

enum Servers {
    Single(Server),
    Cluster(Cluster),
}

struct Pair {
    java: Peer,
    ours: Client,
    servers: Servers,
}

impl Pair {
    fn start(major: u8, topology: &str) -> Self {
        let servers = match topology {
            "cluster" => Servers::Cluster(Cluster::start(0)),
            _ => Servers::Single(Server::start()),
        };
        let url = servers.owner("").url();
        Self { java: Peer::redisson(major, topology, &url), ours: client(&url), servers }
    }

    fn we_could_take(&self, name: &str) -> bool {
        let guard = self.ours.mutex(name).try_lock().wait().unwrap();
        guard.map(|guard| guard.release().wait().unwrap()).is_some()
    }
}

impl Servers {
    fn owner(&self, key: &str) -> &Server {
        match self {
            Self::Single(server) => server,
            Self::Cluster(cluster) => cluster.owner(key),
        }
    }

    fn wait_for_listener(&self, name: &str) {
        let tagged = if name.contains('{') { name.to_owned() } else { format!("{{{name}}}") };
        let channel = format!("redisson_lock__channel:{tagged}");
        let count = if matches!(self, Self::Single(_)) { "NUMSUB" } else { "SHARDNUMSUB" };
        eventually("a waiter to listen", || {
            self.owner(name).query::<(String, u32)>(&["PUBSUB", count, &channel]).1 > 0
        });
    }
}

fn every_kind_of_lock_and_ours_exclude_each_other(mut pair: Pair) {
    for kind in ["lock", "fenced", "fair", "spin", "read", "write"] {
        let name = format!("{kind}:库存");
        pair.java.run(&format!("try {kind} {name}"));
        assert!(!pair.we_could_take(&name), "{kind}");
        assert!(pair.ours.semaphore(&name, 2).try_acquire(1).wait().unwrap().is_none(), "{kind}");
        let busy = pair.ours.rwlock(&name).read().timeout(Duration::ZERO).wait().unwrap_err();
        assert!(busy.kind() == ErrorKind::Busy && busy.to_string().contains("Redisson"), "{busy}");
        let next = waiter(pair.ours.mutex(&name).lock());
        pair.servers.wait_for_listener(&name);
        pair.java.run(&format!("unlock {kind} {name}"));
        next.join().unwrap().release().wait().unwrap();

        let (rwlock, permits) = (pair.ours.rwlock(&name), pair.ours.semaphore(&name, 2));
        for request in [rwlock.write(), rwlock.read(), permits.acquire(1)] {
            let guard = request.wait().unwrap();
            assert_eq!(pair.java.ask(&format!("try {kind} {name}")), "busy", "{kind}");
            let refusal = pair.java.ask(&format!("unlock {kind} {name}"));
            assert!(refusal.contains("IllegalMonitorState"), "{kind}: {refusal}");
            guard.release().wait().unwrap();
        }
        pair.java.run(&format!("try {kind} {name}"));
    }
}

fn our_release_wakes_java(mut pair: Pair) {
    for (kind, name) in [("lock", "plain"), ("lock", "{tag}:name"), ("fenced", "fenced")] {
        // Without a message, Java would sleep for the hour that the lease has left.
        let guard = pair.ours.mutex(name).lock().wait().unwrap();
        pair.java.0.tell(&format!("lock {kind} {name}"));
        pair.servers.wait_for_listener(name);
        guard.release().wait().unwrap();
        assert_eq!(pair.java.0.hear(), "done");
    }
}

fn a_release_in_java_wakes_us(mut pair: Pair) {
    let mut round = 0;
    // The fallback timer can win a round. A request that a message caused says so to the script.
    eventually("a request caused by Java's message", || {
        round += 1;
        let name = format!("round:{round}");
        let server = pair.servers.owner(&name);
        server.run(&["CONFIG", "SET", "slowlog-log-slower-than", "0"]);
        pair.java.run(&format!("lock-for-an-hour lock {name}"));
        let next = waiter(pair.ours.mutex(&name).lock());
        pair.servers.wait_for_listener(&name);
        pair.java.run(&format!("unlock lock {name}"));
        next.join().unwrap().release().wait().unwrap();
        format!("{:?}", server.query::<redis::Value>(&["SLOWLOG", "GET", "128"]))
            .contains(" 1 write 0 0 ")
    });
}

fn force_unlock_is_noticed_as_a_loss(mut pair: Pair) {
    let guard = pair.ours.mutex("forced").lock().lease(Duration::from_secs(6)).wait().unwrap();
    pair.java.run("force lock forced");
    pair.java.run("try lock forced");
    assert_eq!(guard.lost().wait(), Loss::Gone);
    assert_eq!(guard.release().wait().unwrap_err().loss(), Some(Loss::Gone));
    pair.java.run("unlock lock forced");
}

fn javas_holders_are_listed_and_can_be_removed(mut pair: Pair) {
    for kind in ["lock", "fenced", "fair", "spin", "read", "write"] {
        pair.java.run(&format!("try {kind} {kind}"));
        let locks = pair.ours.list("*").wait().unwrap();
        let [status] = &locks[..] else { panic!("{locks:?}") };
        assert_eq!((&*status.name, status.holder_count), (kind, 1));
        assert_eq!(status.holders[0].kind, HolderKind::Redisson);
        assert_eq!(pair.ours.revoke(kind).now().wait().unwrap().len(), 1);
        assert!(pair.we_could_take(kind), "{kind}");
    }
}

fn a_crash_on_either_side_frees_the_lock(mut pair: Pair) {
    // A hold that nobody renews or releases is all that a crash leaves.
    let abandoned =
        pair.ours.mutex("ours").lock().fixed_lease(Duration::from_secs(1)).wait().unwrap();
    pair.java.run("lock lock ours");
    assert_eq!(abandoned.check().unwrap_err().loss(), Some(Loss::Expired));

    let next = waiter(pair.ours.mutex("ours").lock());
    pair.servers.wait_for_listener("ours");
    pair.java.0.process.kill();
    next.join().unwrap().release().wait().unwrap();
}

fn neither_side_starves_or_loses_an_update(mut pair: Pair) {
    let server = pair.servers.owner("");
    let clients = [pair.ours.clone(), pair.ours.clone(), client(&server.url())];
    counter::loses_no_update(&mut pair.java, &clients, server.dir(), Duration::ZERO);
}

macro_rules! suite {
    ($module:ident, $major:literal, $topology:literal) => {
        suite!($module, $major, $topology: every_kind_of_lock_and_ours_exclude_each_other
            our_release_wakes_java a_release_in_java_wakes_us force_unlock_is_noticed_as_a_loss
            javas_holders_are_listed_and_can_be_removed
            a_crash_on_either_side_frees_the_lock neither_side_starves_or_loses_an_update);
    };
    ($module:ident, $major:literal, $topology:literal: $($test:ident)+) => {
        mod $module {
            $(#[test]
            fn $test() {
                super::$test(super::Pair::start($major, $topology));
            })+
        }
    };
}

suite!(version_3, 3, "single");
suite!(version_4, 4, "single");
suite!(version_3_cluster, 3, "cluster");
suite!(version_4_cluster, 4, "cluster");

use std::net::TcpStream;
use std::thread;

use leasehold_testkit::{Cluster, SentinelGroup, Server, Worker, eventually};

#[test]
fn a_server_restarts_from_its_snapshot_or_empty() {
    let mut server = Server::builder().password("secret").start();
    server.run(&["SET", "saved", "1"]);
    server.snapshot();
    server.run(&["SET", "unsaved", "1"]);
    server.restart_from_snapshot();
    assert_eq!(server.keys(), ["saved"]);
    server.restart_empty();
    assert!(server.keys().is_empty());
}

#[test]
fn a_server_outlives_its_thread_but_not_its_process() {
    if let Some([_]) = Worker::args() {
        let server = thread::spawn(Server::start).join().unwrap();
        server.run(&["PING"]);
        Worker::say(&server.addr().to_string());
        Worker::say(server.dir().to_str().unwrap());
        Worker::listen();
        return;
    }
    let mut worker = Worker::spawn(["serve"]);
    let (addr, dir) = (worker.hear(), worker.hear());
    assert!(TcpStream::connect(&addr).is_ok());
    worker.process.kill();
    eventually("the server is gone", || TcpStream::connect(&addr).is_err());
    std::fs::remove_dir_all(dir).unwrap();
}

#[test]
fn sentinels_promote_a_replica_that_has_the_data() {
    let mut group = SentinelGroup::start(1);
    group.primary().run(&["SET", "key", "1"]);
    eventually("the write is replicated", || group.servers[1].keys() == ["key"]);
    assert_eq!(group.kill_primary(), 0);
    assert_eq!(group.primary().query::<u8>(&["INCR", "key"]), 2);
}

#[test]
fn a_cluster_spreads_keys_over_three_primaries() {
    let cluster = Cluster::start(1);
    assert_eq!(cluster.primaries().count(), 3);
    assert_eq!(["b", "c", "a"].map(|key| cluster.owner_index(key)), [0, 1, 2]);
}

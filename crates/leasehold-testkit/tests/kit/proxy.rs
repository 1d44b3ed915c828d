use std::time::{Duration, Instant};

use leasehold_testkit::{Proxy, Scope, Server, eventually};
use redis::{Commands, Connection};

fn setup() -> (Server, Proxy) {
    let server = Server::start();
    let proxy = Proxy::start(server.addr());
    (server, proxy)
}

fn connect(proxy: &Proxy) -> Connection {
    let client = redis::Client::open(proxy.url()).unwrap();
    client.get_connection().unwrap()
}

fn send_set(connection: &mut Connection, key: &str) {
    let command = redis::Cmd::set(key, 1).get_packed_command();
    connection.send_packed_command(&command).unwrap();
}

fn is_silent(connection: &mut Connection) -> bool {
    let limit = Duration::from_millis(100);
    connection.set_read_timeout(Some(limit)).unwrap();
    connection.recv_response().is_err_and(|e| e.is_timeout())
}

#[test]
fn round_trips_are_delayed_and_counted() {
    let (_server, proxy) = setup();
    let mut connection = connect(&proxy);
    proxy.set_round_trip(Duration::from_millis(1));
    let before = proxy.round_trips();
    for _ in 0..20 {
        let start = Instant::now();
        connection.ping::<()>().unwrap();
        assert!(start.elapsed() >= Duration::from_millis(1));
    }
    assert_eq!(proxy.round_trips() - before, 20);
    assert_eq!((proxy.connections(), proxy.open_connections()), (1, 1));
    drop(connection);
    eventually("the connection closes", || proxy.open_connections() == 0);
}

#[test]
fn a_reply_is_dropped_after_the_write_took_effect() {
    let (server, proxy) = setup();
    let _trap = proxy.drop_reply_to("key");
    assert!(connect(&proxy).set::<_, _, ()>("key", 1).is_err());
    assert_eq!(server.keys(), ["key"]);
}

#[test]
fn a_reply_is_held_after_the_write_took_effect() {
    let (server, proxy) = setup();
    let (mut connection, trap) = (connect(&proxy), proxy.hold_reply_to("key"));
    send_set(&mut connection, "key");
    trap.wait();
    assert_eq!(server.keys(), ["key"]);
    assert!(is_silent(&mut connection));
}

#[test]
fn a_held_request_arrives_after_the_client_hung_up() {
    let (server, proxy) = setup();
    let trap = proxy.hold_request("late");
    send_set(&mut connect(&proxy), "late");
    trap.wait();
    connect(&proxy).set::<_, _, ()>("early", 1).unwrap();
    assert_eq!(server.keys(), ["early"]);
    trap.deliver();
    eventually("the request arrives", || server.keys() == ["early", "late"]);
}

#[test]
fn a_black_hole_swallows_only_its_scope_until_healed() {
    let (server, proxy) = setup();
    let (mut plain, mut subscriber) = (connect(&proxy), connect(&proxy));
    redis::cmd("SUBSCRIBE").arg("news").exec(&mut subscriber).unwrap();
    proxy.black_hole(Scope::Subscribers);
    assert_eq!(plain.publish::<_, _, u8>("news", "x").unwrap(), 1);
    assert!(is_silent(&mut subscriber));

    proxy.black_hole(Scope::Existing);
    send_set(&mut plain, "old");
    assert!(is_silent(&mut plain));
    connect(&proxy).set::<_, _, ()>("new", 1).unwrap();
    assert_eq!(server.keys(), ["new"]);
    proxy.heal();
    eventually("the request arrives", || server.keys() == ["new", "old"]);
}

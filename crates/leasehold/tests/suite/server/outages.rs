//! A server that cannot be reached is not a lock that is busy, and deadlines hold all the same.

use std::time::Instant;

use leasehold::{Client, ErrorKind, Loss};
use leasehold_testkit::{Direction, Port, Scope, Server, Worker, eventually, soon};
use tokio::time::sleep;

use crate::support::{
    BRIEF, LONG, RENEWED, Rig, assert_fails, assert_fails_saying, assert_lost, connect, ms, secs,
    start,
};

#[tokio::test]
async fn connecting_to_nothing_is_unreachable_and_names_the_address() {
    let port = Port::reserve();
    let address = port.addr().to_string();
    let outcome = soon("it gives up", Client::connect(format!("redis://{address}"))).await;
    assert_fails_saying(outcome, ErrorKind::Unreachable, &[&address]);
}

#[tokio::test]
async fn connecting_to_a_silent_server_is_unreachable() {
    let rig = Rig::start();
    rig.server.pause();
    let outcome = soon("it gives up", Client::connect(rig.url())).await;
    assert_fails(outcome, ErrorKind::Unreachable);
}

#[tokio::test]
async fn a_lazy_client_starts_while_the_server_is_down() {
    let mut rig = Rig::start();
    rig.server.kill();
    let job = Client::connect_lazy(rig.url()).unwrap().mutex("job");
    assert_fails(job.lock().timeout(BRIEF).await, ErrorKind::Unreachable);
    let waiter = start(job.lock());
    rig.server.restart_empty();
    drop(waiter.outcome().await.unwrap());
}

#[tokio::test]
async fn an_attempt_on_a_dead_server_is_an_error_and_not_none() {
    let mut rig = Rig::start();
    let client = rig.client().await;
    rig.server.kill();
    let outcome = soon("it gives up", client.mutex("job").try_lock()).await;
    assert_fails(outcome, ErrorKind::Unreachable);
}

#[tokio::test]
async fn a_timeout_holds_while_the_server_is_silent() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    rig.proxy.black_hole(Scope::All);
    let asked = Instant::now();
    let request = client.mutex("job").lock().lease(LONG).timeout(BRIEF);
    assert_fails(soon("it gives up", request).await, ErrorKind::Unreachable);
    assert!(asked.elapsed() >= BRIEF);
}

#[tokio::test]
async fn a_wait_that_times_out_after_the_server_died_is_not_busy() {
    let mut rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let _holder = job.lock().await.unwrap();
    let waiter = start(job.lock().timeout(5 * BRIEF));
    rig.until_queued(1).await;
    rig.server.kill();
    assert_fails(waiter.outcome().await, ErrorKind::Unreachable);
}

#[tokio::test]
async fn a_wait_with_no_timeout_ends_after_a_lease_of_silence() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.proxied_client().await);
    let _holder = a.mutex("job").lock().await.unwrap();
    let waiter = start(b.mutex("job").lock().lease(BRIEF));
    rig.until_queued(1).await;
    rig.proxy.black_hole(Scope::All);
    assert_fails(waiter.outcome().await, ErrorKind::Unreachable);
}

#[tokio::test]
async fn a_wait_with_a_short_lease_outlasts_the_pauses_between_its_refreshes() {
    let rig = Rig::start();
    let job = rig.proxied_client().await.mutex("job");
    let holder = job.lock().await.unwrap();
    let waiter = start(job.lock().lease(secs(1)));
    rig.until_queued(1).await;
    sleep(secs(2)).await;
    // From now on each answer comes more than a second after the one before it.
    for delay in [100, 200] {
        rig.proxy.delay(Direction::Replies, ms(delay));
        sleep(secs(1)).await;
    }
    holder.release().await.unwrap();
    drop(waiter.outcome().await.unwrap());
}

#[tokio::test]
async fn a_waiter_that_was_frozen_does_not_blame_the_server() {
    if let Some([url]) = Worker::args() {
        let job = connect(&url).await.mutex("job");
        return drop(job.lock().lease(RENEWED).await.unwrap());
    }
    let rig = Rig::start();
    let holder = rig.client().await.mutex("job").lock().await.unwrap();
    let waiter = Worker::spawn([&rig.url()]);
    rig.until_queued(1).await;
    waiter.process.pause();
    sleep(RENEWED + BRIEF).await;
    waiter.process.resume();
    holder.release().await.unwrap();
    waiter.finish();
}

#[tokio::test]
async fn a_wait_rides_out_a_pause_of_writes() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let holder = job.lock().await.unwrap();
    let waiter = start(job.lock().timeout(LONG));
    rig.until_queued(1).await;
    rig.server.run(&["CLIENT", "PAUSE", "1500", "WRITE"]);
    holder.release().await.unwrap();
    waiter.outcome().await.unwrap().release().await.unwrap();
    rig.until_clean().await;
}

#[tokio::test]
async fn a_release_during_an_outage_is_finished_afterwards() {
    let rig = Rig::start();
    let job = rig.proxied_client().await.mutex("job");
    let guard = job.lock().lease(LONG).await.unwrap();
    let token = guard.token();
    rig.proxy.refuse();
    assert_fails(soon("it gives up", guard.release()).await, ErrorKind::Unreachable);
    rig.proxy.heal();
    let fresh = soon("the name is free", job.lock()).await.unwrap();
    assert!(fresh.token() > token);
}

#[tokio::test]
async fn releasing_an_expired_hold_needs_no_server() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().fixed_lease(BRIEF).await.unwrap();
    rig.proxy.black_hole(Scope::All);
    soon("the lease ends", guard.lost()).await;
    assert_lost(soon("it answers", guard.release()).await, Loss::Expired);
}

#[tokio::test]
async fn an_idle_client_recovers_from_connections_that_were_closed_or_forgotten() {
    let rig = Rig::start();
    let job = rig.proxied_client().await.mutex("job");
    rig.proxy.cut();
    job.try_lock().await.unwrap().unwrap().release().await.unwrap();
    rig.proxy.black_hole(Scope::Existing);
    job.try_lock().await.unwrap().unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_server_that_has_no_room_for_a_client_has_not_refused_its_password() {
    let server = Server::builder().password("secret").start();
    let mut only = server.connection().unwrap();
    redis::cmd("CONFIG").arg(&["SET", "maxclients", "1"]).exec(&mut only).unwrap();
    let job = Client::builder(server.url()).password("secret").connect_lazy().unwrap().mutex("job");
    assert_fails(job.lock().timeout(BRIEF).await, ErrorKind::Unreachable);
}

#[tokio::test]
async fn a_slow_script_is_an_outage_also_for_a_client_that_selects_a_database() {
    let server = Server::with_args(["--lua-time-limit", "1"]);
    let mut connection = server.connection().unwrap();
    let endless = redis::cmd("EVAL").arg("while true do end").arg(0).get_packed_command();
    connection.send_packed_command(&endless).unwrap();
    eventually("the server is busy", || server.try_query::<()>(&["GET", "x"]).is_err());

    let job = Client::connect_lazy(format!("{}/1", server.url())).unwrap().mutex("job");
    assert_fails(job.lock().timeout(BRIEF).await, ErrorKind::Unreachable);
    server.run(&["SCRIPT", "KILL"]);
    drop(soon("it serves again", job.lock()).await.unwrap());
}

#[tokio::test]
async fn a_connection_that_takes_longer_to_set_up_than_a_call_may_is_still_used() {
    let rig = Rig::on(Server::builder().password("secret").start());
    let _loads_the_script = connect(&format!("{}&password=secret", rig.url())).await;
    // The password and the questions about the server take a round trip each.
    rig.proxy.set_round_trip(ms(1400));
    let client = Client::builder(rig.proxy_url()).password("secret").connect_lazy().unwrap();
    let _guard = soon("it connects", client.mutex("job").lock().lease(LONG)).await.unwrap();
}

#[tokio::test]
async fn the_connection_that_waits_for_replicas_may_be_as_slow_to_set_up() {
    let rig = Rig::on(Server::builder().password("secret").start());
    let _replica = rig.server.start_replica();
    let slowly = || {
        std::thread::sleep(secs(3));
        Ok::<_, &str>((String::new(), "secret".to_owned()))
    };
    let client = Client::builder(rig.url()).credentials(slowly).connect_lazy().unwrap();
    let _guard = soon("it connects", client.mutex("job").lock().lease(LONG)).await.unwrap();
}

#[tokio::test]
async fn a_holder_outlasts_one_stalled_attempt_at_the_connection_that_waits_for_replicas() {
    let rig = Rig::start();
    let _replica = rig.server.start_replica();
    let client = connect(&rig.proxy_url()).await;
    let guard = client.mutex("job").lock().lease(secs(12)).await.unwrap();
    // Only a new connection for commands asks about memory, and the second one follows it.
    let first = rig.proxy.hold_reply_to("memory");
    rig.proxy.cut();
    first.wait();
    let second = rig.proxy.hold_reply_to("replication");
    first.deliver();
    guard.confirm().await.unwrap();
    assert!(second.is_sprung());
}

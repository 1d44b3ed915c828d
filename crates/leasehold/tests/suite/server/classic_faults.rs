//! The four faults of the lock that people make by hand from `SET name uuid NX EX`.

use leasehold::{Client, Loss};
use leasehold_testkit::{Direction, Worker, soon};
use tokio::time::sleep;

use crate::support::{BRIEF, LONG, RENEWED, Rig, assert_lost, secs, start};

#[tokio::test]
async fn taking_and_releasing_are_atomic() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let monitor = rig.monitor();

    // Whenever the key can be seen, it has its holder, its token and its expiry.
    let reply = rig.proxy.hold_reply_to("job");
    let request = start(client.mutex("job").lock());
    reply.wait();
    assert!(rig.ttl("job") <= secs(30));
    assert_eq!(rig.holds("job").len(), 1);
    reply.deliver();
    request.outcome().await.unwrap().release().await.unwrap();

    let mut commands = monitor.commands_naming("\"job\"");
    commands.retain(|command| !command.contains("\"PTTL\"") && !command.contains("\"HGETALL\""));
    assert!(commands.len() >= 2, "{commands:#?}");
    let is_script = |command: &String| command.contains("] \"EVALSHA\"");
    assert!(commands.iter().all(is_script), "{commands:#?}");
}

#[tokio::test]
async fn a_crashed_holder_does_not_keep_the_lock() {
    if let Some([url]) = Worker::args() {
        let client = Client::connect(&url).await.unwrap();
        let _guard = client.mutex("job").lock().lease(RENEWED).await.unwrap();
        Worker::say("holding");
        Worker::listen();
        return;
    }
    let rig = Rig::start();
    let mut holder = Worker::spawn([&rig.url()]);
    holder.hear();
    let waiter = start(rig.client().await.mutex("job").lock());
    rig.until_queued(1).await;
    assert!(rig.ttl("job") <= RENEWED);
    holder.process.kill();
    drop(waiter.outcome().await.unwrap());
}

#[tokio::test]
async fn the_lock_does_not_expire_under_a_working_holder() {
    let rig = Rig::start();
    let (a, b) = (rig.client().await, rig.client().await);
    let guard = a.mutex("job").lock().lease(RENEWED).await.unwrap();
    let waiter = start(b.mutex("job").lock());
    sleep(3 * RENEWED).await;
    assert!(waiter.is_pending().await);
    guard.release().await.unwrap();
    drop(waiter.outcome().await.unwrap());
}

#[tokio::test]
async fn a_late_holder_does_not_release_somebody_elses_lock() {
    let rig = Rig::start();
    let (a, b) = (rig.proxied_client().await, rig.client().await);
    let late = a.mutex("job").lock().fixed_lease(BRIEF).await.unwrap();
    let successor = soon("the lease ends", b.mutex("job").lock().lease(LONG)).await;
    let holds = rig.holds("job");

    assert_lost(late.release().await, Loss::Expired);
    a.close().await;
    assert_eq!(rig.holds("job"), holds);
    assert!(rig.ttl("job") > LONG / 2);
    successor.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_release_that_arrives_late_does_not_release_somebody_elses_lock() {
    let rig = Rig::start();
    let (a, b) = (rig.proxied_client().await, rig.client().await);
    let late = a.mutex("job").lock().fixed_lease(RENEWED).await.unwrap();
    rig.proxy.hold(Direction::Requests);
    let release = start(late.release());
    let successor = soon("the lease ends", b.mutex("job").lock()).await.unwrap();

    rig.proxy.heal();
    let _ = release.outcome().await;
    assert!(a.mutex("job").try_lock().await.unwrap().is_none());
    successor.release().await.unwrap();
}

//! Many readers or one writer.

use std::time::Instant;

use futures_util::future::{join_all, try_join_all};
use leasehold::{ErrorKind, Guard, Loss, Owner};
use leasehold_testkit::soon;
use tokio::time::sleep;

use crate::support::{BRIEF, LONG, RENEWED, Rig, assert_fails, assert_lost, ms, start};

#[tokio::test]
async fn a_writer_is_kept_out_until_every_reader_has_left() {
    let rig = Rig::start();
    let config = rig.client().await.rwlock("{app}:config");
    let first = config.read().await.unwrap();
    let second = config.try_read().await.unwrap().unwrap();
    assert!(second.token() > first.token());
    for reader in [first, second] {
        assert!(config.try_write().await.unwrap().is_none());
        reader.release().await.unwrap();
    }
    assert!(config.try_write().await.unwrap().is_some());
}

#[tokio::test]
async fn a_waiting_writer_holds_back_later_readers_until_it_gives_up() {
    let rig = Rig::start();
    let config = rig.client().await.rwlock("config");
    let _reader = config.read().await.unwrap();
    let writer = start(config.write());
    rig.until_queued(1).await;
    assert!(config.try_read().await.unwrap().is_none());
    let later = start(config.read());
    rig.until_queued(2).await;
    writer.cancel().await;
    drop(later.outcome().await.unwrap());
}

#[tokio::test]
async fn readers_that_queued_together_enter_together() {
    let rig = Rig::start();
    let config = rig.client().await.rwlock("config");
    let writer = config.write().await.unwrap();
    // More than one call of the script admits.
    let readers = start(try_join_all((0..300).map(|_| config.read().into_future())));
    rig.until_queued(300).await;
    let next_writer = start(config.write());
    rig.until_queued(301).await;

    writer.release().await.unwrap();
    let readers = readers.outcome().await.unwrap();
    assert_eq!(rig.holds("config").len(), 300);
    assert!(next_writer.is_pending().await);
    drop(readers);
    drop(next_writer.outcome().await.unwrap());
}

#[tokio::test]
async fn readers_enter_when_the_writers_lease_ends() {
    let rig = Rig::start();
    let config = rig.client().await.rwlock("config");
    let writer = config.write().fixed_lease(BRIEF).await.unwrap();
    let readers = try_join_all([(); 2].map(|()| config.read().into_future()));
    soon("both enter", readers).await.unwrap();
    assert_lost(writer.check(), Loss::Expired);
}

#[tokio::test]
async fn a_short_read_does_not_shorten_a_long_one() {
    let rig = Rig::start();
    let config = rig.client().await.rwlock("config");
    let long = config.read().fixed_lease(LONG).await.unwrap();
    let released = config.read().fixed_lease(RENEWED).await.unwrap();
    released.release().await.unwrap();
    let abandoned = config.read().fixed_lease(BRIEF).await.unwrap();
    abandoned.lost().await;

    assert_fails(config.write().timeout(BRIEF).await, ErrorKind::Busy);
    assert!(rig.ttl("config") > LONG / 2);
    long.release().await.unwrap();
    assert!(config.try_write().await.unwrap().is_some());
}

#[tokio::test]
async fn a_long_read_does_not_prolong_a_short_one() {
    let rig = Rig::start();
    let config = rig.client().await.rwlock("config");
    let asked = Instant::now();
    let _abandoned = config.read().fixed_lease(RENEWED).await.unwrap();
    let long = config.read().fixed_lease(LONG).await.unwrap();
    long.release().await.unwrap();
    assert!(rig.ttl("config") <= RENEWED);
    drop(soon("the writer enters", config.write()).await.unwrap());
    assert!(asked.elapsed() >= RENEWED - ms(1));
}

#[tokio::test]
async fn living_readers_do_not_keep_a_dead_one_alive() {
    let rig = Rig::start();
    let doomed = rig.proxied_client().await.rwlock("config");
    let config = rig.client().await.rwlock("config");
    let _dead = doomed.read().lease(RENEWED).await.unwrap();
    let living = join_all((0..10).map(|_| config.read().lease(RENEWED).into_future())).await;
    rig.proxy.refuse();
    sleep(RENEWED + ms(200)).await;
    for reader in living {
        reader.unwrap().release().await.unwrap();
    }
    assert!(config.try_write().await.unwrap().is_some());
}

#[tokio::test]
async fn a_downgrade_lets_readers_in_and_never_a_writer() {
    let rig = Rig::start();
    let config = rig.client().await.rwlock("config");
    let mut guard = config.write().lease(RENEWED).await.unwrap();
    let reader = start(config.read());
    rig.until_queued(1).await;
    let writer = start(config.write());
    rig.until_queued(2).await;

    let token = guard.token();
    guard.downgrade().await.unwrap();
    reader.outcome().await.unwrap().release().await.unwrap();
    sleep(RENEWED + ms(200)).await;
    assert!(writer.is_pending().await);
    assert_eq!(guard.token(), token);
    guard.release().await.unwrap();
    drop(writer.outcome().await.unwrap());
}

#[tokio::test]
async fn releasing_after_a_downgrade_whose_reply_was_lost_spares_other_readers() {
    let rig = Rig::start();
    let mut guard = rig.proxied_client().await.rwlock("config").write().await.unwrap();
    let reader = start(rig.client().await.rwlock("config").read());
    rig.until_queued(1).await;

    let reply = rig.proxy.hold_reply_to("config");
    tokio::select! {
        outcome = guard.downgrade() => panic!("it ended unanswered: {outcome:?}"),
        reader = reader.outcome() => {
            drop::<Guard>(guard);
            reply.deliver();
            rig.until_holds("config", 1).await;
            reader.unwrap().release().await.unwrap();
        }
    }
}

#[tokio::test]
async fn only_a_live_write_hold_can_be_downgraded() {
    let rig = Rig::start();
    let client = rig.client().await;
    let mut permit = client.semaphore("pool", 2).acquire(1).await.unwrap();
    assert_fails(permit.downgrade().await, ErrorKind::Invalid);
    permit.release().await.unwrap();

    let mut writer = client.rwlock("config").write().await.unwrap();
    rig.server.run(&["DEL", "config"]);
    assert_lost(writer.downgrade().await, Loss::Gone);
    rig.until_clean().await;
}

#[tokio::test]
async fn a_writer_may_also_read_and_the_write_hold_outlasts_the_read() {
    let rig = Rig::start();
    let (config, owner) = (rig.client().await.rwlock("config"), Owner::new());
    let write = config.write().owner(&owner).await.unwrap();
    let read = config.try_read().owner(&owner).await.unwrap().unwrap();
    read.release().await.unwrap();
    assert!(config.try_read().await.unwrap().is_none());
    write.release().await.unwrap();
    rig.until_clean().await;
}

#[tokio::test]
async fn a_read_inside_a_write_goes_on_as_a_read() {
    let rig = Rig::start();
    let (config, owner) = (rig.client().await.rwlock("config"), Owner::new());
    let write = config.write().lease(RENEWED).owner(&owner).await.unwrap();
    let read = config.read().lease(RENEWED).owner(&owner).await.unwrap();
    write.release().await.unwrap();
    drop(soon("another reader enters", config.read()).await.unwrap());
    sleep(RENEWED + ms(200)).await;
    assert!(config.try_write().await.unwrap().is_none());
    assert_fails(config.write().owner(&owner).await, ErrorKind::Invalid);
    read.release().await.unwrap();
    rig.until_clean().await;
}

#[tokio::test]
async fn a_downgrade_takes_nothing_from_another_write_guard_of_the_owner() {
    let rig = Rig::start();
    let (config, owner) = (rig.client().await.rwlock("config"), Owner::new());
    let outer = config.write().owner(&owner).await.unwrap();
    let mut inner = config.write().owner(&owner).await.unwrap();
    inner.downgrade().await.unwrap();
    assert!(config.try_read().await.unwrap().is_none());
    outer.release().await.unwrap();
    drop(soon("a reader enters", config.read()).await.unwrap());
}

#[tokio::test]
async fn a_reader_that_asks_to_write_fails_at_once_and_goes_on_reading() {
    let rig = Rig::start();
    let (config, owner) = (rig.client().await.rwlock("config"), Owner::new());
    let read = config.read().owner(&owner).await.unwrap();
    let upgrade = soon("it is refused", config.write().owner(&owner)).await;
    assert_fails(upgrade, ErrorKind::Invalid);
    read.release().await.unwrap();
}

#[tokio::test]
async fn a_reader_re_enters_past_a_waiting_writer() {
    let rig = Rig::start();
    let (config, owner) = (rig.client().await.rwlock("config"), Owner::new());
    let _outer = config.read().owner(&owner).await.unwrap();
    let _writer = start(config.write());
    rig.until_queued(1).await;
    assert!(config.try_read().owner(&owner).await.unwrap().is_some());
}

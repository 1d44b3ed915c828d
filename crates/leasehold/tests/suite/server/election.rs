//! Who leads, and following that. The contract covers campaigns themselves.

use std::time::Instant;

use futures_util::StreamExt;
use leasehold::{Changes, ErrorKind};
use leasehold_testkit::{eventually_async, soon};

use crate::support::{BRIEF, LONG, Rig, assert_fails, assert_fails_saying, ms, secs, start};

async fn next_value(changes: &mut Changes) -> Option<String> {
    let leader = soon("the leader changes", changes.changed()).await.unwrap();
    leader.map(|leader| leader.value)
}

#[tokio::test]
async fn the_leader_is_known_by_its_exact_value_and_its_token() {
    let rig = Rig::start();
    let (ours, theirs) = (rig.client().await.election("boss"), rig.client().await.election("boss"));
    for value in ["worker-7", "", "a b\n%20 revoked finished until=9", "库存\0", &"é".repeat(512)]
    {
        assert_eq!(theirs.leader().await.unwrap(), None);
        let office = ours.campaign(value).label("value=other").await.unwrap();
        let leader = theirs.leader().await.unwrap().unwrap();
        assert_eq!((&*leader.value, leader.token), (value, office.token()));
        office.confirm().await.unwrap();
        office.release().await.unwrap();
    }
    assert_fails_saying(ours.campaign("x".repeat(1025)).await, ErrorKind::Invalid, &["1024"]);
}

#[tokio::test]
async fn a_plain_holder_and_a_leader_that_has_left_do_not_lead() {
    let rig = Rig::start();
    let client = rig.client().await;
    let _plain = client.mutex("plain").lock().await.unwrap();
    let resigned = client.election("resigned").campaign("a").hold_at_least(LONG).await.unwrap();
    resigned.release().await.unwrap();
    let _revoked = client.election("revoked").campaign("a").await.unwrap();
    client.revoke("revoked").await.unwrap();
    for name in ["plain", "resigned", "revoked"] {
        assert_eq!(client.election(name).leader().await.unwrap(), None, "{name}");
        assert!(client.election(name).try_campaign("b").await.unwrap().is_none(), "{name}");
    }
}

#[tokio::test]
async fn a_follower_sees_hand_overs_new_terms_resignations_and_deaths() {
    let rig = Rig::start();
    let election = rig.client().await.election("boss");
    let mut changes = rig.client().await.election("boss").changes();
    assert_eq!(next_value(&mut changes).await, None);

    let mut office = election.campaign("a").await.unwrap();
    assert_eq!(next_value(&mut changes).await.unwrap(), "a");
    for _ in 0..2 {
        let candidate = start(election.campaign("b"));
        rig.until_queued(1).await;
        office.release().await.unwrap();
        office = candidate.outcome().await.unwrap();
        assert_eq!(next_value(&mut changes).await.unwrap(), "b");
    }
    office.release().await.unwrap();
    assert_eq!(next_value(&mut changes).await, None);

    let office = election.campaign("c").await.unwrap();
    let _nobody_renews = office.into_handle().await.unwrap();
    assert_eq!(next_value(&mut changes).await.unwrap(), "c");
    rig.server.run(&["PEXPIRE", "boss", "200"]);
    assert_eq!(next_value(&mut changes).await, None);
}

#[tokio::test]
async fn a_cancelled_wait_for_a_change_misses_nothing_and_leaves_no_subscription() {
    let rig = Rig::start();
    let election = rig.client().await.election("boss");
    let mut changes = election.changes();
    assert_eq!(next_value(&mut changes).await, None);
    assert!(tokio::time::timeout(BRIEF, changes.changed()).await.is_err());

    let _office = election.campaign("a").await.unwrap();
    drop(changes.changed());
    assert_eq!(next_value(&mut changes).await.unwrap(), "a");

    let listens = || rig.channels().iter().any(|channel| channel.contains("boss"));
    eventually_async("the follower listens", async || listens()).await;
    drop(changes);
    eventually_async("no channel of the name is left", async || !listens()).await;
}

#[tokio::test]
async fn the_stream_outlasts_an_error_and_ends_with_the_client() {
    let rig = Rig::start();
    let client = rig.client().await;
    rig.server.run(&["SET", "boss", "data"]);
    let mut changes = client.election("boss").changes();
    assert_fails(changes.next().await.unwrap(), ErrorKind::Clash);
    rig.server.run(&["DEL", "boss"]);
    assert_eq!(changes.next().await.unwrap().unwrap(), None);

    assert!(tokio::time::timeout(ms(50), changes.next()).await.is_err());
    client.close().await;
    assert_fails(soon("it ends", changes.next()).await.unwrap(), ErrorKind::Closed);
    assert!(changes.next().await.is_none());
    assert_eq!(client.election("").changes().count().await, 1);
}

#[tokio::test]
async fn a_follower_does_not_depend_on_its_look_each_second() {
    let rig = Rig::start();
    let election = rig.client().await.election("boss");
    let mut changes = rig.client().await.election("boss").changes();
    assert_eq!(next_value(&mut changes).await, None);
    let (began, mut office) = (Instant::now(), None);
    for _ in 0..40 {
        let change = start(changes.changed());
        // Its first look must come before the change, or it needs no message.
        tokio::time::sleep(ms(20)).await;
        if office.take().is_none() {
            office = Some(election.campaign("a").await.unwrap());
        }
        assert_eq!(change.outcome().await.unwrap().is_some(), office.is_some());
    }
    // Were either kind of message missing, twenty changes would take a second each.
    assert!(began.elapsed() < secs(15));
}

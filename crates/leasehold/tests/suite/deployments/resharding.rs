//! Slots that move between the nodes of a Cluster.

use leasehold::ErrorKind;
use leasehold_testkit::eventually;
use tokio::time::sleep;

use super::cluster::{bare_cluster, client_of};
use super::faults::{Contest, JOB};
use super::scene::Scene;
use crate::support::{RENEWED, assert_fails, leftovers, longest_queue, ms, secs, start};

#[tokio::test]
async fn holds_and_turns_move_with_their_slot() {
    let cluster = bare_cluster();
    let client = async || client_of(&cluster.nodes[2], "").await;
    let clients = [client().await, client().await, client().await];
    let scene = Scene::set(clients, cluster.owner(JOB)).await;
    let migration = cluster.begin_migration(JOB);
    for key in migration.keys_left() {
        migration.move_key(&key);
        sleep(ms(300)).await;
    }
    migration.finish();
    scene.play_out(cluster.owner(JOB)).await;
}

#[tokio::test]
async fn a_mutex_is_renewed_at_every_stage_of_a_slow_migration() {
    let cluster = bare_cluster();
    let client = client_of(&cluster.nodes[2], "").await;
    let holder = client.mutex(JOB).lock().lease(RENEWED).await.unwrap();
    let migration = cluster.begin_migration(JOB);
    sleep(RENEWED + ms(200)).await;
    holder.confirm().await.unwrap();
    migration.move_key(JOB);
    sleep(RENEWED + ms(200)).await;
    holder.confirm().await.unwrap();
    migration.finish();
    holder.release().await.unwrap();
}

#[tokio::test]
async fn a_release_during_a_migration_wakes_the_waiter_after_it() {
    let cluster = bare_cluster();
    let (a, b) = (client_of(&cluster.nodes[1], "").await, client_of(&cluster.nodes[2], "").await);
    let holder = a.mutex(JOB).lock().await.unwrap();
    let waiter = start(b.mutex(JOB).lock());
    eventually("it waits", || longest_queue(cluster.owner(JOB), "") == 1);
    let migration = cluster.begin_migration(JOB);
    migration.move_key(JOB);
    drop(holder);
    assert_fails(b.mutex(JOB).lock().timeout(secs(1)).await, ErrorKind::Unreachable);
    b.mutex("another slot").lock().await.unwrap().release().await.unwrap();
    migration.finish();
    waiter.outcome().await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn contenders_take_turns_while_their_slot_goes_round() {
    let cluster = bare_cluster();
    let client = async || client_of(&cluster.nodes[2], "").await;
    let contest = Contest::start([client().await, client().await]);
    for _ in 0..4 {
        contest.until_both_have_had_turns().await;
        let migration = cluster.begin_migration(JOB);
        sleep(ms(100)).await;
        migration.finish();
    }
    contest.until_both_have_had_turns().await;
    contest.finish().await;
    eventually("nothing is left", || {
        cluster.nodes.iter().all(|node| leftovers(node, "").is_empty())
    });
}

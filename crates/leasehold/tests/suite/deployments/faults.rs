//! What must hold wherever a replica can be promoted.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use leasehold::{Client, ErrorKind, Loss, Mutex};
use leasehold_testkit::{Server, eventually, eventually_async, soon};
use tokio::time::sleep;

use super::deployment::{Deployment, break_replication, has};
use super::scene::{Scene, assert_holders_hear_first, until_confirmed};
use crate::support::{
    LONG, RENEWED, Started, assert_fails, connect, leftovers, longest_queue, ms, secs, start,
};

pub(super) const JOB: &str = "{b}job";
pub(super) const OTHER: &str = "{b}other";

async fn scene<D: Deployment>() -> (D, Scene) {
    let mut servers = D::start();
    let clients = [servers.client().await, servers.client().await, servers.client().await];
    let scene = Scene::set(clients, servers.primary()).await;
    (servers, scene)
}

/// A client that has its connections open, and knows of the replica.
pub(super) async fn warm_client(servers: &impl Deployment) -> Client {
    let client = servers.client().await;
    client.mutex("{b}warm-up").lock().await.unwrap().release().await.unwrap();
    client
}

/// The new primary has no replica, and serves all the same.
pub(super) async fn holds_and_turns_survive_a_crash_of_the_primary<D: Deployment>() {
    let (mut servers, scene) = scene::<D>().await;
    servers.expect_failure();
    servers.primary().kill();
    servers.take_over();
    scene.play_out(servers.replica()).await;
    servers.client().await.mutex(JOB).lock().await.unwrap().release().await.unwrap();
}

pub(super) async fn holds_and_turns_survive_a_frozen_primary<D: Deployment>() {
    let (mut servers, scene) = scene::<D>().await;
    servers.expect_failure();
    servers.primary().pause();
    servers.take_over();
    scene.play_out(servers.replica()).await;
}

pub(super) async fn holds_and_turns_survive_a_planned_failover<D: Deployment>() {
    let (mut servers, scene) = scene::<D>().await;
    servers.begin_switch();
    servers.take_over();
    let [old, new] = servers.pair();
    eventually("the subscriptions move", || channels(old) == Some(0) && channels(new) > Some(0));
    scene.play_out(new).await;
}

/// `None` if a sentinel has had the server hang up.
fn channels(server: &Server) -> Option<usize> {
    let count = |kind| server.try_query::<Vec<String>>(&["PUBSUB", kind, "*leasehold__*"]);
    // Redis 6 has no shard channels.
    Some(count("CHANNELS").ok()?.len() + count("SHARDCHANNELS").unwrap_or_default().len())
}

/// Contenders for one name, which fail if two are inside at once or a token does not rise.
pub(super) struct Contest {
    shared: Arc<Tally>,
    contenders: Vec<Started<()>>,
}

#[derive(Default)]
struct Tally {
    is_inside: AtomicBool,
    is_over: AtomicBool,
    token: AtomicU64,
    turns: [AtomicU64; 2],
}

impl Contest {
    pub(super) fn start(clients: [Client; 2]) -> Self {
        let shared = Arc::<Tally>::default();
        let contender = |(index, client): (usize, &Client)| {
            start(contend(client.mutex(JOB), index, shared.clone()))
        };
        Self { contenders: clients.iter().enumerate().map(contender).collect(), shared }
    }

    pub(super) async fn until_both_have_had_turns(&self) {
        for (turns, contender) in self.shared.turns.iter().zip(&self.contenders) {
            let goal = turns.load(SeqCst) + 10;
            eventually_async("each has had more turns", async || {
                assert!(contender.is_pending().await, "a contender has failed");
                turns.load(SeqCst) >= goal
            })
            .await;
        }
    }

    pub(super) async fn finish(self) {
        self.shared.is_over.store(true, SeqCst);
        for contender in self.contenders {
            contender.outcome().await;
        }
    }
}

async fn contend(mutex: Mutex, index: usize, tally: Arc<Tally>) {
    while !tally.is_over.load(SeqCst) {
        let guard = mutex.lock().lease(LONG).await.unwrap();
        assert!(!tally.is_inside.swap(true, SeqCst), "two holders");
        let token = u64::from(guard.token());
        assert!(tally.token.swap(token, SeqCst) < token);
        sleep(ms(2)).await;
        guard.check().unwrap();
        tally.is_inside.store(false, SeqCst);
        tally.turns[index].fetch_add(1, SeqCst);
    }
}

pub(super) async fn contenders_take_turns_through_a_failover<D: Deployment>() {
    let mut servers = D::start();
    let contest = Contest::start([servers.client().await, servers.client().await]);
    contest.until_both_have_had_turns().await;
    servers.begin_switch();
    eventually_async("the replica takes over", async || servers.replica().is_primary()).await;
    contest.until_both_have_had_turns().await;
    contest.finish().await;
    eventually("nothing is left", || leftovers(servers.replica(), "").is_empty());
}

pub(super) async fn a_primary_that_is_cut_off_confirms_nothing<D: Deployment>() {
    let mut servers = D::start();
    let client = warm_client(&servers).await;
    let holder = client.mutex(OTHER).lock().lease(LONG).await.unwrap();
    servers.expect_failure();
    let mut old = servers.cut_off_primary();
    let request = start(client.mutex(JOB).lock().lease(LONG));
    let mut keys = || redis::cmd("KEYS").arg(JOB).query::<Vec<String>>(&mut old).unwrap();
    eventually("the old primary has written the grant", || !keys().is_empty());
    servers.take_over();

    let guard = request.outcome().await.unwrap();
    let fields: HashMap<String, String> = servers.replica().query(&["HGETALL", JOB]);
    let value = format!("token={}", guard.token());
    assert!(fields.values().any(|found| *found == value), "the old primary's grant has counted");
    until_confirmed(&holder).await;
}

pub(super) async fn a_client_that_is_cut_off_with_the_primary_gets_nothing<D: Deployment>() {
    let mut servers = D::start();
    let client = warm_client(&servers).await;
    let holder = client.mutex(OTHER).lock().lease(RENEWED).await.unwrap();
    servers.freeze_the_others();
    assert_fails(client.mutex(JOB).lock().timeout(secs(4)).await, ErrorKind::Unreachable);
    assert_eq!(soon("the lease ends", holder.lost()).await, Loss::Expired);
}

pub(super) async fn a_crashed_replica_costs_no_holder_its_lock<D: Deployment>() {
    holders_outlast::<D>(Server::kill).await;
}

pub(super) async fn a_frozen_replica_costs_no_holder_its_lock<D: Deployment>() {
    holders_outlast::<D>(|replica| replica.pause()).await;
}

/// A default lease has 20 s left when it is renewed, which is as long as a test waits.
async fn holders_outlast<D: Deployment>(fault: fn(&mut Server)) {
    let mut servers = D::start();
    let client = servers.client().await;
    let holder = client.mutex(JOB).lock().await.unwrap();
    fault(servers.replica());
    until_confirmed(&holder).await;
    holder.release().await.unwrap();
    soon("grants go on", client.mutex(JOB).lock()).await.unwrap().release().await.unwrap();
}

pub(super) async fn a_release_that_the_failover_lost_is_repeated<D: Deployment>() {
    let mut servers = D::start();
    let client = servers.client().await;
    let guard = client.mutex(JOB).lock().lease(LONG).await.unwrap();
    servers.expect_failure();
    break_replication(servers.replica());
    guard.release().await.unwrap();
    servers.primary().kill();
    assert!(has(servers.replica(), JOB));
    servers.take_over();
    drop(soon("the name is free", servers.client().await.mutex(JOB).lock()).await.unwrap());
}

pub(super) async fn a_grant_whose_reply_is_lost_makes_one_hold<D: Deployment>() {
    let mut servers = D::start();
    let client = warm_client(&servers).await;
    // The reply is kept back for as long as the replica does not acknowledge.
    servers.replica().pause();
    let request = start(client.mutex(JOB).lock().lease(LONG));
    eventually("the grant is written", || has(servers.primary(), JOB));
    servers.primary().run(&["CLIENT", "KILL", "USER", "app"]);
    servers.replica().resume();
    request.outcome().await.unwrap().release().await.unwrap();
    assert!(servers.client().await.mutex(JOB).try_lock().await.unwrap().is_some());
}

pub(super) async fn a_waiter_enters_though_every_message_is_lost<D: Deployment>() {
    let mut servers = D::start();
    let holder = servers.client().await.mutex(JOB).lock().lease(LONG).await.unwrap();
    let waiter = start(servers.client().await.mutex(JOB).lock());
    eventually("it waits", || longest_queue(servers.primary(), "") == 1);
    // Subscribing still works, so the waiter has no cause to poll.
    servers.primary().run(&["ACL", "SETUSER", "app", "-@pubsub", "+subscribe", "+unsubscribe"]);
    holder.release().await.unwrap();
    waiter.outcome().await.unwrap().release().await.unwrap();
}

/// The primary is back, and empty, before anybody would replace it.
pub(super) async fn after_a_restart_holders_hear_before_anyone_else_enters<D: Deployment>() {
    let mut servers = D::start();
    let clients = [connect(&servers.url()).await, connect(&servers.url()).await];
    assert_holders_hear_first(clients, || servers.primary().restart_empty()).await;
}

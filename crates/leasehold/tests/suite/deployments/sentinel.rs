//! Servers that sentinels watch.

use leasehold::{Client, ErrorKind};
use leasehold_testkit::{Port, Proxy, SentinelGroup, Server, eventually, soon};
use tokio::time::sleep;

use super::deployment::{Deployment, has, settings};
use super::faults::{JOB, OTHER, warm_client};
use crate::support::{LONG, assert_fails, assert_fails_saying, connect, ms, secs};

faults!(SentinelGroup);

const SERVICE: &str = SentinelGroup::SERVICE;

impl Deployment for SentinelGroup {
    fn start() -> Self {
        let group = SentinelGroup::start_with(1, settings(), "");
        group.set_down_after(secs(30));
        group
    }

    fn address(&self) -> String {
        SentinelGroup::url(self)
    }

    fn pair(&mut self) -> [&mut Server; 2] {
        self.servers.get_disjoint_mut([0, 1]).unwrap()
    }

    fn expect_failure(&self) {
        self.set_down_after(secs(2));
    }

    fn begin_switch(&mut self) {
        eventually("a sentinel finds a fit replica", || {
            self.sentinels[0].try_query::<()>(&["SENTINEL", "FAILOVER", SERVICE]).is_ok()
        });
    }

    fn freeze_the_others(&mut self) {
        self.sentinels.iter().chain(&self.servers[1..]).for_each(Server::pause);
    }
}

fn group() -> SentinelGroup {
    Deployment::start()
}

#[tokio::test]
async fn locks_work_while_every_sentinel_is_down() {
    let mut group = group();
    let client = warm_client(&group).await;
    let holder = client.mutex(JOB).lock().await.unwrap();
    group.sentinels.iter_mut().for_each(Server::kill);
    holder.confirm().await.unwrap();
    holder.release().await.unwrap();
    client.mutex(JOB).lock().await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_failover_is_followed_through_sentinels_that_the_url_leaves_out() {
    let mut group = group();
    let (nobody, listed) = (Port::reserve(), group.sentinels[2].addr());
    let url = format!("redis+sentinel://{}, {listed}/{SERVICE}/?restart_grace=0", nobody.addr());
    let holder = connect(&url).await.mutex(JOB).lock().lease(LONG).await.unwrap();
    group.sentinels[2].kill();
    // One that is slow for a while is not forgotten, nor is the one that answers meanwhile.
    group.sentinels[1].pause();
    sleep(ms(1200)).await;
    group.sentinels[1].resume();
    group.expect_failure();
    group.kill_primary();
    super::scene::until_confirmed(&holder).await;
}

/// That sentinel may be promoting the replica by itself, and the others would not know yet.
#[tokio::test]
async fn no_replica_is_excused_while_a_live_sentinel_does_not_report() {
    for silence in [|replica: &mut Server| replica.pause(), Server::kill] {
        let mut group = group();
        drop(warm_client(&group).await);
        group.sentinels[0].run(&["ACL", "SETUSER", "default", "-sentinel|myid"]);
        silence(&mut group.servers[1]);
        let job = group.client().await.mutex(JOB);
        assert_fails(job.lock().timeout(secs(3)).await, ErrorKind::Unreachable);

        group.sentinels[0].kill();
        drop(soon("the others vouch for the primary", job.lock()).await.unwrap());
    }
}

#[tokio::test]
async fn no_count_of_replicas_confirms_a_grant_while_the_primary_is_being_replaced() {
    let mut group = group();
    drop(warm_client(&group).await);
    // The promotion never happens, so the failover stays in progress.
    group.sentinels[0].run(&["SENTINEL", "SET", SERVICE, "failover-timeout", "60000"]);
    group.servers[1].run(&["ACL", "SETUSER", "default", "-slaveof", "-replicaof"]);
    group.begin_switch();

    let job = group.client().await.mutex(JOB);
    assert_fails(job.lock().timeout(secs(2)).await, ErrorKind::Unreachable);
}

#[tokio::test]
async fn a_distant_sentinel_does_not_keep_a_dead_replica_from_being_left_out() {
    let mut group = group();
    let proxy = Proxy::start(group.sentinels[0].addr());
    proxy.set_round_trip(ms(400));
    let [near, other] = [1, 2].map(|index| Proxy::start(group.sentinels[index].addr()));
    for from in [&near, &other] {
        from.translate(group.sentinels[0].addr(), proxy.addr());
    }
    let hosts = [&proxy, &near, &other].map(|proxy| proxy.addr().to_string()).join(",");
    let client = connect(&format!("redis+sentinel://{hosts}/{SERVICE}?restart_grace=0")).await;
    group.servers[1].kill();
    drop(soon("the replica is left out", client.mutex(JOB).lock()).await.unwrap());
}

#[tokio::test]
async fn a_new_client_goes_on_asking_the_sentinels_while_it_holds() {
    let server = Server::start();
    let config = format!("sentinel monitor {SERVICE} 127.0.0.1 {} 1", server.port());
    let sentinel = Server::builder().sentinel(&config).start();
    let proxy = Proxy::start(sentinel.addr());
    let url = format!("redis+sentinel://{}/{SERVICE}?restart_grace=0", proxy.addr());
    let _guard = Client::connect_lazy(url).unwrap().mutex(JOB).lock().lease(LONG).await.unwrap();

    eventually("it asks again", || proxy.round_trips() >= 3);
    // Ten heartbeats would find the layout old, and ask for that reason.
    let calls = server.info("cmdstat_evalsha").unwrap();
    let calls: u32 = calls.split(['=', ',']).nth(1).unwrap().parse().unwrap();
    assert!(calls < 9, "{calls}");
}

/// What the client last heard was that there is no replica to wait for.
#[tokio::test]
async fn a_client_that_slept_through_a_failover_gets_nothing_from_the_old_primary() {
    let mut group = SentinelGroup::start_with(0, settings(), "");
    group.set_down_after(secs(30));
    let (informed, cut_off) = (group.client().await, group.client().await);
    for client in [&informed, &cut_off] {
        client.mutex(JOB).lock().lease(secs(3)).await.unwrap().release().await.unwrap();
    }
    let idle = sleep(secs(9));
    sleep(secs(4)).await;
    group.servers.push(group.servers[0].start_replica());
    for sentinel in &group.sentinels {
        eventually("the sentinels find the replica", || {
            format!("{:?}", sentinel.query::<redis::Value>(&["SENTINEL", "REPLICAS", SERVICE]))
                .contains("master-link-status")
        });
    }
    group.expect_failure();
    let _old = group.cut_off_primary();
    group.take_over();
    eventually("the sentinels agree", || group.primary_index() == 1);
    idle.await;

    let _guard = soon("it is granted", informed.mutex(JOB).lock()).await.unwrap();
    assert!(has(group.replica(), JOB), "the old primary's grant has counted");
    group.sentinels.iter_mut().for_each(Server::kill);
    assert_fails(cut_off.mutex(OTHER).lock().timeout(secs(3)).await, ErrorKind::Unreachable);
}

#[tokio::test]
async fn sentinels_and_servers_have_credentials_of_their_own() {
    let server = Server::builder().password("for-data").start();
    let config = format!(
        "requirepass for-sentinels\nsentinel monitor {SERVICE} 127.0.0.1 {} 1\n\
         sentinel auth-pass {SERVICE} for-data\n",
        server.port()
    );
    let sentinel = Server::builder().sentinel(&config).start();
    let url = |password: &str, query: &str| {
        let sentinel = sentinel.addr();
        format!("redis+sentinel://:{password}@{sentinel}/{SERVICE}/3?restart_grace=0&{query}")
    };
    let client = connect(&url("for-data", "sentinel_password=for-sentinels")).await;
    let _guard = client.mutex(JOB).lock().await.unwrap();
    assert!(server.info("db3").is_some());

    let manual = include_str!("../../../../../docs/topologies.md");
    let acl = manual.lines().find(|line| line.starts_with("ACL SETUSER")).unwrap();
    let mut admin = sentinel.connection().unwrap();
    redis::cmd("AUTH").arg("for-sentinels").exec(&mut admin).unwrap();
    redis::Cmd::new().arg(acl.split(' ').collect::<Vec<_>>()).exec(&mut admin).unwrap();
    let client =
        connect(&url("for-data", "sentinel_username=locks&sentinel_password=SECRET")).await;
    assert!(client.mutex(JOB).try_lock().await.unwrap().is_none());

    for (url, cause) in [
        (url("for-sentinels", ""), "sentinel_password"),
        (url("for-data", "sentinel_password=for-data"), "sentinel_password"),
        (url("for-nobody", "sentinel_password=for-sentinels"), &server.addr().to_string()),
    ] {
        let message = assert_fails(Client::connect(url).await, ErrorKind::Denied);
        assert!(message.contains(cause) && !message.contains("for-"), "{message}");
    }
}

#[tokio::test]
async fn mistakes_in_the_url_are_named() {
    let server = Server::start();
    let config = format!("sentinel monitor {SERVICE} 127.0.0.1 {} 1", server.port());
    let sentinel = Server::builder().sentinel(&config).start();
    let (sentinel, server) = (sentinel.addr(), server.addr());
    for (url, cause) in [
        (format!("redis+sentinel://{sentinel}"), "/SERVICE"),
        (format!("redis+sentinel:///{SERVICE}"), "/SERVICE"),
        (format!("redis+sentinel://{sentinel}/other"), "no service \"other\""),
        (format!("redis+sentinel://{server}/{SERVICE}"), "is not a sentinel"),
        (format!("redis://{sentinel}"), "redis+sentinel://"),
    ] {
        assert_fails_saying(Client::connect(url).await, ErrorKind::Invalid, &[cause]);
    }
}

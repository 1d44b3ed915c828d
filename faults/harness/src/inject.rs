//! Causing each kind of fault, and healing it.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use leasehold_faults_workload::protocol::{MILLISECOND, SECOND, duration};
use leasehold_testkit::{Direction, Proxy, Scope, Server, within};

use crate::crew::Crew;
use crate::schedule::Kind;
use crate::site::{Servers, Site, move_slot};
use crate::tasks::{HOSTS, JOB_LEASE, LONG_LEASE, Mix, SHORT_LEASE, names};

/// In milliseconds. Some outages outlast a short lease, and most do not.
const OUTAGE: Range<i64> = 50..2600;
const MOMENT: Range<i64> = 0..400;
/// A sentinel that is stopped for 2 s distrusts its clock, and does nothing for 30 s.
const SENTINEL_PAUSE: Range<i64> = 50..1200;

pub(crate) struct Injector<'a> {
    pub(crate) site: &'a mut Site,
    pub(crate) crew: &'a mut Crew,
    pub(crate) random: Rng,
}

impl Injector<'_> {
    /// Returns what was struck, once the fault has healed and the topology is whole.
    pub(crate) fn inject(&mut self, kind: Kind) -> String {
        use Kind::*;
        self.crew.linger(true);
        let target = match kind {
            KillCommand | PauseCommand if !self.crew.runners.is_empty() => {
                self.strike_command(kind)
            }
            KillWorker | KillCommand | PauseWorker | PauseCommand | StallWorker | StepClock => {
                self.strike_worker(kind)
            }
            CutLinks | RefuseLinks | BlackHole | StaleLinks | LoseMessages | LoseReplies
            | Delay => self.strike_links(kind),
            PauseServer | KillSpare | FlushScripts | Reshard => self.strike_servers(kind),
            RestartEmpty | RestartStale | RestartSaved | FillMemory => self.strike_primary(kind),
            KillPrimary | FreezePrimary | IsolatePrimary | Switchover => self.fail_over(kind),
        };
        self.site.servers.settle();
        self.crew.linger(false);
        target
    }

    fn strike_worker(&mut self, kind: Kind) -> String {
        let index = self.random.usize(..HOSTS);
        let host = &mut self.crew.hosts[index];
        match kind {
            Kind::KillWorker | Kind::KillCommand => host.kill_and_restart(),
            Kind::StepClock => {
                let before = self.crew.feed.heard().clocks[index];
                host.set_clock(self.random.i64(-86_400..86_400));
                let has_jumped = || self.crew.feed.heard().clocks[index] != before;
                assert!(within(Duration::from_secs(10), has_jumped), "libfaketime has no effect");
            }
            _ => {
                host.process.pause();
                if kind == Kind::StallWorker {
                    wait(&mut self.random, OUTAGE);
                } else {
                    let before = self.crew.feed.heard().history.updates.len();
                    outlast(SHORT_LEASE);
                    // However slow the machine, it wakes only after others have written.
                    within(Duration::from_secs(2), || self.crew.feed.has_all_updated(before));
                }
                host.process.resume();
            }
        }
        format!("host {index}")
    }

    /// Its job would work on, so the fault lasts until the lock has gone to someone else.
    fn strike_command(&mut self, kind: Kind) -> String {
        let index = self.crew.busy_runner();
        self.crew.runners[index].strike(|process| {
            if kind == Kind::KillCommand {
                process.kill();
                outlast(JOB_LEASE);
            } else {
                process.pause();
                outlast(JOB_LEASE);
                process.resume();
            }
        });
        format!("host {index}")
    }

    /// Between one host or all, and one primary or all servers.
    fn strike_links(&mut self, kind: Kind) -> String {
        let (site, random) = (&*self.site, &mut self.random);
        let host = (random.u8(..3) > 0).then(|| random.usize(..HOSTS));
        let server = random.bool().then(|| site.servers.any_primary(random));
        let links: Vec<_> =
            pick(&site.links, host).iter().flat_map(|to| pick(to, server)).collect();
        let each = |action: &dyn Fn(&Proxy)| links.iter().for_each(|link| action(link));
        match kind {
            Kind::CutLinks => each(&Proxy::cut),
            Kind::LoseReplies => {
                each(&|link| link.hold(Direction::Replies));
                wait(random, MOMENT);
                each(&Proxy::cut);
            }
            _ => {
                let round_trip = duration(random.i64(20..800) * MILLISECOND);
                each(&|link| match kind {
                    Kind::RefuseLinks => link.refuse(),
                    Kind::StaleLinks => link.black_hole(Scope::Existing),
                    Kind::LoseMessages => link.black_hole(Scope::Subscribers),
                    Kind::Delay => link.set_round_trip(round_trip),
                    _ => link.black_hole(Scope::All),
                });
                wait(random, OUTAGE);
                if kind == Kind::LoseMessages && random.bool() {
                    site.servers.data().iter().for_each(drop_subscribers);
                }
            }
        }
        each(&|link| link.set_round_trip(Duration::ZERO));
        each(&Proxy::heal);
        format!("{} to {}", one_or_all("host", host), one_or_all("server", server))
    }

    fn strike_servers(&mut self, kind: Kind) -> String {
        let (servers, random) = (&mut self.site.servers, &mut self.random);
        let index = match (kind, &*servers) {
            (Kind::Reshard, Servers::Cluster(cluster)) => {
                let name = random.choice(names(Mix::Light, LONG_LEASE)).expect("there are names");
                move_slot(cluster, &name, || wait(random, MOMENT));
                return format!("the slot of {name}");
            }
            (Kind::KillSpare, _) => {
                let index = servers.any_spare(random);
                // A hold may need this very member's copy. `RestartEmpty` is what takes that away.
                if matches!(servers, Servers::Independent(_)) {
                    shut_down(servers.get(index));
                    wait(random, OUTAGE);
                    servers.get(index).restart_from_snapshot();
                } else {
                    servers.get(index).kill();
                    wait(random, OUTAGE);
                    servers.get(index).restart_empty();
                }
                Some(index)
            }
            (Kind::PauseServer, _) => {
                let index = random.usize(..servers.all().count());
                let length = if index < servers.data().len() { OUTAGE } else { SENTINEL_PAUSE };
                servers.get(index).pause();
                wait(random, length);
                servers.get(index).resume();
                Some(index)
            }
            _ => {
                servers.data().iter().for_each(|server| server.run(&["SCRIPT", "FLUSH"]));
                None
            }
        };
        one_or_all("server", index)
    }

    fn strike_primary(&mut self, kind: Kind) -> String {
        let index = self.site.servers.any_primary(&mut self.random);
        let server = self.site.servers.get(index);
        match kind {
            Kind::FillMemory => {
                server.run(&["CONFIG", "SET", "maxmemory", "1"]);
                let length = if self.random.bool() { MOMENT } else { OUTAGE };
                wait(&mut self.random, length);
                server.run(&["CONFIG", "SET", "maxmemory", self.site.maxmemory]);
            }
            Kind::RestartStale => {
                server.snapshot();
                wait(&mut self.random, 0..1500);
                server.restart_from_snapshot();
            }
            Kind::RestartSaved => {
                shut_down(server);
                server.restart_from_snapshot();
            }
            _ => {
                server.kill();
                wait(&mut self.random, MOMENT);
                server.restart_empty();
            }
        }
        format!("server {index}")
    }

    fn fail_over(&mut self, kind: Kind) -> String {
        let (servers, random) = (&mut self.site.servers, &mut self.random);
        let index = servers.any_primary(random);
        let replicas = servers.replicas_of(index);
        match kind {
            Kind::KillPrimary => servers.get(index).kill(),
            Kind::FreezePrimary => servers.get(index).pause(),
            Kind::IsolatePrimary => servers.isolate(index, true),
            _ => servers.switch_over(&replicas, random.bool()),
        }
        servers.wait_for_promotion(&replicas);
        wait(random, 0..1000);
        match kind {
            Kind::KillPrimary => servers.get(index).restart_empty(),
            Kind::FreezePrimary => servers.get(index).resume(),
            Kind::IsolatePrimary => servers.isolate(index, false),
            _ => {}
        }
        format!("server {index}")
    }
}

fn shut_down(server: &Server) {
    // It hangs up in place of a reply.
    let _ = server.try_query::<()>(&["SHUTDOWN", "SAVE"]);
}

/// Their clients must subscribe anew, and never get what was published meanwhile.
fn drop_subscribers(server: &Server) {
    server.run(&["CLIENT", "KILL", "TYPE", "pubsub", "USER", "default"]);
}

fn wait(random: &mut Rng, milliseconds: Range<i64>) {
    std::thread::sleep(duration(random.i64(milliseconds) * MILLISECOND));
}

fn outlast(lease: i64) {
    std::thread::sleep(duration(lease + SECOND));
}

fn pick<T>(all: &[T], one: Option<usize>) -> &[T] {
    one.map_or(all, |index| &all[index..=index])
}

fn one_or_all(what: &str, one: Option<usize>) -> String {
    one.map_or(format!("every {what}"), |index| format!("{what} {index}"))
}

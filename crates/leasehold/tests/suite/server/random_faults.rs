//! Contenders on a network that fails at random.

use std::cell::{Cell, RefCell};

use fastrand::Rng;
use futures_util::future::{join, join_all};
use leasehold::{Client, ErrorKind, Lease};
use leasehold_testkit::{Direction, Proxy, Scope};
use tokio::time::{sleep, timeout};

use crate::support::{Primitive, Rig, connect, ms, secs};

const GRANTS: usize = 70;

async fn misbehave(proxy: &Proxy, referee: &Referee, mut random: Rng) {
    while !referee.has_seen_enough() {
        match random.u8(..7) {
            0 => proxy.cut(),
            1 => proxy.refuse(),
            2 => proxy.hold(Direction::Requests),
            3 => proxy.hold(Direction::Replies),
            4 => proxy.black_hole(Scope::Existing),
            5 => proxy.black_hole(Scope::Subscribers),
            _ => proxy.set_round_trip(ms(random.u64(..20))),
        }
        sleep(ms(random.u64(..400).min(random.u64(..400)))).await;
        proxy.heal();
        sleep(ms(random.u64(..400))).await;
    }
}

#[derive(Default)]
struct Referee {
    holders: RefCell<Vec<(Primitive, Lease)>>,
    grants: Cell<usize>,
}

impl Referee {
    fn has_seen_enough(&self) -> bool {
        self.grants.get() >= GRANTS
    }

    fn enter(&self, primitive: Primitive, lease: Lease) {
        let mut holders = self.holders.borrow_mut();
        holders.retain(|(_, lease)| lease.check().is_ok());
        for (other, earlier) in &*holders {
            let both_read = matches!((primitive, other), (Primitive::Read, Primitive::Read));
            assert!(both_read || lease.check().is_err(), "{lease:?} beside {earlier:?}");
        }
        holders.push((primitive, lease));
        self.grants.set(self.grants.get() + 1);
    }

    async fn contend(&self, client: &Client, mut random: Rng) {
        while !self.has_seen_enough() {
            let primitive = random.choice(Primitive::ALL).unwrap();
            let request = primitive.request(client, "job").lease(ms(random.u64(100..300)));
            match timeout(ms(random.u64(..600)), request.timeout(secs(60))).await {
                Ok(Ok(guard)) => {
                    self.enter(primitive, guard.lease());
                    sleep(ms(if random.u8(..20) == 0 { 300 } else { 2 })).await;
                }
                Ok(Err(error)) => assert_eq!(error.kind(), ErrorKind::Unreachable, "{error}"),
                Err(_cancelled) => {}
            }
        }
    }
}

#[tokio::test]
async fn conflicting_guards_are_never_valid_together_and_nothing_is_left() {
    let rig = Rig::start();
    let seed = fastrand::u64(..);
    println!("seed: {seed}");
    let random = RefCell::new(Rng::with_seed(seed));
    let fork = || random.borrow_mut().fork();
    let proxies = [(); 3].map(|()| Proxy::start(rig.server.addr()));
    let urls = proxies.each_ref().map(|proxy| format!("{}?restart_grace=0", proxy.url()));
    let clients = join_all(urls.iter().map(|url| connect(url))).await;

    let referee = Referee::default();
    let contenders = clients.iter().cycle().take(9).map(|client| referee.contend(client, fork()));
    let faults = proxies.iter().map(|proxy| misbehave(proxy, &referee, fork()));
    join(join_all(contenders), join_all(faults)).await;
    rig.until_clean().await;
}

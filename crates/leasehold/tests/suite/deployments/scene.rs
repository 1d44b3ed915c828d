//! Holders and waiters of every primitive, for a fault to strike.

use leasehold::{Client, Error, ErrorKind, Guard, Loss};
use leasehold_testkit::{Server, eventually_async};

use crate::support::{LONG, Primitive, Started, assert_lost, start};

/// For each primitive a holder, and two waiters in a known order. All names share one slot.
pub(super) struct Scene(Vec<Line>);

struct Line {
    name: String,
    holder: Guard,
    waiters: Vec<Started<Result<Guard, Error>>>,
}

impl Scene {
    pub(super) const TAG: &str = "{b}";

    pub(super) async fn set(clients: [Client; 3], primary: &Server) -> Self {
        let [holders, rivals @ ..] = &clients;
        let mut lines = Vec::new();
        for primitive in Primitive::ALL {
            let name = format!("{}{primitive:?}", Self::TAG);
            let holder = primitive.request(holders, &name).lease(LONG).await.unwrap();
            let mut line = Line { name, holder, waiters: Vec::new() };
            for client in rivals {
                line.waiters.push(start(primitive.rival().request(client, &line.name).lease(LONG)));
                line.until_queued(primary).await;
            }
            lines.push(line);
        }
        Self(lines)
    }

    /// Checks that every holder still holds, and that the waiters then enter in their order.
    pub(super) async fn play_out(self, primary: &Server) {
        for line in &self.0 {
            until_confirmed(&line.holder).await;
        }
        for line in self.0 {
            line.until_queued(primary).await;
            let mut holder = line.holder;
            for waiter in line.waiters {
                assert!(waiter.is_pending().await, "{} has two holders", line.name);
                let token = holder.token();
                holder.release().await.unwrap();
                holder = waiter.outcome().await.unwrap();
                assert!(holder.token() > token);
            }
            holder.release().await.unwrap();
        }
    }
}

impl Line {
    async fn until_queued(&self, primary: &Server) {
        let side = format!("{}:leasehold__queue", self.name);
        let are_queued = async || {
            // Entries that have lapsed are still there until a script meets them.
            let (now, _): (u64, u64) = primary.query(&["TIME"]);
            let alive = ["ZCOUNT", &side, "-inf", &format!("-{}", (now + 2) * 1000)];
            primary.query::<usize>(&alive) == self.waiters.len()
        };
        eventually_async(&format!("all wait for {}", self.name), are_queued).await;
    }
}

/// Waits until a renewal has counted. Panics if the hold is lost.
pub(super) async fn until_confirmed(guard: &Guard) {
    eventually_async("a renewal counts", async || match guard.confirm().await {
        Ok(()) => true,
        Err(error) if error.kind() == ErrorKind::Unreachable => false,
        Err(error) => panic!("{error}"),
    })
    .await;
}

/// Checks that, when `forget` has wiped their server, holders hear before their rivals enter.
pub(super) async fn assert_holders_hear_first(clients: [Client; 2], forget: impl FnOnce()) {
    let [holders, rivals] = &clients;
    let mut pairs = Vec::new();
    for primitive in Primitive::ALL {
        let name = format!("{}{primitive:?}", Scene::TAG);
        let holder = primitive.request(holders, &name).lease(LONG).await.unwrap();
        let (lease, rival) = (holder.lease(), primitive.rival().request(rivals, &name));
        pairs.push((holder, start(async move { (rival.await, lease.check()) })));
    }
    forget();
    for (holder, waiter) in pairs {
        let (successor, holders_view) = waiter.outcome().await;
        assert_lost(holders_view, Loss::Gone);
        assert!(successor.unwrap().token() > holder.token());
    }
}

//! Taking a lock with any settings, holding it, and giving it up in any way.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{join, select};

use super::{Actor, ELECTION, OnDrop};
use crate::simulation::referee::Grant;
use crate::simulation::scene::{chance, ms, pick, up_to};
use crate::{Error, ErrorKind, Guard, Lease, Loss, Mode, Owner, Request, RunError};

/// How late a deadline may be noticed, beside what the clock's drift adds.
const TIMER_SLACK: Duration = ms(5);
/// A timeout shorter than this can end before the first reply.
const FIRST_REPLY: Duration = ms(30);

#[derive(Clone, Debug)]
struct Order<'a> {
    operation: u64,
    asked_at: Duration,
    names: &'a [&'static str],
    mode: Mode,
    lease: Duration,
    is_fixed: bool,
    max_hold: Option<Duration>,
    at_least: Duration,
    timeout: Option<Duration>,
    has_owner: bool,
}

impl Actor {
    pub(super) async fn lock(&self, names: &[&'static str], mode: Mode) {
        let mut order = self.order(names, mode);
        if chance(0.05) {
            order.at_least =
                up_to(order.lease.min(ms(500)) * 2).min(self.scene.plan.longest_lease());
        }
        let moves = chance(0.04);
        let lingers = order.at_least.max(if moves { order.lease } else { Duration::ZERO });
        let _uses = Vec::from_iter(names.iter().map(|name| self.using(name, lingers)));
        if chance(0.15) {
            self.run(&order).await;
        } else if let Some(guard) = self.acquire(&order, self.request(&order)).await {
            self.hold(&order, guard, moves).await;
        }
    }

    /// Two requests of one owner, the second at any stage of the first.
    pub(super) async fn reenter(&self, name: &'static str, mode: impl Fn() -> Mode) {
        let (names, owner, _use) = ([name], Owner::new(), self.using(name, Duration::ZERO));
        let first = Order { has_owner: true, ..self.order(&names, mode()) };
        let second = Order { mode: mode(), ..first.clone() };
        let take = async |order: &Order, delay| {
            self.scene.sleep(delay).await;
            if let Some(guard) = self.acquire(order, self.request(order).owner(&owner)).await {
                self.hold(order, guard, false).await;
            }
        };
        let delay = up_to(ms(pick(&[0, 5, 200])));
        let first = async {
            if chance(0.8) {
                take(&first, Duration::ZERO).await;
            } else {
                self.abandon(take(&first, Duration::ZERO)).await;
            }
        };
        join(first, take(&second, delay)).await;
    }

    fn order<'a>(&self, names: &'a [&'static str], mode: Mode) -> Order<'a> {
        Order {
            operation: self.scene.referee().tally.operations,
            asked_at: self.scene.now(),
            names,
            mode,
            lease: pick(&self.scene.plan.leases),
            is_fixed: chance(0.1),
            max_hold: chance(0.08).then(|| ms(100) + up_to(ms(1000))),
            at_least: Duration::ZERO,
            timeout: chance(0.25).then(|| up_to(ms(pick(&[0, 0, 50, 500, 5000])))),
            has_owner: false,
        }
    }

    fn request(&self, order: &Order) -> Request<Guard> {
        self.scene.note(format_args!("p{} asks {order:?}", self.process));
        let client = &self.client;
        let mut request = match (order.names, order.mode) {
            ([ELECTION], _) => client.election(ELECTION).campaign(format!("p{}", self.process)),
            ([name], Mode::Write) if chance(0.5) => client.mutex(name).lock(),
            ([name], Mode::Write) => client.rwlock(name).write(),
            ([name], Mode::Read) => client.rwlock(name).read(),
            ([name], Mode::Permits { count, limit }) => {
                client.semaphore(name, limit).acquire(count)
            }
            (names, _) => client.mutexes(names).lock(),
        };
        request = match order.is_fixed {
            true => request.fixed_lease(order.lease),
            false => request.lease(order.lease),
        };
        if let Some(longest) = order.max_hold {
            request = request.max_hold(longest);
        }
        if let Some(timeout) = order.timeout {
            request = request.timeout(timeout);
        }
        request.hold_at_least(order.at_least)
    }

    async fn acquire(&self, order: &Order<'_>, request: Request<Guard>) -> Option<Guard> {
        let started = self.scene.now();
        request.await.inspect_err(|error| self.check_refusal(order, started, error)).ok()
    }

    async fn run(&self, order: &Order<'_>) {
        let work = async |lease: Lease| {
            let _shown = self.show(order, &lease);
            self.scene.sleep(work_time(order)).await;
            Ok::<_, ()>(())
        };
        match self.request(order).run(work).await {
            Err(RunError::NotStarted(error)) => self.check_refusal(order, order.asked_at, &error),
            Err(RunError::Interrupted(loss) | RunError::FinishedAfterLoss { loss, .. }) => {
                self.check_loss(order, loss);
            }
            Ok(()) | Err(RunError::Failed(())) => {}
        }
    }

    async fn hold(&self, order: &Order<'_>, mut guard: Guard, moves: bool) {
        let (numbers, shown) = self.show(order, &guard.lease());
        let check = |result: crate::Result<()>| match result.as_ref().map_err(Error::loss) {
            Ok(()) => {}
            Err(Some(loss)) => self.check_loss(order, loss),
            Err(None) => self.explain(&result.unwrap_err(), order.asked_at),
        };
        if chance(0.1) {
            check(guard.confirm().await);
        }
        if order.mode == Mode::Write && order.at_least.is_zero() && chance(0.1) {
            self.scene.note(format_args!("p{} downgrades {}", self.process, guard.token()));
            numbers.iter().for_each(|number| self.scene.referee().downgraded(*number));
            let downgraded = guard.downgrade();
            if chance(0.5) {
                check(downgraded.await);
            }
        }
        let work = pin!(self.scene.sleep(work_time(order)));
        // Some holders do not listen, and keep their guard after its loss.
        if chance(0.7) {
            select(work, guard.lost()).await;
        } else {
            work.await;
        }
        check(guard.check());
        self.scene.note(format_args!("p{} gives up {}", self.process, guard.token()));
        drop(shown);
        if moves {
            check(self.finish_by_handle(order.lease, guard).await);
        } else if chance(0.5) {
            check(guard.release().await);
        }
    }

    pub(in crate::simulation) async fn finish_by_handle(
        &self,
        lease: Duration,
        guard: Guard,
    ) -> crate::Result<()> {
        let since = self.scene.now();
        let handle = guard.into_handle().await?;
        let finish = async {
            self.client.renew(&handle, lease).await?;
            self.client.release(&handle).await
        };
        let was_paused = || self.scene.referee().was_paused(self.process, since);
        match finish.await {
            // Only the application renews a handle.
            Err(error) if error.loss() == Some(Loss::Gone) && was_paused() => Ok(()),
            result => result,
        }
    }

    /// Shows the referee a guard, until the second value is dropped.
    fn show(&self, order: &Order, lease: &Lease) -> (Vec<u64>, impl Drop + use<'_>) {
        let Order { operation, asked_at, mode, at_least, .. } = *order;
        let numbers = Vec::from_iter(order.names.iter().map(|name| {
            let (process, token) = (self.process, lease.token_for(name).unwrap().into());
            let grant = Grant { process, operation, name, mode, token, asked_at, at_least };
            self.scene
                .note(format_args!("p{process} holds {name} {token} for {:?}", lease.remaining()));
            self.scene.referee().handed_out(grant, lease.clone())
        }));
        let copy = numbers.clone();
        (copy, OnDrop(move || numbers.iter().for_each(|each| self.scene.referee().given_up(*each))))
    }

    fn check_refusal(&self, order: &Order, started: Duration, error: &Error) {
        let was_paused = self.scene.referee().was_paused(self.process, started);
        if let Some(timeout) = order.timeout.filter(|timeout| !timeout.is_zero() && !was_paused) {
            let waited = self.scene.now() - started;
            assert!(waited <= timeout.mul_f64(1.01) + TIMER_SLACK, "overdue: {order:?}, {error:?}");
        }
        let is_hasty =
            order.timeout.is_some_and(|timeout| !timeout.is_zero() && timeout < FIRST_REPLY);
        match (error.kind(), error.loss()) {
            (_, Some(loss)) => self.check_loss(order, loss),
            (ErrorKind::Busy, _) if order.timeout.is_some() => {}
            (ErrorKind::Unreachable, _) if is_hasty || (was_paused && order.timeout.is_some()) => {}
            // An owner cannot add to what it has.
            (ErrorKind::Invalid, _) if order.has_owner => {}
            _ => self.explain(error, order.asked_at),
        }
    }

    /// A hold lasts while its holder lives.
    fn check_loss(&self, order: &Order, loss: Loss) {
        self.scene.note(format_args!("p{} has lost {:?}: {loss:?}", self.process, order.names));
        let referee = self.scene.referee();
        let is_limited = order.is_fixed || order.max_hold.is_some();
        let is_explained = match loss {
            Loss::Closed => referee.is_retired(self.process),
            Loss::Revoked => {
                order.names.iter().any(|name| referee.was_revoked(name, order.asked_at))
            }
            Loss::MaxHold => order.max_hold.is_some(),
            Loss::Expired if order.is_fixed => true,
            // The limit can pass while the release is on its way.
            Loss::Gone if is_limited => true,
            Loss::Expired | Loss::Gone => referee.was_disturbed(self.process, order.asked_at),
            Loss::Released => false,
        };
        assert!(is_explained, "no fault explains that p{} lost {order:?}: {loss:?}", self.process);
    }
}

/// Mostly short, and now and then longer than the lease.
fn work_time(order: &Order) -> Duration {
    match fastrand::u32(..100) {
        0..4 => up_to(order.lease.min(ms(3000)) * 3 / 2),
        4..15 => up_to(ms(200)),
        15..75 => up_to(ms(30)),
        _ => Duration::ZERO,
    }
}

//! What the world and the tasks that run in it share: the time, chance and the referee.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::plan::Plan;
use super::referee::Referee;

pub(super) struct Scene {
    pub(super) plan: Plan,
    /// True time since the start, which is also the server's.
    now: Cell<Duration>,
    pub(super) operations_left: Cell<usize>,
    /// Sleeps that the world has yet to put on its agenda.
    pub(super) sleepers: RefCell<Vec<(Duration, Waker)>>,
    referee: RefCell<Referee>,
    trace: Option<RefCell<Vec<String>>>,
}

impl Scene {
    pub(super) fn new(plan: Plan, traces: bool) -> Self {
        Self {
            now: Cell::default(),
            operations_left: Cell::new(plan.operations),
            sleepers: RefCell::default(),
            referee: RefCell::new(Referee::new(&plan)),
            trace: traces.then(RefCell::default),
            plan,
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.now.get()
    }

    pub(super) fn set_time(&self, now: Duration) {
        self.now.set(now);
        self.referee().now = now;
    }

    pub(super) fn referee(&self) -> RefMut<'_, Referee> {
        self.referee.borrow_mut()
    }

    pub(super) async fn sleep(&self, duration: Duration) {
        let (until, mut is_set) = (self.now() + duration, false);
        poll_fn(|context| {
            if self.now() >= until {
                return Poll::Ready(());
            }
            if !std::mem::replace(&mut is_set, true) {
                self.sleepers.borrow_mut().push((until, context.waker().clone()));
            }
            Poll::Pending
        })
        .await;
    }

    pub(super) fn note(&self, what: fmt::Arguments) {
        if let Some(trace) = &self.trace {
            trace.borrow_mut().push(format!("{:10.6} {what}", self.now().as_secs_f64()));
        }
    }

    pub(super) fn take_trace(&self) -> Vec<String> {
        self.trace.as_ref().map(RefCell::take).unwrap_or_default()
    }
}

pub(super) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(super) fn chance(probability: f64) -> bool {
    fastrand::f64() < probability
}

pub(super) fn pick<T: Copy>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())]
}

pub(super) fn up_to(longest: Duration) -> Duration {
    longest.mul_f64(fastrand::f64())
}

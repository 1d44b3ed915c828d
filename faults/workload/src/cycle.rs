//! One task's round of acquiring, holding and releasing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use fastrand::Rng;
use tokio::time::sleep;

use crate::protocol::{Event, Hold, MILLISECOND, State, Task, duration, now};
use crate::resource::Resource;
use crate::{Contender, Validity};

const TICK: i64 = 10 * MILLISECOND;
const REPORT_EVERY: i64 = 100 * MILLISECOND;
const REST_AFTER_FAILURE: i64 = 5 * MILLISECOND;

pub(crate) struct Worker<C> {
    pub(crate) lock: C,
    pub(crate) resource: Resource,
    pub(crate) host: usize,
    pub(crate) finishing: AtomicBool,
}

/// A guard, and what it has said so far.
struct Watched<G> {
    guard: G,
    hold: Hold,
    promised: Option<i64>,
}

impl<C: Contender> Worker<C> {
    pub(crate) async fn repeat(self: Arc<Self>, task: Task, mut random: Rng) {
        while !self.finishing.load(Relaxed) {
            let rest = match self.cycle(&task, &mut random).await {
                Ok(true) => task.rest,
                Ok(false) => REST_AFTER_FAILURE,
                Err(error) => {
                    Event::Surprise(format!("{error:#}").chars().take(500).collect()).report();
                    100 * MILLISECOND
                }
            };
            if rest > 0 {
                self.nap(random.i64(0..=2 * rest)).await;
            }
        }
    }

    /// Returns whether the lock was granted.
    async fn cycle(&self, task: &Task, random: &mut Rng) -> Result<bool> {
        let share = task.shares[random.usize(..task.shares.len())];
        let asked = now();
        let Some(guard) = self.lock.acquire(task, share).await? else { return Ok(false) };
        let (id, host, lease, granted) = (fastrand::u64(..), self.host, task.lease, now());
        let hold = Hold { id, host, share, lease, asked, granted, ..Hold::default() };
        let mut watched = Watched { guard, hold, promised: None };
        let longest = if C::RENEWS { i64::MAX } else { lease / 2 };
        let end = granted + random.i64(task.hold.clone()).min(longest);

        if self.look(&mut watched).await && task.updates {
            let name = &task.names[0];
            let increments = self.resource.begin(name, C::token(&watched.guard, name)).await?;
            self.keep(&mut watched, task, end).await;
            // It writes whatever its guard said: a pause can always fall between a look and a write.
            self.resource.commit(increments).await?;
        } else {
            self.keep(&mut watched, task, end).await;
        }

        if self.look(&mut watched).await {
            watched.hold.state = State::Released;
        }
        Self::report(&watched, task);
        self.lock.release(watched.guard).await?;
        Ok(true)
    }

    async fn keep(&self, watched: &mut Watched<C::Guard>, task: &Task, end: i64) {
        let mut reported = watched.hold.granted;
        while self.look(watched).await && now() < end && !self.finishing.load(Relaxed) {
            if now() - reported >= REPORT_EVERY {
                reported = now();
                Self::report(watched, task);
            }
            self.nap(0).await;
        }
    }

    /// A worker's tasks wake together, on a tick of its own. That lets many runs share two cores.
    async fn nap(&self, at_least: i64) {
        let phase = (now() + at_least + self.host as i64 * TICK / 3) % TICK;
        sleep(duration(at_least + TICK - phase)).await;
    }

    /// Loss is final, so a guard that is valid after the clock was read has been valid until then.
    async fn look(&self, watched: &mut Watched<C::Guard>) -> bool {
        let Watched { guard, hold, promised } = watched;
        if hold.state != State::Held {
            return false;
        }
        let time = now();
        match self.lock.validity(guard).await {
            Validity::Left(left) => {
                (hold.valid_until, *promised) = (Some(time), Some(time + left.as_nanos() as i64));
                return true;
            }
            // It is held to its word, also for a time in which it was paused and nobody looked.
            Validity::Expired => hold.valid_until = *promised,
            Validity::Lost => {}
        }
        hold.state = State::Lost { noticed: now() };
        false
    }

    fn report(watched: &Watched<C::Guard>, task: &Task) {
        for name in &task.names {
            let token = C::token(&watched.guard, name);
            Event::Hold(Hold { name: name.clone(), token, ..watched.hold.clone() }).report();
        }
    }
}

//! Random sequences of operations on the real script, against a model of the admission rules.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use leasehold::{Client, Error, Guard, Request};

use crate::support::{LONG, Rig, Started, start};

const LIMIT: u32 = 4;
const STEPS: usize = 250;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Want {
    Write,
    Read,
    Permits(u32),
}

impl Want {
    fn random(random: &mut Rng) -> Self {
        match random.u8(..8) {
            0 => Self::Write,
            1..4 => Self::Read,
            _ => Self::Permits(random.u32(1..=LIMIT).min(random.u32(1..=LIMIT))),
        }
    }

    fn fits_beside(self, mut held: impl Iterator<Item = Self>) -> bool {
        let mut used = 0;
        held.all(|other| match (self, other) {
            (Self::Read, Self::Read) => true,
            (Self::Permits(wanted), Self::Permits(taken)) => {
                used += taken;
                used + wanted <= LIMIT
            }
            _ => false,
        })
    }

    fn request(self, client: &Client, name: &str) -> Request<Guard> {
        let request = match self {
            Self::Write => client.rwlock(name).write(),
            Self::Read => client.rwlock(name).read(),
            Self::Permits(count) => client.semaphore(name, LIMIT).acquire(count),
        };
        request.lease(LONG)
    }
}

/// The model's state, beside the real guards and requests that it stands for.
struct Run<'a> {
    rig: &'a Rig,
    name: String,
    holders: Vec<(Want, Guard)>,
    queue: VecDeque<(Want, Started<Result<Guard, Error>>)>,
    last_token: u64,
}

impl Run<'_> {
    fn admits(&self, want: Want) -> bool {
        want.fits_beside(self.holders.iter().map(|(held, _)| *held))
    }

    fn enter(&mut self, want: Want, guard: Guard) {
        let token = u64::from(guard.token());
        assert!(token > self.last_token, "{}", self.name);
        self.last_token = token;
        self.holders.push((want, guard));
    }

    async fn step(&mut self, client: &Client, random: &mut Rng) {
        let want = Want::random(random);
        match random.u8(..10) {
            0..4 => self.queue.push_back((want, start(want.request(client, &self.name)))),
            4 => {
                let attempt = want.request(client, &self.name).timeout(Duration::ZERO).await;
                let expected = self.queue.is_empty() && self.admits(want);
                assert_eq!(attempt.is_ok(), expected, "{}: {attempt:?}", self.name);
                attempt.into_iter().for_each(|guard| self.enter(want, guard));
            }
            5 if !self.queue.is_empty() => {
                let (_, waiter) = self.queue.remove(random.usize(..self.queue.len())).unwrap();
                waiter.cancel().await;
            }
            6 if matches!(self.holders[..], [(Want::Write, _)]) => {
                self.holders[0].0 = Want::Read;
                self.holders[0].1.downgrade().await.unwrap();
            }
            _ if !self.holders.is_empty() => {
                let (_, guard) = self.holders.swap_remove(random.usize(..self.holders.len()));
                guard.release().await.unwrap();
            }
            _ => {}
        }
    }

    async fn settle_and_compare(&mut self) {
        while self.queue.front().is_some_and(|(want, _)| self.admits(*want)) {
            let (want, waiter) = self.queue.pop_front().unwrap();
            self.enter(want, waiter.outcome().await.unwrap());
        }
        self.rig.until_queued_under(&format!("*{{{}}}", self.name), self.queue.len()).await;
        let token_of = |value: String| value.split([' ', '=']).nth(1).unwrap().to_owned();
        let real = BTreeSet::from_iter(self.rig.holds(&self.name).into_values().map(token_of));
        let expected = self.holders.iter().map(|(_, guard)| guard.token().to_string());
        assert_eq!(real, BTreeSet::from_iter(expected), "{}", self.name);
    }
}

#[tokio::test]
async fn the_script_admits_exactly_whom_the_model_admits() {
    let rig = Rig::start();
    let clients = [rig.client().await, rig.client().await];
    join_all((0..8).map(async |seed| {
        let mut random = Rng::with_seed(seed);
        let name = format!("seed{seed}");
        let mut run =
            Run { rig: &rig, name, holders: Vec::new(), queue: VecDeque::new(), last_token: 0 };
        for _ in 0..STEPS {
            run.step(&clients[random.usize(..2)], &mut random).await;
            run.settle_and_compare().await;
        }
        for (_, waiter) in run.queue {
            waiter.cancel().await;
        }
    }))
    .await;
    rig.until_clean().await;
}

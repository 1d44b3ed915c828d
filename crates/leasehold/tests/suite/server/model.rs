//! Random sequences of operations on the real script, against a model of the admission rules.

use std::collections::{HashMap, VecDeque};

use fastrand::Rng;
use leasehold::{Client, Error, ErrorKind, Guard, Handle, Loss, Mode, Request, Status};
use leasehold_testkit::{eventually_async, soon};

use crate::support::{LONG, Rig, Started, assert_fails, connect, start, with_query};

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    label: String,
    mode: Mode,
    revoked: bool,
    finished: bool,
}

/// The rules, and nothing else.
#[derive(Debug, Default, PartialEq)]
struct Model {
    holders: Vec<Entry>,
    queue: VecDeque<Entry>,
}

impl Model {
    fn admits(&self, wanted: Mode) -> bool {
        let mut used = 0;
        self.holders.iter().all(|holder| match (holder.mode, wanted) {
            (Mode::Read, Mode::Read) => true,
            (Mode::Permits { count: held, .. }, Mode::Permits { count, limit }) => {
                used += held;
                used + count <= limit
            }
            _ => false,
        })
    }

    fn settle(&mut self) {
        while self.queue.front().is_some_and(|first| self.admits(first.mode)) {
            self.holders.extend(self.queue.pop_front());
        }
    }

    /// Holders come in the order of their tokens, so this also shows that tokens rise.
    fn of(status: &Status) -> Self {
        let entry = |label: &Option<String>, mode, revoked, finished| Entry {
            label: label.clone().unwrap(),
            mode,
            revoked,
            finished,
        };
        let (holders, waiters) = (status.holders.iter(), status.waiters.iter());
        Self {
            holders: holders.map(|it| entry(&it.label, it.mode, it.revoked, it.finished)).collect(),
            queue: waiters.map(|it| entry(&it.label, it.mode, false, false)).collect(),
        }
    }
}

/// One name on the server, and its model.
struct Run<'a> {
    rig: &'a Rig,
    clients: &'a [Client; 2],
    name: String,
    rng: Rng,
    model: Model,
    limit: u32,
    requests: u32,
    waiting: HashMap<String, Started<Result<Guard, Error>>>,
    guards: HashMap<String, Guard>,
    handles: HashMap<String, Handle>,
}

/// Requests whose label has this ask for `hold_at_least`.
const PROMISED: char = '!';

impl Run<'_> {
    async fn step(&mut self) {
        let holders = self.model.holders.len();
        let holder = (holders > 0).then(|| self.rng.usize(..holders));
        match (self.rng.u8(..20), holder) {
            (0..6, _) if self.model.queue.len() < 8 => self.join(),
            (6..8, _) | (_, None) => self.attempt().await,
            (8, _) => self.cancel().await,
            (9, _) => self.resize().await,
            (10, Some(index)) => self.downgrade(index).await,
            (11, Some(index)) => self.revoke(index).await,
            (12, Some(index)) => self.detach(index).await,
            (13..15, Some(index)) => self.expire(index).await,
            (_, Some(index)) => self.release(index).await,
        }
        self.model.settle();
        self.compare().await;
    }

    async fn compare(&mut self) {
        let what = format!("{} after {} requests is {:#?}", self.name, self.requests, self.model);
        eventually_async(&what, async || Model::of(&self.status().await) == self.model).await;
        // A status leaves out what has lapsed, and none of that may stay on the server.
        self.rig.until_holds(&self.name, self.model.holders.len()).await;
        self.rig.until_queued_under(&format!("*{{{}}}", self.name), self.model.queue.len()).await;
        for holder in self.status().await.holders {
            let label = holder.label.unwrap();
            if let Some(request) = self.waiting.remove(&label) {
                let guard = request.outcome().await.unwrap();
                assert_eq!(Some(guard.token()), holder.token);
                self.guards.insert(label, guard);
            }
        }
        for request in self.waiting.values() {
            assert!(request.is_pending().await, "a waiter got a guard, but {what}");
        }
    }

    async fn status(&self) -> Status {
        self.clients[0].status(&self.name).await.unwrap()
    }

    fn any_request(&mut self, limit: u32) -> (Entry, Request<Guard>) {
        let (client, count) = (&self.clients[self.rng.usize(..2)], self.rng.u32(1..=limit.min(3)));
        // Each mode comes in streaks, or shared holds would seldom meet.
        let (mode, request) = match (self.requests / 8 % 2, self.rng.u8(..8)) {
            (_, 0) => (Mode::Write, client.mutex(&self.name).lock()),
            (0, 1) | (1, 2..) => (Mode::Read, client.rwlock(&self.name).read()),
            _ => {
                (Mode::Permits { count, limit }, client.semaphore(&self.name, limit).acquire(count))
            }
        };
        self.requests += 1;
        let (label, request) = match self.rng.u8(..8) {
            0 => (format!("{}{PROMISED}", self.requests), request.hold_at_least(LONG)),
            _ => (self.requests.to_string(), request),
        };
        let request = request.label(&label);
        (Entry { label, mode, revoked: false, finished: false }, request)
    }

    fn join(&mut self) {
        let (entry, request) = self.any_request(self.limit);
        self.waiting.insert(entry.label.clone(), start(request));
        self.model.queue.push_back(entry);
    }

    async fn attempt(&mut self) {
        let limit = self.limit + u32::from(self.rng.u8(..4) == 0);
        let (entry, request) = self.any_request(limit);
        let result = request.timeout(std::time::Duration::ZERO).await;
        let counts = |entry: &Entry| matches!(entry.mode, Mode::Permits { .. });
        if limit != self.limit && counts(&entry) && self.model.holders.iter().any(counts) {
            assert_fails(result, ErrorKind::Clash);
        } else if self.model.queue.is_empty() && self.model.admits(entry.mode) {
            if counts(&entry) {
                self.limit = limit;
            }
            self.guards.insert(entry.label.clone(), result.unwrap());
            self.model.holders.push(entry);
        } else {
            assert_fails(result, ErrorKind::Busy);
        }
    }

    async fn cancel(&mut self) {
        if let Some(entry) = self.model.queue.remove(self.rng.usize(..3)) {
            self.waiting.remove(&entry.label).unwrap().cancel().await;
        }
    }

    /// Waiters with the old limit would fail at a moment of their own, so there must be none.
    async fn resize(&mut self) {
        if self.model.queue.iter().all(|entry| !matches!(entry.mode, Mode::Permits { .. })) {
            self.limit = self.rng.u32(1..8);
            self.clients[0].semaphore(&self.name, self.limit).resize().await.unwrap();
            for holder in &mut self.model.holders {
                if let Mode::Permits { limit, .. } = &mut holder.mode {
                    *limit = self.limit;
                }
            }
        }
    }

    async fn downgrade(&mut self, index: usize) {
        let entry = &mut self.model.holders[index];
        let may = entry.mode == Mode::Write && !entry.revoked;
        if let Some(guard) = self.guards.get_mut(&entry.label) {
            assert_eq!(guard.downgrade().await.is_ok(), may);
            entry.mode = if may { Mode::Read } else { entry.mode };
        }
    }

    async fn revoke(&mut self, index: usize) {
        let (token, at_once) = (self.status().await.holders[index].token.unwrap(), self.rng.bool());
        let revoke = self.clients[1].revoke(&self.name).if_token(token);
        assert_eq!(if at_once { revoke.now() } else { revoke }.await.unwrap().len(), 1);
        let entry = &mut self.model.holders[index];
        if let Some(guard) = self.guards.get(&entry.label) {
            let loss = if at_once && !entry.revoked { Loss::Gone } else { Loss::Revoked };
            assert_eq!(soon("the holder is told", guard.lost()).await, loss);
        }
        entry.revoked = true;
        if at_once || entry.finished {
            self.guards.remove(&self.model.holders.remove(index).label);
        }
    }

    async fn detach(&mut self, index: usize) {
        let entry = &self.model.holders[index];
        if !entry.revoked
            && let Some(guard) = self.guards.remove(&entry.label)
        {
            self.handles.insert(entry.label.clone(), guard.into_handle().await.unwrap());
        }
    }

    /// Moves the deadline of a hold that nobody renews into the past.
    async fn expire(&mut self, index: usize) {
        self.detach(index).await;
        let holder = &self.status().await.holders[index];
        if holder.mode == Mode::Write {
            self.rig.server.run(&["DEL", &self.name]);
        } else {
            let side = format!("leasehold__queue:{{{}}}", self.name);
            self.rig.server.run(&["ZADD", &side, "1", &format!("h{}", holder.id)]);
        }
        self.guards.remove(&self.model.holders.remove(index).label);
        self.model.settle();
        // Any request makes the server notice. The waiters' own would take up to a second.
        let probe = self.clients[0].mutex(&self.name).try_lock().await.unwrap();
        assert_eq!(probe.is_some(), self.model.holders.is_empty());
        if let Some(guard) = probe {
            guard.release().await.unwrap();
        }
    }

    async fn release(&mut self, index: usize) {
        let entry = &mut self.model.holders[index];
        let result = match (self.guards.remove(&entry.label), self.handles.get(&entry.label)) {
            (Some(guard), _) => guard.release().await,
            (None, Some(handle)) => self.clients[1].release(handle).await,
            (None, None) => return,
        };
        assert_eq!(result.is_ok(), !entry.revoked && !entry.finished, "{result:?}");
        entry.finished = entry.label.ends_with(PROMISED) && !entry.revoked;
        if !entry.finished {
            self.model.holders.remove(index);
        }
    }
}

#[tokio::test]
async fn the_server_admits_exactly_whom_the_rules_admit() {
    let rig = Rig::start();
    let url = with_query(&rig.url(), "lease=10m");
    let clients = [connect(&url).await, connect(&url).await];
    for seed in 0..8 {
        let mut run = Run {
            rig: &rig,
            clients: &clients,
            name: format!("seed{seed}"),
            rng: Rng::with_seed(seed),
            model: Model::default(),
            limit: 5,
            requests: 0,
            waiting: HashMap::new(),
            guards: HashMap::new(),
            handles: HashMap::new(),
        };
        for _ in 0..250 {
            run.step().await;
        }
        for (_, request) in run.waiting {
            request.cancel().await;
        }
        rig.until_queued(0).await;
        clients[0].revoke(run.name).now().await.unwrap();
    }
    rig.until_clean().await;
}

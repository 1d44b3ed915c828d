//! Giving a hold back to the members that lack it, so that its majority does not wear away.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::ballot::Ballot;
use crate::protocol::{HoldId, Mode, Op, Outcome, Terms, Verb};
use crate::sync::lock;

/// The holds that are being renewed, and have not been released meanwhile.
#[derive(Default)]
pub(super) struct Refills(Mutex<FxHashSet<u64>>);

impl Refills {
    pub(super) fn note(&self, ops: &[Op]) {
        let mut renewing = lock(&self.0);
        for op in ops {
            match (&op.verb, &op.hold) {
                (Verb::Renew { .. }, HoldId::Own(serial)) => renewing.insert(*serial),
                (Verb::Release(_), HoldId::Own(serial)) => renewing.remove(serial),
                _ => continue,
            };
        }
    }

    /// Refills the holds that `outcomes` say a majority has renewed, as the other votes come in.
    pub(super) fn follow(self: &Arc<Self>, mut ballot: Ballot, outcomes: &[Outcome]) {
        let renewals = ballot.ops.iter().enumerate().filter_map(|(index, op)| {
            let (Verb::Renew { ttl, .. }, HoldId::Own(serial)) = (&op.verb, &op.hold) else {
                return None;
            };
            let token = match outcomes.get(index) {
                Some(Outcome::Done(token)) => Some(*token),
                _ => None,
            };
            Some(Renewal { index, serial: *serial, ttl: *ttl, token })
        });
        let renewals: Vec<_> = renewals.collect();
        if renewals.is_empty() {
            return;
        }
        let refills = self.clone();
        tokio::spawn(async move {
            while let Some((member, votes)) = ballot.next_vote().await {
                let renewing = lock(&refills.0);
                let live = renewals.iter().filter(|renewal| renewing.contains(&renewal.serial));
                let ops: Arc<[Op]> =
                    live.filter_map(|renewal| renewal.refill(&ballot.ops, &votes)).collect();
                if !ops.is_empty() {
                    drop(member.send(ops, ballot.timeout));
                }
            }
            let mut renewing = lock(&refills.0);
            for renewal in renewals {
                renewing.remove(&renewal.serial);
            }
        });
    }
}

struct Renewal {
    index: usize,
    serial: u64,
    ttl: Duration,
    /// If a majority confirmed it.
    token: Option<u64>,
}

impl Renewal {
    fn refill(&self, ops: &[Op], votes: &[Outcome]) -> Option<Op> {
        let token = self.token?;
        match votes.get(self.index)? {
            Outcome::Gone => {}
            Outcome::Done(other) if *other != token => {}
            _ => return None,
        }
        let terms = Terms::new(Mode::Write, self.ttl);
        Some(Op { verb: Verb::Adopt { token, terms, is_held: true }, ..ops[self.index].clone() })
    }
}

//! A sorted set. The script's scores are all whole numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use super::Bytes;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct SortedSet {
    scores: BTreeMap<Bytes, i64>,
    order: BTreeSet<(i64, Bytes)>,
}

impl SortedSet {
    pub(super) const fn new() -> Self {
        Self { scores: BTreeMap::new(), order: BTreeSet::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.scores.len()
    }

    pub(super) fn score(&self, member: &[u8]) -> Option<i64> {
        self.scores.get(member).copied()
    }

    pub(super) fn insert(&mut self, member: &[u8], score: i64) {
        self.remove(member);
        self.scores.insert(member.to_vec(), score);
        self.order.insert((score, member.to_vec()));
    }

    pub(super) fn remove(&mut self, member: &[u8]) -> bool {
        let removed = self.scores.remove_entry(member);
        removed.is_some_and(|(member, score)| self.order.remove(&(score, member)))
    }

    /// Both ends are included.
    pub(super) fn range(
        &self,
        min: i64,
        max: i64,
    ) -> impl DoubleEndedIterator<Item = &(i64, Bytes)> {
        let end = match max.checked_add(1) {
            Some(after) => Bound::Excluded((after.max(min), Bytes::new())),
            None => Bound::Unbounded,
        };
        self.order.range((Bound::Included((min, Bytes::new())), end))
    }
}

//! How many replicas must acknowledge a write to one primary.

use std::time::Duration;

use tokio::time::Instant;

use crate::store::survey::Survey;

/// With no Sentinel or Cluster to ask, a replica is left out once it has been missing for this long.
/// It is half of what a default lease has left when it is renewed.
const PATIENCE: Duration = Duration::from_secs(10);
/// A replica acknowledges every second.
const ANSWERING: Duration = Duration::from_secs(2);
/// Between surveys that are further apart, a replica may have come and gone.
const LONGEST_GAP: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub(in crate::store) struct Quota {
    /// The user's own count, from which nobody is excused.
    fixed: Option<usize>,
    expected: usize,
    /// How many were answering the primary at the last survey.
    answering: usize,
    /// `WAIT` does not say who has acknowledged, so it may not be the replica that is taking over.
    is_being_replaced: bool,
    judge: Judge,
}

/// Who may leave a replica out.
#[derive(Clone)]
enum Judge {
    /// The first and the last of the surveys that have missed a replica.
    Time(Option<(Instant, Instant)>),
    /// Sentinel or the cluster, and when it last heard from the primary.
    Authority(Option<Instant>),
}

impl Default for Judge {
    fn default() -> Self {
        Self::Time(None)
    }
}

impl Quota {
    pub(in crate::store) fn new(fixed: Option<u32>) -> Self {
        Self { fixed: fixed.map(|count| count as usize), ..Self::default() }
    }

    pub(in crate::store) fn required(&self) -> usize {
        self.fixed.unwrap_or(self.expected.max(self.is_being_replaced.into()))
    }

    pub(in crate::store) fn is_enough(&self, acks: usize) -> bool {
        acks >= self.required() && (self.fixed.is_some() || !self.is_being_replaced)
    }

    /// Whether a write counts. If the authority has heard from the primary since, then the primary
    /// was not being replaced, and the fault lies with the replica.
    pub(in crate::store) fn is_met(&self, acks: usize, written: Instant) -> bool {
        let is_vouched_for = matches!(self.judge, Judge::Authority(Some(heard)) if heard > written);
        self.is_enough(acks) || (is_vouched_for && self.fixed.is_none())
    }

    /// Whether surveys must go on, to see if a replica stays away.
    pub(in crate::store) fn misses_a_replica(&self, now: Instant) -> bool {
        matches!(self.judge, Judge::Time(Some((_, last))) if now - last < LONGEST_GAP)
    }

    /// `promotable` is `None` if too few of the authority's members have answered to lower it.
    pub(in crate::store) fn note_word(
        &mut self,
        promotable: Option<usize>,
        heard: Option<Instant>,
        is_being_replaced: bool,
    ) {
        (self.judge, self.is_being_replaced) = (Judge::Authority(heard), is_being_replaced);
        if let Some(promotable) = promotable {
            self.expected = promotable.max(self.answering);
        }
    }

    /// The authority's word is old, and a replica may have joined and been promoted since.
    pub(in crate::store) fn distrust(&mut self) {
        if matches!(self.judge, Judge::Authority(_)) {
            self.expected = self.expected.max(1);
        }
    }

    /// Whether the address may have passed to a promoted replica, which nobody would say.
    pub(in crate::store) fn suspects_a_successor(&self) -> bool {
        matches!(self.judge, Judge::Time(_)) && self.answering < self.required()
    }

    /// Another server has the address now, and the replicas of the last one are not its own.
    pub(in crate::store) fn note_successor(&mut self) {
        if matches!(self.judge, Judge::Time(_)) {
            (self.expected, self.judge) = (0, Judge::default());
        }
    }

    /// Returns how many replicas are left out from now on.
    pub(in crate::store) fn note_survey(&mut self, survey: &Survey, now: Instant) -> usize {
        self.answering = survey.replicas_heard_within(ANSWERING);
        self.expected = self.expected.max(self.answering);
        let Judge::Time(missed) = &mut self.judge else { return 0 };
        self.expected = self.expected.max(survey.replicas_heard_within(PATIENCE));
        let first =
            missed.filter(|(_, last)| now - *last < LONGEST_GAP).map_or(now, |(first, _)| first);
        let is_missing = self.answering < self.expected && self.fixed.is_none();
        *missed = is_missing.then_some((first, now));
        if !is_missing || now - first < PATIENCE {
            return 0;
        }
        *missed = None;
        std::mem::replace(&mut self.expected, self.answering) - self.answering
    }
}

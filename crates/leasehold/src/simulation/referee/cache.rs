//! One load at a time, and no value from before an invalidation.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Referee;

pub(super) type Entries = BTreeMap<&'static str, Entry>;

#[derive(Default)]
pub(super) struct Entry {
    /// What the database holds. It rises with each write.
    version: u64,
    floor: Floor,
    /// The process of each running load, and when its caller arrived.
    loads: Vec<(usize, Duration)>,
    /// When the caller of the last load that went through arrived, and until when its value lives.
    stored: Option<(Duration, Duration)>,
    voided_at: Option<Duration>,
}

/// The latest version whose invalidation has returned, and when that invalidation began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::simulation) struct Floor(u64, Duration);

impl Referee {
    fn entry(&mut self, key: &'static str) -> &mut Entry {
        self.entries.entry(key).or_default()
    }

    /// Returns what holds once the entry has been invalidated.
    pub(in crate::simulation) fn write(&mut self, key: &'static str) -> Floor {
        self.entry(key).version += 1;
        Floor(self.entry(key).version, self.now)
    }

    pub(in crate::simulation) fn invalidated(&mut self, key: &'static str, floor: Floor) {
        self.entry(key).floor = floor.max(self.floor(key));
    }

    pub(super) fn note_void(&mut self, value_key: &str) {
        for (_, entry) in self.entries.iter_mut().filter(|(key, _)| value_key.contains(**key)) {
            entry.voided_at = Some(self.now);
        }
    }

    pub(in crate::simulation) fn floor(&mut self, key: &'static str) -> Floor {
        self.entry(key).floor
    }

    /// `floor` is as of the caller's arrival.
    pub(in crate::simulation) fn check_value(&self, key: &str, version: u64, floor: Floor) {
        let was_revived = self.rolled_back_at >= Some(floor.1);
        assert!(
            version >= floor.0 || was_revived,
            "stale value: {version} of {key}, after {floor:?}"
        );
    }

    /// Returns what the loader reads from the database.
    pub(in crate::simulation) fn begin_load(
        &mut self,
        key: &'static str,
        process: usize,
        arrived: Duration,
    ) -> u64 {
        self.tally.loads += 1;
        let entry = &self.entries[key];
        if !self.was_disturbed(process, arrived) {
            let rival =
                entry.loads.iter().find(|(other, since)| !self.was_disturbed(*other, *since));
            assert!(rival.is_none(), "two loads of {key}: p{process} and {rival:?}");
        }
        if let Some((since, until)) = entry.stored {
            let since = since.min(arrived);
            let is_due = self.now >= until || entry.voided_at >= Some(since);
            assert!(is_due || self.calm_from() >= since, "needless load of {key} by p{process}");
        }
        self.entry(key).loads.push((process, arrived));
        self.entry(key).version
    }

    pub(in crate::simulation) fn end_load(
        &mut self,
        key: &'static str,
        process: usize,
        arrived: Duration,
    ) {
        self.entry(key).loads.retain(|load| *load != (process, arrived));
    }

    /// A caller that loaded a value has returned it.
    pub(in crate::simulation) fn stored(
        &mut self,
        key: &'static str,
        arrived: Duration,
        lives_until: Duration,
    ) {
        self.entry(key).stored = Some((arrived, lives_until));
    }
}

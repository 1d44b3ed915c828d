//! Which operations share a call, and when a call may go.
//!
//! There is no timer: operations gather only while their lane has a call in flight.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::protocol::{Facts, Name};

/// The most operations in one call.
pub(super) const BATCH: usize = 64;
const MOST_CALLS_IN_FLIGHT: usize = 8;
/// Into how many calls a lane's load is split. With three, the server works on one while callers
/// work on the reply to another, and the third is on its way. With fewer, the two take turns.
const STAGES: usize = 3;

/// What a job wants to send next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Track {
    Renewal,
    Refresh,
    Release,
    /// A queued request that asks again in full.
    Recheck,
    Acquire,
    Query,
    /// A cache's read.
    Read,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct LaneId {
    pub(super) slot: Option<u16>,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    /// Never waits behind a backlog of acquires.
    Upkeep,
    Main,
    /// Calls that wait for replicas, and must not hold up the others.
    Acknowledged,
    /// Calls that are plain commands.
    Read,
}

/// Where a job waits for its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Spot {
    lane: LaneId,
    goes_last: bool,
}

impl Spot {
    pub(super) fn new(track: Track, name: &Name, facts: Facts) -> Self {
        let (kind, goes_last) = match (track, facts.replicated) {
            (Track::Read, _) => (Kind::Read, false),
            (Track::Renewal, _) => (Kind::Upkeep, false),
            (Track::Refresh, false) => (Kind::Upkeep, true),
            (Track::Refresh, true) | (Track::Release, _) | (Track::Recheck, false) => {
                (Kind::Main, false)
            }
            (Track::Acquire, false) | (Track::Query, _) => (Kind::Main, true),
            (Track::Recheck, true) => (Kind::Acknowledged, false),
            (Track::Acquire, true) => (Kind::Acknowledged, true),
        };
        Self { lane: LaneId { slot: facts.sharded.then(|| name.slot()), kind }, goes_last }
    }
}

/// Its queues may name jobs that have moved on, which are skipped.
#[derive(Default)]
struct Lane {
    first: VecDeque<u64>,
    last: VecDeque<u64>,
    calls_in_flight: usize,
    ops_in_flight: usize,
    /// The most operations that were ready or in flight at once, of late.
    load: f32,
    is_listed: bool,
}

impl Lane {
    fn ready(&self) -> usize {
        self.first.len() + self.last.len()
    }

    fn may_send(&self) -> bool {
        let enough = match self.calls_in_flight {
            0 => 1,
            MOST_CALLS_IN_FLIGHT.. => return false,
            _ => (self.load as usize / STAGES).max(1),
        };
        self.ready() >= enough
    }

    fn note_load(&mut self) {
        let load = (self.ops_in_flight + self.ready()).min(STAGES * BATCH);
        self.load = (self.load * 0.95).max(load as f32);
    }

    fn queue(&mut self, goes_last: bool) -> &mut VecDeque<u64> {
        if goes_last { &mut self.last } else { &mut self.first }
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: FxHashMap<LaneId, Lane>,
    /// The lanes that have changed since they were last looked at.
    listed: VecDeque<LaneId>,
}

impl Lanes {
    /// `is_there` tells whether a job still waits at this spot.
    pub(super) fn push(&mut self, spot: Spot, serial: u64, is_there: impl Fn(u64) -> bool) {
        let queue = self.list(spot.lane).queue(spot.goes_last);
        // Cancelled requests must not pile up while the server is away.
        if queue.len() == queue.capacity() && queue.len() >= 4 * BATCH {
            queue.retain(|serial| is_there(*serial));
            queue.reserve(queue.len());
        }
        queue.push_back(serial);
    }

    fn list(&mut self, id: LaneId) -> &mut Lane {
        let lane = self.lanes.entry(id).or_default();
        if !std::mem::replace(&mut lane.is_listed, true) {
            self.listed.push_back(id);
        }
        lane
    }

    /// A lane that may send, and how many operations its call should take.
    pub(super) fn next_open(&mut self) -> Option<(LaneId, usize)> {
        while let Some(&id) = self.listed.front() {
            let lane = self.lanes.entry(id).or_default();
            if lane.may_send() {
                return Some((id, lane.ready().min(BATCH)));
            }
            self.listed.pop_front();
            lane.is_listed = false;
            if lane.calls_in_flight == 0 {
                lane.first.shrink_to(4 * BATCH);
                lane.last.shrink_to(4 * BATCH);
                if id.slot.is_some() {
                    self.lanes.remove(&id);
                }
            }
        }
        None
    }

    pub(super) fn pop(&mut self, id: LaneId) -> Option<(Spot, u64)> {
        let lane = self.lanes.get_mut(&id)?;
        let goes_last = lane.first.is_empty();
        Some((Spot { lane: id, goes_last }, lane.queue(goes_last).pop_front()?))
    }

    pub(super) fn put_back(&mut self, spot: Spot, serial: u64) {
        self.list(spot.lane).queue(spot.goes_last).push_front(serial);
    }

    pub(super) fn sent(&mut self, id: LaneId, ops: usize) {
        let lane = self.list(id);
        lane.calls_in_flight += 1;
        lane.ops_in_flight += ops;
    }

    pub(super) fn finished(&mut self, id: LaneId, ops: usize) {
        let lane = self.list(id);
        lane.note_load();
        lane.calls_in_flight -= 1;
        lane.ops_in_flight -= ops;
    }
}

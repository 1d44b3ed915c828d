//! Who held one name together, and with which tokens.

use leasehold_faults_workload::protocol::{Hold, Share};

use super::{Check, Verdict, describe};
use crate::history::History;

/// JSON keeps whole numbers below this.
const TOKENS_BELOW: u64 = 1 << 53;

fn conflict(one: Share, other: Share) -> bool {
    !matches!(
        (one, other),
        (Share::Read, Share::Read) | (Share::Permits { .. }, Share::Permits { .. })
    )
}

fn permits(hold: &Hold) -> u32 {
    if let Share::Permits { count, .. } = hold.share { count } else { 0 }
}

fn valid(holds: &[Hold]) -> impl Iterator<Item = &Hold> {
    holds.iter().filter(|hold| hold.valid_until.is_some())
}

pub(super) fn check_holders(history: &History, holds: &[Hold], verdict: &mut Verdict) {
    let mut holders: Vec<&Hold> = Vec::new();
    let (mut last_end, mut last_sole_end) = (None, None);
    for hold in valid(holds) {
        holders.retain(|holder| holder.valid_until > Some(hold.granted));
        if let Some(index) = holders.iter().position(|other| conflict(hold.share, other.share)) {
            // It counts once, however many pass through while it goes on believing.
            let other = holders.remove(index);
            let (first, second) = (describe(history, other), describe(history, hold));
            verdict.blame(Check::TwoHolders, hold, hold.granted, format!("{first} and {second}"));
        }
        holders.push(hold);
        let used: u32 = holders.iter().copied().map(permits).sum();
        if matches!(hold.share, Share::Permits { limit, .. } if used > limit) {
            let detail = format!("{used} permits with {}", describe(history, hold));
            verdict.blame(Check::OverLimit, hold, hold.granted, detail);
        }

        let is_sole = hold.share == Share::Sole;
        let blocked_until = if is_sole { last_end } else { last_sole_end };
        verdict.grants += 1;
        verdict.contended += usize::from(blocked_until > Some(hold.asked));
        last_end = last_end.max(hold.valid_until);
        last_sole_end = last_sole_end.max(hold.valid_until.filter(|_| is_sole));
    }
}

/// A token must exceed that of every grant that is known to be earlier: a conflicting one that was
/// valid first, or any that had arrived before this one was asked for.
pub(super) fn check_tokens(history: &History, holds: &[Hold], verdict: &mut Verdict) {
    // The time of each grant, and the greatest token until then.
    let mut greatest: Vec<(i64, u64)> = Vec::new();
    let mut greatest_sole = 0;
    for hold in valid(holds) {
        let Some(token) = hold.token else { continue };
        let before = |time| {
            let earlier = &greatest[..greatest.partition_point(|(granted, _)| *granted < time)];
            earlier.last().map_or(0, |(_, token)| *token)
        };
        let (so_far, is_sole) = (before(i64::MAX), hold.share == Share::Sole);
        let floor = if is_sole { so_far } else { before(hold.asked).max(greatest_sole) };
        if token <= floor || token >= TOKENS_BELOW {
            let detail = format!("{} after token {floor}", describe(history, hold));
            verdict.blame(Check::TokenOrder, hold, hold.granted, detail);
        }
        greatest.push((hold.granted, so_far.max(token)));
        if is_sole {
            greatest_sole = greatest_sole.max(token);
        }
    }
}

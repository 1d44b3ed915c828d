//! Each check passes a sound history, and fails one that differs from it in one place.

use leasehold_faults_workload::protocol::{Hold, SECOND, Share, State, Update};
use leasehold_faults_workload::resource;

use super::Check::*;
use super::{Check, Verdict, judge};
use crate::history::{Fault, History};
use crate::schedule::Kind;
use crate::tasks::LONG_LEASE;

/// The times, in seconds, are those of the request, the grant and the end.
fn hold(share: Share, token: u64, times: [i64; 3]) -> Hold {
    let [asked, granted, end] = times.map(|time| time * SECOND);
    let (name, token, valid_until) = ("a".into(), Some(token), Some(end));
    let state = State::Released;
    Hold { name, share, token, asked, granted, valid_until, state, ..Hold::default() }
}

fn sole(token: u64, times: [i64; 3]) -> Hold {
    hold(Share::Sole, token, times)
}

fn fault(kind: Kind, began: i64, healed: i64) -> Fault {
    Fault { kind, target: String::new(), began: began * SECOND, healed: healed * SECOND }
}

fn verdict(mut history: History, holds: impl IntoIterator<Item = Hold>) -> Verdict {
    holds.into_iter().for_each(|hold| history.note(hold));
    history.close();
    judge(&history)
}

fn failed_in(history: History, holds: impl IntoIterator<Item = Hold>) -> Vec<Check> {
    verdict(history, holds).violations.iter().map(|violation| violation.check).collect()
}

fn failed(holds: impl IntoIterator<Item = Hold>) -> Vec<Check> {
    failed_in(History::default(), holds)
}

#[test]
fn conflicting_guards_must_not_be_valid_together() {
    assert_eq!(failed([sole(2, [0, 3, 4]), sole(1, [0, 1, 3])]), []);
    assert_eq!(failed([sole(2, [0, 2, 4]), sole(1, [0, 1, 3])]), [TwoHolders]);
    assert_eq!(failed([sole(1, [0, 1, 9]), sole(2, [0, 2, 3]), sole(3, [0, 4, 5])]), [TwoHolders]);

    let readers = || [hold(Share::Read, 1, [0, 1, 9]), hold(Share::Read, 2, [0, 2, 3])];
    assert_eq!(failed(readers()), []);
    assert_eq!(failed(readers().into_iter().chain([sole(3, [0, 5, 6])])), [TwoHolders]);
}

#[test]
fn a_killed_holder_counts_until_its_last_report() {
    let report = |end| Hold { id: 7, state: State::Held, ..sole(1, [0, 1, end]) };
    assert_eq!(failed([report(2), report(3), sole(2, [0, 4, 6])]), []);
    assert_eq!(failed([report(2), report(5), sole(2, [0, 4, 6])]), [TwoHolders]);
}

#[test]
fn permits_must_stay_within_the_limit() {
    let permits = |count, token| hold(Share::Permits { count, limit: 4 }, token, [0, 1, 5]);
    assert_eq!(failed([permits(3, 1), permits(1, 2)]), []);
    assert_eq!(failed([permits(3, 1), permits(2, 2)]), [OverLimit]);
}

#[test]
fn tokens_must_rise() {
    let after_five = |token| failed([sole(5, [0, 1, 2]), sole(token, [0, 3, 4])]);
    assert_eq!(after_five(6), []);
    for token in [4, 5, 1 << 53] {
        assert_eq!(after_five(token), [TokenOrder]);
    }

    // Readers that waited together may hear of their grants in either order.
    let readers = |asked| [hold(Share::Read, 5, [0, 1, 9]), hold(Share::Read, 4, [asked, 3, 9])];
    assert_eq!(failed(readers(0)), []);
    assert_eq!(failed(readers(2)), [TokenOrder]);
    assert_eq!(failed([sole(5, [0, 1, 2]), hold(Share::Read, 4, [0, 3, 4])]), [TokenOrder]);
}

#[test]
fn acknowledged_updates_must_survive() {
    let judged = |fenced, values: &[u64], last| {
        let mut history = History::default();
        history.updates.extend(values.iter().map(|&value| Update {
            name: "a".into(),
            fenced,
            value,
        }));
        history.counters.insert(resource::key("a", fenced), last);
        verdict(history, [])
    };
    // The worker that wrote 3 was killed before it could tell.
    assert_eq!(judged(true, &[1, 2, 4], 4).count(LostUpdate), 0);
    assert_eq!(judged(true, &[1, 2, 2, 3], 3).count(LostUpdate), 1);
    assert_eq!(judged(true, &[1, 2, 3, 1], 1).count(LostUpdate), 3);

    let unfenced = judged(false, &[1, 2, 2], 2);
    assert_eq!((unfenced.unfenced, unfenced.violations.len()), ((3, 1), 0));
}

#[test]
fn names_must_be_granted_soon_after_a_fault() {
    let after_a_cut = |hold| {
        let mut history = History::default();
        history.faults.push(fault(Kind::CutLinks, 1, 2));
        history.quick_names.push("a".into());
        failed_in(history, [hold])
    };
    assert_eq!(after_a_cut(sole(1, [3, 12, 13])), []);
    assert_eq!(after_a_cut(sole(1, [3, 13, 14])), [Stall]);
    assert_eq!(after_a_cut(sole(1, [0, 4, 14])), []);
    assert_eq!(after_a_cut(sole(1, [0, 2, 14])), [Stall]);
    assert_eq!(after_a_cut(Hold { valid_until: None, ..sole(1, [3, 4, 5]) }), [Stall]);
}

#[test]
fn a_long_lease_must_ride_out_a_short_fault() {
    let lost_to = |fault| {
        let mut history = History::default();
        history.faults.push(fault);
        let state = State::Lost { noticed: 20 * SECOND };
        failed_in(history, [Hold { lease: LONG_LEASE, state, ..sole(1, [5, 6, 20]) }])
    };
    assert_eq!(lost_to(fault(Kind::BlackHole, 10, 20)), []);
    assert_eq!(lost_to(fault(Kind::RestartEmpty, 19, 19)), []);
    assert_eq!(lost_to(fault(Kind::BlackHole, 17, 20)), [NeedlessLoss]);
    assert_eq!(lost_to(fault(Kind::RestartEmpty, 1, 2)), [NeedlessLoss]);
}

#[test]
fn whatever_is_found_at_the_end_is_a_violation() {
    let mut history = History::default();
    history.stuck.push("host 1".into());
    history.leftovers.push("a".into());
    history.surprises.push("a crash".into());
    assert_eq!(failed_in(history, []), [Stall, Leftover, Surprise]);
}

#[test]
fn a_grant_is_contended_only_if_it_waited_for_a_holder() {
    let holds = [sole(1, [0, 1, 3]), sole(2, [2, 4, 5]), sole(3, [6, 7, 8])];
    let verdict = verdict(History::default(), holds);
    assert_eq!((verdict.grants, verdict.contended), (3, 1));
}

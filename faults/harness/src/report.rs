//! What a run writes down, and the table of all runs.

use std::collections::BTreeMap;

use crate::check::{Check, Verdict};
use crate::history::History;
use crate::plan::{Library, Plan};

pub(crate) struct Outcome<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) faults: usize,
    pub(crate) verdict: Verdict,
    /// How often there were two holders after each kind of fault.
    pub(crate) causes: BTreeMap<String, usize>,
}

impl<'a> Outcome<'a> {
    pub(crate) fn new(plan: &'a Plan, history: &History, verdict: Verdict) -> Self {
        let mut causes = BTreeMap::new();
        let overlaps = verdict.violations.iter().filter(|found| found.check == Check::TwoHolders);
        for (_, time) in overlaps.filter_map(|overlap| overlap.place.as_ref()) {
            let cause = history.fault_before(*time).map_or("no fault".into(), |f| f.kind.label());
            *causes.entry(cause).or_default() += 1;
        }
        Self { plan, faults: history.faults.len(), verdict, causes }
    }
}

/// Every fault and violation, in order of time.
pub(crate) fn diary(history: &History, verdict: &Verdict) -> String {
    let mut lines = Vec::new();
    for fault in &history.faults {
        let (kind, healed) = (fault.kind.label(), history.seconds(fault.healed));
        lines.push((Some(fault.began), format!("{kind}: {}, until {healed:.3}", fault.target)));
    }
    for violation in &verdict.violations {
        let (name, time) = violation.place.clone().unzip();
        let (check, name) = (violation.check, name.unwrap_or_default());
        lines.push((time, format!("VIOLATION {check:?} {name}: {}", violation.detail)));
    }
    lines.sort_by_key(|(time, _)| time.unwrap_or(i64::MAX));
    let time =
        |time: Option<i64>| time.map_or("-".into(), |at| format!("{:.3}", history.seconds(at)));
    lines.iter().map(|(at, text)| format!("{:>8} {text}\n", time(*at))).collect()
}

pub(crate) fn table(outcomes: &[Outcome]) -> String {
    let mut table = String::from(
        "| Run | Faults | Grants | Contended | Two holders | Lost updates, tokens checked \
         | Lost updates, tokens ignored | Other violations | Slowest recovery |\n\
         |---|--:|--:|--:|--:|--:|--:|---|--:|\n",
    );
    let (ours, others): (Vec<_>, Vec<_>) =
        outcomes.iter().partition(|outcome| outcome.plan.counts_for_the_total());
    let single = |outcome: &&Outcome| row(&format!("`{}`", outcome.plan.name()), &[outcome]);
    table.extend(ours.iter().map(single));
    if ours.len() > 1 {
        table += &row("**Leasehold in all**", &ours);
    }
    table.extend(others.iter().map(single));
    for outcome in outcomes.iter().filter(|outcome| !outcome.causes.is_empty()) {
        let causes: Vec<_> =
            outcome.causes.iter().map(|(kind, n)| format!("{kind} ({n})")).collect();
        table += &format!("\n{}: two holders after {}", outcome.plan.name(), causes.join(", "));
    }
    table
}

fn row(title: &str, outcomes: &[&Outcome]) -> String {
    let verdicts = || outcomes.iter().map(|outcome| &outcome.verdict);
    let sum = |figure: &dyn Fn(&Verdict) -> usize| thousands(verdicts().map(figure).sum());
    let mut others = BTreeMap::<Check, usize>::new();
    for violation in verdicts().flat_map(|verdict| &verdict.violations) {
        *others.entry(violation.check).or_default() += 1;
    }
    others.retain(|check, _| ![Check::TwoHolders, Check::LostUpdate].contains(check));
    let others: Vec<_> = others.iter().map(|(check, count)| format!("{count} {check:?}")).collect();
    let has_tokens = outcomes.iter().all(|outcome| outcome.plan.library == Library::Leasehold);
    let slowest = verdicts().map(|verdict| verdict.slowest_recovery).max().unwrap_or(0);
    let cells = [
        title.into(),
        thousands(outcomes.iter().map(|outcome| outcome.faults).sum()),
        sum(&|verdict| verdict.grants),
        sum(&|verdict| verdict.contended),
        sum(&|verdict| verdict.count(Check::TwoHolders)),
        if has_tokens {
            sum(&|verdict| verdict.count(Check::LostUpdate))
        } else {
            "no tokens".into()
        },
        format!("{} of {}", sum(&|v| v.unfenced.1), sum(&|v| v.unfenced.0)),
        if others.is_empty() { "0".into() } else { others.join(", ") },
        format!("{:.1} s", slowest as f64 / 1e9),
    ];
    format!("| {} |\n", cells.join(" | "))
}

fn thousands(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        above => format!("{},{:03}", thousands(above), number % 1000),
    }
}

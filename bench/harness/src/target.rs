//! What a row must reach, and whether it did.

use serde::Serialize;

use crate::metric::{Metric, show};
use crate::report::Line;

pub(crate) struct Target {
    text: &'static str,
    pub metric: Metric,
    /// Labels, of which the worst figure counts.
    subjects: &'static str,
    /// Labels, by whose best figure the subjects' is divided.
    rivals: Option<&'static str>,
    bound: Bound,
}

#[derive(Clone, Copy)]
pub(crate) enum Bound {
    AtLeast(f64),
    AtMost(f64),
    Exactly(f64),
}

#[derive(Serialize)]
pub(crate) struct Verdict {
    pub target: &'static str,
    pub needs: String,
    pub measured: String,
    /// `None` if a contender that the target names has no figure, or the run was too short.
    pub met: Option<bool>,
}

impl Target {
    pub(crate) fn new(text: &'static str, metric: Metric, bound: Bound) -> Self {
        Self { text, metric, subjects: "leasehold", rivals: None, bound }
    }

    pub(crate) fn of(self, subjects: &'static str) -> Self {
        Self { subjects, ..self }
    }

    pub(crate) fn over(mut self, rivals: &'static str) -> Self {
        self.rivals = Some(rivals);
        self
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = &'static str> {
        let lists = [self.subjects].into_iter().chain(self.rivals);
        lists.flat_map(|list| list.split(' '))
    }

    pub(crate) fn judge(&self, lines: &[Line]) -> Verdict {
        let figure = |label| lines.iter().find(|line| line.label == label)?.value(self.metric);
        let ranked = |labels: &'static str| {
            let mut figures: Vec<f64> = labels.split(' ').filter_map(figure).collect();
            figures.sort_by(f64::total_cmp);
            if self.metric.more_is_better() {
                figures.reverse();
            }
            figures
        };
        let (divisor, unit) = match self.rivals {
            Some(rivals) => (ranked(rivals).first().copied(), "x"),
            None => (Some(1.0), ""),
        };
        let worst = ranked(self.subjects).pop();
        let value = worst.zip(divisor).map(|(worst, best)| worst / best);
        let (sign, bound, holds): (_, _, fn(&f64, &f64) -> bool) = match self.bound {
            Bound::AtLeast(bound) => ("≥", bound, f64::ge),
            Bound::AtMost(bound) => ("≤", bound, f64::le),
            Bound::Exactly(bound) => ("=", bound, f64::eq),
        };
        let complete = self.labels().all(|label| figure(label).is_some());
        Verdict {
            target: self.text,
            needs: format!("{sign} {bound}{unit}"),
            measured: value.map_or("-".into(), |value| show(value) + unit),
            met: value.filter(|_| complete).map(|value| holds(&value, &bound)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::Sample;

    #[test]
    fn a_target_compares_medians_with_the_best_rival_and_needs_them_all() {
        let line = |label, rounds: [f64; 3]| {
            let sample = |n| Ok(Sample::from([(Metric::Rate, n), (Metric::LongestWait, n)]));
            Line::new(label, rounds.map(sample).into())
        };
        let lines =
            [line("leasehold", [900.0, 30.0, 1.0]), line("a", [10.0; 3]), line("b", [20.0; 3])];
        let judge = |metric, rivals| {
            let verdict = Target::new("", metric, Bound::AtLeast(2.0)).over(rivals).judge(&lines);
            (verdict.measured, verdict.met)
        };
        assert_eq!(judge(Metric::Rate, "a b"), ("1.500x".into(), Some(false)));
        assert_eq!(judge(Metric::LongestWait, "a b"), ("3x".into(), Some(true)));
        assert_eq!(judge(Metric::Rate, "a absent"), ("3x".into(), None));
    }
}

//! The results, as data and as Markdown.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::metric::{Figure, Metric, Sample, show};
use crate::row::{Row, is_ours};
use crate::target::Verdict;

/// One contender in one row.
#[derive(Serialize)]
pub(crate) struct Line {
    pub label: &'static str,
    pub figures: BTreeMap<Metric, Figure>,
    /// Why rounds gave no figures.
    failures: BTreeSet<String>,
}

impl Line {
    pub(crate) fn new(label: &'static str, rounds: Vec<Result<Sample>>) -> Self {
        let (mut values, mut failures) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
        for round in rounds {
            match round {
                Ok(sample) => {
                    for (metric, value) in sample {
                        values.entry(metric).or_default().push(value);
                    }
                }
                Err(error) => _ = failures.insert(format!("{error:#}")),
            }
        }
        let summarise = |(metric, values)| Some((metric, Metric::summarise(metric, values)?));
        let figures = values.into_iter().filter_map(summarise).collect();
        Self { label, figures, failures }
    }

    pub(crate) fn value(&self, metric: Metric) -> Option<f64> {
        Some(self.figures.get(&metric)?.value)
    }

    fn count(&self, fault: Metric) -> Option<f64> {
        self.value(fault).filter(|&count| count > 0.0)
    }

    /// Leasehold did not work, as opposed to being slow, or the control went unnoticed.
    pub(crate) fn is_broken(&self) -> bool {
        if self.label == "no-lock" {
            return self.count(Metric::Overlaps).is_none();
        }
        let faults = [Metric::Overlaps, Metric::Lost, Metric::Stranded];
        let faulty = faults.into_iter().any(|fault| self.count(fault).is_some());
        is_ours(self.label) && (faulty || !self.failures.is_empty())
    }

    pub(crate) fn notes(&self) -> String {
        let note = |fault: Metric| Some(format!("{} {}", show(self.count(fault)?), fault.title()));
        let faults = Metric::FAULTS.into_iter().filter_map(note);
        faults.chain(self.failures.iter().cloned()).collect::<Vec<_>>().join(", ")
    }

    fn cell(&self, metric: Metric, with_spread: bool) -> String {
        match self.figures.get(&metric) {
            None => "-".into(),
            Some(Figure { value, min, max, .. }) if with_spread && min < max => {
                format!("{} ({} to {})", show(*value), show(*min), show(*max))
            }
            Some(figure) => show(figure.value),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Outcome {
    pub name: &'static str,
    pub title: &'static str,
    pub rounds: usize,
    pub seconds: f64,
    pub columns: Vec<Metric>,
    pub lines: Vec<Line>,
    pub verdicts: Vec<Verdict>,
}

impl Outcome {
    pub(crate) fn new(row: &Row, lines: Vec<Line>) -> Self {
        let mut verdicts: Vec<_> = row.targets.iter().map(|target| target.judge(&lines)).collect();
        if row.job.window < row.least_window {
            verdicts.iter_mut().for_each(|verdict| verdict.met = None);
        }
        Self {
            name: row.name,
            title: row.title,
            rounds: row.rounds,
            seconds: row.job.window as f64 / 1e9,
            columns: row.columns.clone(),
            verdicts,
            lines,
        }
    }

    pub(crate) fn markdown(&self) -> String {
        let titles = self.columns.iter().map(|metric| metric.title());
        let header: Vec<_> = ["contender"].into_iter().chain(titles).chain(["notes"]).collect();
        let lines = self.lines.iter().map(|line| {
            let cells = self.columns.iter().map(|&m| line.cell(m, m == self.columns[0]));
            [line.label.into()].into_iter().chain(cells).chain([line.notes()]).collect()
        });
        let mut text = format!("## {}\n\n{}.\n\n{}", self.name, self.title, table(&header, lines));
        if !self.verdicts.is_empty() {
            text += &targets(std::slice::from_ref(self));
        }
        text
    }
}

pub(crate) fn targets(outcomes: &[Outcome]) -> String {
    let lines = outcomes.iter().flat_map(|outcome| {
        outcome.verdicts.iter().map(|verdict| {
            let met = match verdict.met {
                Some(true) => "met",
                Some(false) => "MISSED",
                None => "not judged",
            };
            let cells = [outcome.name, verdict.target, &verdict.needs, &verdict.measured, met];
            cells.map(String::from).into()
        })
    });
    table(&["row", "target", "needs", "measured", "verdict"], lines)
}

/// Padded, so that it also reads well in a terminal.
fn table(header: &[&str], lines: impl Iterator<Item = Vec<String>>) -> String {
    let mut lines: Vec<_> = lines.collect();
    lines.insert(0, header.iter().map(|&title| title.into()).collect());
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..header.len()).filter_map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let render = |line: &Vec<String>| {
        let cells = line.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|\n"
    };
    lines.iter().map(render).collect::<String>() + "\n"
}

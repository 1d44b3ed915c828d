//! What is measured, and how several rounds become one figure.

use std::collections::BTreeMap;

use serde::Serialize;

/// The figures of one contender in one round.
pub(crate) type Sample = BTreeMap<Metric, f64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Metric {
    Rate,
    MedianWait,
    LongestWait,
    TotalTime,
    Served,
    RoundTrip,
    TripsPerCycle,
    TripsPerAcquire,
    HandOver,
    SmallestShare,
    ServerTime,
    Commands,
    MedianScript,
    LongestCall,
    ClientCpu,
    ServerCpu,
    BytesPerHold,
    PeakMemory,
    MoreThreads,
    MoreConnections,
    Loads,
    AfterLoad,
    Resumption,
    Listed,
    Lost,
    OutOfOrder,
    Overlaps,
    Starved,
    Stranded,
    Errors,
}

use Metric::*;

impl Metric {
    /// Reported wherever they occur.
    pub(crate) const FAULTS: [Self; 5] = [Overlaps, Lost, Starved, Stranded, Errors];

    pub(crate) fn title(self) -> &'static str {
        match self {
            Rate => "cycles/s",
            MedianWait => "median wait, ms",
            LongestWait => "longest wait, ms",
            TotalTime => "time, ms",
            Served => "served",
            RoundTrip => "round trip, ms",
            TripsPerCycle => "round trips a cycle",
            TripsPerAcquire => "round trips an acquire",
            HandOver => "hand-over, ms",
            SmallestShare => "smaller share, %",
            ServerTime => "server µs a cycle",
            Commands => "commands a cycle",
            MedianScript => "median script, µs",
            LongestCall => "longest call, ms",
            ClientCpu => "client, % of a core",
            ServerCpu => "server, % of a core",
            BytesPerHold => "bytes a hold",
            PeakMemory => "memory, MB",
            MoreThreads => "more threads",
            MoreConnections => "more connections",
            Loads => "loads",
            AfterLoad => "last return after the load, ms",
            Resumption => "grants resume after, ms",
            Listed => "listed",
            Lost => "lost",
            OutOfOrder => "out of order",
            Overlaps => "overlapping holds",
            Starved => "starved",
            Stranded => "left waiting",
            Errors => "errors",
        }
    }

    pub(crate) fn more_is_better(self) -> bool {
        matches!(self, Rate | Served | SmallestShare | Listed)
    }

    /// Counts of what must not happen are summed, so that no round hides behind a median.
    pub(crate) fn summarise(self, rounds: Vec<f64>) -> Option<Figure> {
        let value = if self == OutOfOrder || Self::FAULTS.contains(&self) {
            rounds.iter().sum()
        } else {
            median(rounds.clone())?
        };
        Some(Figure {
            value,
            min: rounds.iter().copied().reduce(f64::min)?,
            max: rounds.iter().copied().reduce(f64::max)?,
            rounds,
        })
    }
}

#[derive(Serialize)]
pub(crate) struct Figure {
    pub value: f64,
    pub min: f64,
    pub max: f64,
    pub rounds: Vec<f64>,
}

pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some(values[last / 2].midpoint(values[last.div_ceil(2)]))
}

pub(crate) fn milliseconds(nanos: i64) -> f64 {
    nanos as f64 / 1e6
}

/// At least three significant digits, with thousands set apart.
pub(crate) fn show(value: f64) -> String {
    match value.abs() {
        size if size >= 999.5 && size.is_finite() => {
            let whole = value.round() as i64;
            format!("{},{:03}", show((whole / 1000) as f64), whole.abs() % 1000)
        }
        size if size >= 100.0 || size.fract() == 0.0 => format!("{value:.0}"),
        size if size >= 10.0 => format!("{value:.1}"),
        size if size >= 2.0 => format!("{value:.2}"),
        _ => format!("{value:.3}"),
    }
}

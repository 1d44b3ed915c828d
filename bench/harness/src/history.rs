//! What the cycles that the drivers report say about a lock.

use leasehold_bench_driver::protocol::{Cycle, Job, Kind, MILLISECOND, Names};

use crate::metric::Metric::*;
use crate::metric::{Sample, median, milliseconds};

/// Requests made closer together than this may reach the server in either order.
const ARRIVAL_MARGIN: i64 = 10 * MILLISECOND;

/// Each cycle with the number of its process.
pub(crate) type History = Vec<(usize, Cycle)>;

pub(crate) fn analyse(job: &Job, history: &History) -> Sample {
    let (mut served, stranded): (History, History) =
        history.iter().partition(|(_, cycle)| cycle.granted >= 0);
    served.sort_by_key(|(_, cycle)| (cycle.name, cycle.granted));
    let cycles = || served.iter().map(|(_, cycle)| cycle);
    let waits = || cycles().map(|cycle| milliseconds(cycle.granted - cycle.asked));
    let in_window = cycles().filter(|cycle| cycle.granted < job.window).count();
    let end = cycles().map(|cycle| cycle.freed).max();
    // A request that was never served has waited at least until the last one that was.
    let gave_up = end.unwrap_or(0).max(job.window);
    let unserved_waits = stranded.iter().map(|(_, c)| milliseconds(gave_up - c.asked));

    let mut sample = Sample::from([
        (Rate, in_window as f64 * 1e9 / job.window as f64),
        (Served, served.len() as f64),
        (Stranded, stranded.len() as f64),
        (Overlaps, overlaps(job, &served) as f64),
        (Starved, overtaken(&served, (job.window / 2).max(250 * MILLISECOND)) as f64),
    ]);
    sample.extend(median(waits().collect()).map(|wait| (MedianWait, wait)));
    let longest = waits().chain(unserved_waits).reduce(f64::max);
    sample.extend(longest.map(|wait| (LongestWait, wait)));
    sample.extend(end.map(|end| (TotalTime, milliseconds(end))));
    if job.names == Names::One {
        let processes = || 0..job.processes as usize;
        let grants = |process| served.iter().filter(|(by, _)| *by == process).count();
        let fewest = processes().map(grants).min().unwrap_or(0);
        sample.insert(SmallestShare, 100.0 * fewest as f64 / served.len().max(1) as f64);
        sample.insert(OutOfOrder, overtaken(&served, ARRIVAL_MARGIN) as f64);
        let slowest = processes().filter_map(|to| hand_over(&served, to));
        sample.extend(slowest.reduce(f64::max).map(|time| (HandOver, time)));
    }
    sample
}

fn by_name(served: &History) -> impl Iterator<Item = &[(usize, Cycle)]> {
    served.chunk_by(|a, b| a.1.name == b.1.name)
}

/// Grants made while the name was held in a way that should have kept them out.
fn overlaps(job: &Job, served: &History) -> usize {
    let mut count = 0;
    for grants in by_name(served) {
        let mut holders: Vec<&Cycle> = Vec::new();
        for (_, cycle) in grants {
            holders.retain(|holder| holder.freed > cycle.granted);
            let full = job.kind == Kind::Permit && holders.len() >= job.limit as usize;
            let conflict = holders.iter().any(|holder| !(holder.shared && cycle.shared));
            count += usize::from(full || conflict);
            holders.push(cycle);
        }
    }
    count
}

/// Requests that were served after one made more than `margin` later.
fn overtaken(served: &History, margin: i64) -> usize {
    let mut count = 0;
    for grants in by_name(served) {
        let mut latest = 0;
        for (_, cycle) in grants {
            count += usize::from(latest > cycle.asked + margin);
            latest = latest.max(cycle.asked);
        }
    }
    count
}

/// The median time from a release in another process to the grant to a waiter in process `to`.
fn hand_over(served: &History, to: usize) -> Option<f64> {
    let times = served.windows(2).filter_map(|pair| {
        let ((giver, old), (taker, new)) = (pair[0], pair[1]);
        (taker == to && giver != to && new.asked < old.freed)
            .then(|| milliseconds(new.granted - old.freed))
    });
    median(times.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each cycle is its process, whether it is shared, and three times in milliseconds.
    fn analysed(kind: Kind, cycles: &[(usize, bool, [i64; 3])]) -> Sample {
        let job = Job {
            kind,
            limit: 2,
            names: Names::One,
            processes: 2,
            window: 1000 * MILLISECOND,
            ..Job::default()
        };
        let history = cycles.iter().map(|&(process, shared, times)| {
            let [asked, granted, freed] = times.map(|time| time * MILLISECOND);
            (process, Cycle { name: 0, shared, asked, granted, freed })
        });
        analyse(&job, &history.collect())
    }

    #[test]
    fn only_conflicting_holds_count_as_overlaps() {
        let three = |shared: [bool; 3]| shared.map(|shared| (0, shared, [0, 1, 5]));
        assert_eq!(analysed(Kind::Mutex, &three([false; 3]))[&Overlaps], 2.0);
        assert_eq!(analysed(Kind::Read, &three([true; 3]))[&Overlaps], 0.0);
        assert_eq!(analysed(Kind::Read, &three([true, true, false]))[&Overlaps], 1.0);
        assert_eq!(analysed(Kind::Permit, &three([true; 3]))[&Overlaps], 1.0);
    }

    #[test]
    fn unfairness_shows_as_disorder_starvation_and_stranded_waiters() {
        let sample = analysed(
            Kind::Mutex,
            &[
                (0, false, [100, 101, 102]),
                (1, false, [50, 105, 106]),
                (0, false, [800, 801, 802]),
                (1, false, [110, 805, 806]),
                (1, false, [20, -1, -1]),
            ],
        );
        let figures = [Rate, Overlaps, OutOfOrder, Starved, Stranded, LongestWait, HandOver];
        assert_eq!(figures.map(|metric| sample[&metric]), [4.0, 0.0, 2.0, 1.0, 1.0, 980.0, 3.0]);
    }
}

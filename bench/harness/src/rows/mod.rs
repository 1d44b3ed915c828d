//! Every row of the benchmark.

mod features;
mod mutex;
mod wide;

use crate::row::Row;

/// Every other library, as it is most often used. The recipe is no library.
const PEERS: &str = "rslock rlock rueidislock redsync redisson redisson/blocking";
const REDISSON: &str = "redisson redisson/blocking";
const FAIR_REDISSON: &str = "redisson-fair redisson-fair/blocking";

pub(crate) fn all() -> Vec<Row> {
    let groups = [
        mutex::uncontended(),
        mutex::contended(),
        mutex::standing(),
        features::primitives(),
        features::cache(),
        features::command(),
        features::stores(),
        wide::rows(),
    ];
    groups.into_iter().flatten().collect()
}

#[test]
fn every_target_can_be_judged_and_checked_from_its_table() {
    for row in all() {
        let labels: Vec<_> = row.contenders().map(|contender| contender.label).collect();
        for target in &row.targets {
            assert!(target.labels().all(|label| labels.contains(&label)), "{}", row.name);
            assert!(row.columns.contains(&target.metric), "{}", row.name);
        }
    }
}

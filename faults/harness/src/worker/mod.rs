//! The processes that take locks. They are this program again, under hidden subcommands.

pub(crate) mod job;
mod ours;
mod recipe;

use anyhow::{Result, bail};
use leasehold_faults_workload::protocol::Assignment;
use leasehold_faults_workload::serve;

pub(crate) fn work(assignment: &str) -> Result<()> {
    let assignment: Assignment = serde_json::from_str(assignment)?;
    match assignment.library.as_str() {
        "leasehold" => serve::<ours::Ours>(assignment),
        "recipe" => serve::<recipe::Bare>(assignment),
        other => bail!("no library is called {other}"),
    }
}

//! Looking at locks, and repairing them.

mod diagnose;
mod list;
mod revoke;
mod status;

pub use revoke::Revoke;
pub use status::{Holder, HolderKind, Process, Status, Waiter};

use crate::engine::PATIENCE;
use crate::error::{Error, Result};
use crate::link::Link;
use crate::protocol::{Name, Op, Outcome, Report, Verb};

/// Asks again for as long as the server puts the question off, which it does to keep calls short.
async fn ask(link: &Link, name: &Name, verb: Verb) -> Result<Outcome> {
    let op = Op::new(name.clone(), verb);
    loop {
        match link.query(op.clone(), PATIENCE).await?.outcome {
            Outcome::Blocked(_) => {}
            outcome => return Ok(outcome),
        }
    }
}

async fn look(link: &Link, name: &Name, cursor: u64, with_waiters: bool) -> Result<Report> {
    match ask(link, name, Verb::Look { cursor, with_waiters }).await? {
        Outcome::Report(report) => Ok(*report),
        _ => Err(Error::unexpected_reply()),
    }
}

/// Every holder of a name, a page at a time.
pub(crate) async fn all_holders(link: &Link, name: &Name) -> Result<Vec<Holder>> {
    let (mut holders, mut cursor) = (Vec::new(), 0);
    loop {
        let report = look(link, name, cursor, false).await?;
        holders.extend(status::holders(&report));
        cursor = report.cursor;
        if cursor == 0 {
            return Ok(status::oldest_first(holders));
        }
    }
}

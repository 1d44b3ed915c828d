//! Diagnosing a quorum: each member, and whether they are enough.

use std::sync::Arc;

use futures_util::future::join_all;

use super::majority;
use super::member::Member;
use crate::error::Result;
use crate::finding::{Finding, Severity};
use crate::store::Store;
use crate::store::checkup;

pub(super) async fn examine(members: &[Arc<Member>]) -> Result<Vec<Finding>> {
    let results = join_all(members.iter().map(|member| member.server.examine())).await;
    let (size, up) = (members.len(), results.iter().flatten().count());
    let message = format!(
        "A quorum of {size} servers, of which {} decide and {up} can be used. It has mutexes only, \
         and waiters poll.",
        majority(size)
    );
    let summary = match up >= majority(size) {
        true => Finding::new("topology", Severity::Fine, message),
        false => Finding::new("topology", Severity::Problem, message)
            .with_fix("Bring back a majority of the members."),
    };
    let addresses = members.iter().map(|member| member.address().to_owned());
    checkup::combine(summary, Severity::Warning, addresses.zip(results))
}

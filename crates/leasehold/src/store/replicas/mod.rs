//! Making grants and renewals survive a failover.

mod groups;
mod quota;
mod releases;

pub(super) use groups::{Acks, Groups};
pub(super) use quota::Quota;
pub(super) use releases::Releases;

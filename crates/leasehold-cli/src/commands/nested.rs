//! A `run` inside the job of another, which must not wait for a lock that it is already under.

use std::env;
use std::ffi::CStr;
use std::time::Duration;

use leasehold::{Client, ErrorKind, FencingToken, Holder, Mode, Status};
use rustix::process::Pid;
use tokio::time::{sleep, timeout};

use crate::args::LockArgs;
use crate::exit::{Code, Failure};
use crate::job::{GROUP_VARIABLE, Group};
use crate::text;

/// The client ids of the runs around the job, separated by spaces.
pub(super) const HOLDERS_VARIABLE: &CStr = c"LEASEHOLD_HOLDERS";

const RETRY: Duration = Duration::from_millis(100);

/// What the environment says of the runs around us. A daemon keeps its environment long after they
/// have ended, so this is only a hint.
pub(super) struct Outer {
    holders: String,
    group: Option<Group>,
}

impl Outer {
    pub(super) fn inherited() -> Self {
        let read = |name: &CStr| env::var(name.to_str().ok()?).ok();
        let leader =
            read(GROUP_VARIABLE).and_then(|id| Pid::from_raw(id.parse::<i32>().ok()?.max(0)));
        Self { holders: read(HOLDERS_VARIABLE).unwrap_or_default(), group: leader.map(Group) }
    }

    /// The token of an outer run's hold on this lock. We are then in the group that it guards.
    pub(super) async fn borrow(
        &self,
        client: &Client,
        args: &LockArgs,
        lease: Duration,
    ) -> Result<Option<FencingToken>, Failure> {
        let Some(group) = self.group else { return Ok(None) };
        let status = look(client, args, lease).await?;
        let Some(holder) = status.holders.iter().find(|holder| self.includes(holder)) else {
            return Ok(None);
        };
        if !group.join() {
            return Ok(None);
        }
        let is_covered = match holder.mode {
            Mode::Write => true,
            Mode::Read => args.shared,
            Mode::Permits { limit, .. } => args.limit == Some(limit),
            _ => false,
        };
        if !is_covered {
            let message = format!(
                "the run around this one shares {:?} on other terms, so this one would wait for ever: \
                 give both the same --shared or --limit",
                args.name
            );
            return Err(Failure::new(Code::Usage, message));
        }
        Ok(holder.token)
    }

    fn includes(&self, holder: &Holder) -> bool {
        let id = holder.process.as_ref().map(|process| process.client_id.as_str());
        !holder.finished && self.holders.split(' ').any(|outer| Some(outer) == id)
    }

    /// The value for our own job. Outer holds cover it only if we are in their group.
    pub(super) fn holders_with(&self, client: &Client) -> String {
        if self.group.is_some_and(Group::is_ours) {
            format!("{} {}", self.holders, client.id())
        } else {
            client.id().into()
        }
    }
}

/// The lock's status. In an outage this waits as long as a request for the lock would.
async fn look(client: &Client, args: &LockArgs, lease: Duration) -> Result<Status, Failure> {
    let patience = match args.timeout() {
        Some(Duration::ZERO) => return Ok(client.status(&args.name).await?),
        given => given.unwrap_or(lease),
    };
    let answer = async {
        loop {
            match client.status(&args.name).await {
                Err(error) if error.kind() == ErrorKind::Unreachable => sleep(RETRY).await,
                answer => return answer,
            }
        }
    };
    let silent = |_| {
        let (name, patience) = (&args.name, text::exact(patience));
        let message = format!("cannot lock {name:?}: the store has not answered for {patience}");
        Failure::new(Code::Unreachable, message)
    };
    Ok(timeout(patience, answer).await.map_err(silent)??)
}

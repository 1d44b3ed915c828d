//! Moving a hold to another process.

use std::time::Duration;

use futures_util::future::join_all;

use super::Guard;
use super::handle::{Handle, Part};
use crate::client::Client;
use crate::duration::{SHORTEST_LEASE, bounded};
use crate::engine::{Answer, Change, PATIENCE};
use crate::error::{Error, Loss, Result};
use crate::link::Link;
use crate::pending::Pending;
use crate::protocol::{HoldId, Op, Outcome, Release, Verb};

impl Guard {
    /// Renews the hold once more and stops renewing it, so that another process can take over.
    ///
    /// The hold then ends with its lease, unless [`Client::renew`] or [`Client::release`] is called.
    /// A handle never becomes a guard again, so nothing tells of a loss but those two calls. The
    /// guard's [`Lease`](crate::Lease) views report [`Released`](Loss::Released).
    ///
    /// If it fails, the guard is dropped. A guard that has an [`Owner`](crate::Owner) is refused,
    /// since others could share its hold.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # let client = leasehold::Client::connect("memory://").wait()?;
    /// let guard = client.mutex("lock:deploy").lock().wait()?;
    /// let text = guard.into_handle().wait()?.to_string();
    ///
    /// let handle: leasehold::Handle = text.parse()?;
    /// client.renew(&handle, Duration::from_secs(600)).wait()?;
    /// client.release(&handle).wait()?;
    /// # Ok::<(), leasehold::Error>(())
    /// ```
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the guard, which releases the lock.
    pub fn into_handle(mut self) -> Pending<Result<Handle>> {
        Pending::new(async move {
            if self.shares.iter().any(|share| share.owner.is_some()) {
                return Err(Error::invalid("a guard that has an owner cannot become a handle"));
            }
            // A hand-over's first grant is much shorter than the lease.
            self.confirm_with(Change::Transfer).await?;
            let mut handle = Handle { prefix: String::new(), parts: Vec::new() };
            for share in &mut self.shares {
                let scope = &share.link.scope;
                handle.prefix.clone_from(&scope.prefix);
                handle.parts.push(Part {
                    name: share.ticket.name().as_str().into(),
                    id: scope.hold_id(share.serial),
                    token: share.token,
                    mode: share.mode,
                });
                share.detach();
            }
            Ok(handle)
        })
    }
}

impl Client {
    /// Makes the hold of `handle` last at least `lease` from this call. It never shortens it.
    ///
    /// It fails as [`Lost`](crate::ErrorKind::Lost) if the hold has ended or was revoked.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the hold may or may not have been renewed.
    pub fn renew(&self, handle: &Handle, lease: Duration) -> Pending<Result<()>> {
        let (link, handle) = (self.link.clone(), handle.clone());
        Pending::new(async move {
            let ttl = bounded("the lease", lease, SHORTEST_LEASE)?;
            let verb = |part: &Part| Verb::Renew { ttl, mode: part.mode, bar: Duration::ZERO };
            let was_held = |part: &Part, answer: &Answer| matches!(answer.outcome, Outcome::Done(token) if token == part.token);
            on_each_part(&link, &handle, "renew", verb, was_held).await
        })
    }

    /// Releases the hold of `handle`.
    ///
    /// It fails as [`Lost`](crate::ErrorKind::Lost) if the hold had ended or was revoked. Whatever
    /// was left of it is released all the same.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the hold may or may not have been released.
    pub fn release(&self, handle: &Handle) -> Pending<Result<()>> {
        let (link, handle) = (self.link.clone(), handle.clone());
        Pending::new(async move {
            let verb = |_: &Part| Verb::Release(Release::Any { undo: None, bar: Duration::ZERO });
            // An earlier copy of this release leaves nothing to find.
            let was_held = |_: &Part, answer: &Answer| {
                answer.resent || matches!(answer.outcome, Outcome::Done(_))
            };
            on_each_part(&link, &handle, "release", verb, was_held).await
        })
    }
}

/// Goes through every part even if one fails, and returns the first failure.
async fn on_each_part(
    link: &Link,
    handle: &Handle,
    action: &str,
    verb: impl Fn(&Part) -> Verb,
    was_held: impl Fn(&Part, &Answer) -> bool,
) -> Result<()> {
    if handle.prefix != link.scope.prefix {
        return Err(Error::invalid(format!(
            "the handle was made under the prefix {:?}, and this client's is {:?}",
            handle.prefix, link.scope.prefix
        )));
    }
    let (verb, was_held) = (&verb, &was_held);
    let results = handle.parts.iter().map(|part| async move {
        let name = link.scope.name(&part.name)?;
        let op = Op { name, hold: HoldId::Whole(part.id.as_str().into()), verb: verb(part) };
        match link.query(op, PATIENCE).await {
            Ok(Answer { outcome: Outcome::Revoked, .. }) => {
                Err(Error::lost(&part.name, Loss::Revoked))
            }
            Ok(answer) if was_held(part, &answer) => Ok(()),
            Ok(_) => Err(Error::lost(&part.name, Loss::Gone)),
            Err(error) => Err(error.during(format_args!("cannot {action} {:?}", part.name))),
        }
    });
    join_all(results).await.into_iter().collect()
}

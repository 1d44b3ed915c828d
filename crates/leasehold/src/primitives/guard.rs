//! Holding.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Lease;
use super::share::Share;
use crate::engine::{Change, Ticket};
use crate::error::{Error, Loss, Result};
use crate::pending::Pending;
use crate::token::FencingToken;

/// A hold on a lock. It is renewed for as long as the guard lives, and dropping the guard releases
/// it in the background.
///
/// A guard cannot be copied. [`lease`](Self::lease) gives a view that can.
///
/// ```compile_fail,E0599
/// fn copy(guard: leasehold::Guard) { guard.clone(); }
/// ```
#[must_use = "dropping a guard releases the lock"]
pub struct Guard {
    lease: Lease,
    pub(super) shares: Vec<Share>,
}

impl Guard {
    pub(super) fn new(mut shares: Vec<Share>) -> Self {
        shares.iter_mut().for_each(Share::hand_out);
        let parts = shares.iter().map(|share| (share.ticket.clone(), share.token)).collect();
        Self { lease: Lease::new(parts), shares }
    }

    /// See [`Lease::token`].
    pub fn token(&self) -> FencingToken {
        self.lease.token()
    }

    /// See [`Lease::token_for`].
    pub fn token_for(&self, name: &str) -> Option<FencingToken> {
        self.lease.token_for(name)
    }

    /// Fails if the lock has been lost. It reads the local clock, and sends nothing.
    pub fn check(&self) -> Result<()> {
        self.lease.check()
    }

    /// See [`Lease::remaining`].
    pub fn remaining(&self) -> Duration {
        self.lease.remaining()
    }

    /// Resolves when the lock is lost, before the server can give it to anyone else.
    ///
    /// # Cancel safety
    ///
    /// It only observes, so it can be dropped and called again.
    pub fn lost(&self) -> Pending<Loss> {
        self.lease.lost()
    }

    /// A view that observes the hold and does not keep it.
    pub fn lease(&self) -> Lease {
        self.lease.clone()
    }

    /// Asks the server now whether the lock is still held, which also renews it in full.
    ///
    /// It keeps trying until the server answers or the lock is lost.
    ///
    /// # Cancel safety
    ///
    /// The question is sent at once. Dropping the future changes nothing.
    pub fn confirm(&self) -> Pending<Result<()>> {
        self.confirm_with(Change::None)
    }

    pub(super) fn confirm_with(&self, change: Change) -> Pending<Result<()>> {
        let asked = self.shares.iter().map(|share| (share.ticket.clone(), share.confirm(change)));
        confirmed(Ok(asked.collect()))
    }

    /// Turns a write into a read with the same token, with no writer in between.
    ///
    /// # Cancel safety
    ///
    /// The guard is a reader's from this call on, also if the future is dropped.
    pub fn downgrade(&mut self) -> Pending<Result<()>> {
        confirmed(
            self.shares
                .iter_mut()
                .map(|share| Ok((share.ticket.clone(), share.downgrade()?)))
                .collect(),
        )
    }

    /// Releases the lock, and waits for the server's word.
    ///
    /// It fails as [`Lost`](crate::ErrorKind::Lost) if the lock had been lost, and as
    /// [`Unreachable`](crate::ErrorKind::Unreachable) after 5 s without an answer. The release is
    /// then finished in the background.
    ///
    /// # Cancel safety
    ///
    /// The release starts at once, and goes on if the future is dropped.
    pub fn release(mut self) -> Pending<Result<()>> {
        let held = self.check();
        self.shares.retain_mut(Share::leave);
        // The shares keep the client alive until the answer is there.
        Pending::new(async move {
            held?;
            let mut result = Ok(());
            for share in &self.shares {
                result = result.and(share.ticket.released().await);
            }
            result
        })
    }
}

fn confirmed(asked: Result<Vec<(Arc<Ticket>, u64)>>) -> Pending<Result<()>> {
    Pending::new(async move {
        for (ticket, number) in asked? {
            ticket
                .confirmed(number)
                .await
                .map_err(|loss| Error::lost(ticket.name().as_str(), loss))?;
        }
        Ok(())
    })
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.lease).finish()
    }
}

//! What a caller and the engine both know about one request.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::waiting::{OVERDUE, REFRESH};
use crate::clock::{Clock, Time};
use crate::error::{Error, Loss, Result};
use crate::protocol::Name;
use crate::sync::lock;

/// The caller's side. It reads the clock itself, so it tells the truth while the engine is stalled.
pub(crate) struct Ticket {
    name: Name,
    clock: Clock,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Once the request is queued: until when the server counts as answering it.
    answered_until: Option<Time>,
    /// What keeps it out is the grace after a restart, and not a holder.
    is_in_grace: bool,
    wake_when_queued: bool,
    /// The token, or why there is none.
    grant: Option<Result<u64>>,
    /// When the hold ends unless it is renewed, and what that is called.
    end: Option<(Time, Loss)>,
    loss: Option<Loss>,
    confirmations_asked: u64,
    confirmed: u64,
    released: Option<Result<()>>,
}

impl State {
    fn is_behind_a_holder(&self, now: Time) -> bool {
        !self.is_in_grace && self.answered_until.is_some_and(|until| now < until)
    }

    fn remaining(&mut self, now: Time) -> Result<Duration, Loss> {
        let (end, reason) = self.end.unwrap_or((Time::NEVER, Loss::Expired));
        if now >= end {
            self.loss.get_or_insert(reason);
        }
        self.loss.map_or(Ok(end.since(now)), Err)
    }
}

impl Ticket {
    pub(crate) fn new(name: Name, clock: Clock) -> (Arc<Self>, Stub) {
        let ticket =
            Arc::new(Self { name, clock, state: Mutex::default(), changed: Notify::new() });
        (ticket.clone(), Stub(ticket))
    }

    pub(crate) fn name(&self) -> &Name {
        &self.name
    }

    /// The token or the failure, if there is one yet.
    pub(crate) fn grant(&self) -> Option<Result<u64>> {
        lock(&self.state).grant.clone()
    }

    /// How long the hold is certain to last. Once this has reported a loss, it always will.
    pub(crate) fn remaining(&self) -> Result<Duration, Loss> {
        let mut state = lock(&self.state);
        state.remaining(self.clock.now())
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.answered_until().is_some()
    }

    pub(crate) fn answered_until(&self) -> Option<Time> {
        lock(&self.state).answered_until
    }

    /// Whether the server has lately said so.
    pub(crate) fn is_behind_a_holder(&self) -> bool {
        lock(&self.state).is_behind_a_holder(self.clock.now())
    }

    /// Ends the hold for its observers, unless it has ended already.
    pub(crate) fn give_up(&self) {
        self.change(|state| {
            if state.remaining(self.clock.now()).is_ok() {
                state.loss = Some(Loss::Released);
            }
        });
    }

    /// Numbers a confirmation, for [`Self::confirmed`].
    pub(crate) fn ask_confirmation(&self) -> u64 {
        let mut state = lock(&self.state);
        state.confirmations_asked += 1;
        state.confirmations_asked
    }

    pub(crate) async fn granted(&self) -> Result<u64> {
        self.until(|state| state.grant.clone()).await
    }

    /// Resolves once the server has granted or refused the request, or has it behind a holder.
    pub(crate) async fn answered(&self) {
        lock(&self.state).wake_when_queued = true;
        self.until(|state| {
            (state.is_behind_a_holder(self.clock.now()) || state.grant.is_some()).then_some(())
        })
        .await;
    }

    pub(crate) async fn lost(&self) -> Loss {
        self.until(|state| state.remaining(self.clock.now()).err()).await
    }

    pub(crate) async fn confirmed(&self, number: u64) -> Result<(), Loss> {
        self.until(|state| match state.remaining(self.clock.now()) {
            Ok(_) => (state.confirmed >= number).then_some(Ok(())),
            Err(loss) => Some(Err(loss)),
        })
        .await
    }

    pub(crate) async fn released(&self) -> Result<()> {
        self.until(|state| state.released.clone()).await
    }

    // Tokio's channels would stall a blocking wait inside a task that has used up its budget.
    async fn until<T>(&self, look: impl Fn(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = look(&mut lock(&self.state)) {
                return found;
            }
            changed.await;
        }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut lock(&self.state));
        self.changed.notify_waiters();
        result
    }
}

/// The engine's side. However it is dropped, it leaves no caller waiting.
pub(crate) struct Stub(Arc<Ticket>);

impl Stub {
    pub(super) fn name(&self) -> &Name {
        &self.0.name
    }

    pub(super) fn queue(&self, is_in_grace: bool, now: Time) {
        let mut state = lock(&self.0.state);
        state.is_in_grace = is_in_grace;
        state.answered_until = Some(now + REFRESH + OVERDUE);
        if state.wake_when_queued {
            drop(state);
            self.0.changed.notify_waiters();
        }
    }

    pub(super) fn note_trouble(&self, now: Time) {
        if let Some(until) = &mut lock(&self.0.state).answered_until {
            *until = now.min(*until);
        }
    }

    pub(super) fn grant(&self, token: u64, end: (Time, Loss)) {
        self.0.change(|state| (state.grant, state.end) = (Some(Ok(token)), Some(end)));
    }

    pub(super) fn refuse(&self, error: &Error) {
        let error = error.during(format_args!("cannot lock {:?}", self.name()));
        self.0.change(|state| state.grant = Some(Err(error)));
    }

    /// Moves the end of the hold, unless its holder has been told of a loss.
    pub(super) fn renew(&self, end: (Time, Loss), confirmed: u64) -> Result<(), Loss> {
        let mut state = lock(&self.0.state);
        state.remaining(self.0.clock.now())?;
        state.end = Some(end);
        if state.confirmed < confirmed {
            state.confirmed = confirmed;
            drop(state);
            self.0.changed.notify_waiters();
        }
        Ok(())
    }

    /// Returns the loss that came first.
    pub(super) fn lose(&self, loss: Loss) -> Loss {
        self.0.change(|state| *state.loss.get_or_insert(loss))
    }

    pub(super) fn report_release(&self, result: Result<()>) {
        self.0.change(|state| {
            state.released.get_or_insert(result);
        });
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        if lock(&self.0.state).released.is_some() {
            return;
        }
        self.0.change(|state| {
            state.grant.get_or_insert_with(|| Err(Error::closed()));
            state.loss.get_or_insert(Loss::Closed);
            state.released = Some(Err(Error::closed()));
        });
    }
}

//! One caller's part in one hold. The last part to go ends the hold.

use std::sync::Arc;

use super::Owner;
use super::owner::{Departure, Entry};
use crate::engine::{Ask, Change, Command, Parting, Ticket};
use crate::error::{Error, Result};
use crate::link::Link;
use crate::protocol::{Mode, Name};

pub(crate) struct Share {
    pub(super) link: Arc<Link>,
    pub(super) serial: u64,
    pub(crate) ticket: Arc<Ticket>,
    /// Zero until it is granted.
    pub(crate) token: u64,
    pub(super) mode: Mode,
    entry: Entry,
    pub(super) owner: Option<Owner>,
    parting: Parting,
    has_left: bool,
}

impl Share {
    /// Starts a request, or joins the one that `owner` has for this name.
    pub(crate) fn new(
        link: &Arc<Link>,
        name: &Name,
        ask: &Ask,
        owner: Option<&Owner>,
    ) -> Result<Self> {
        let mode = ask.terms.mode;
        let start = || link.acquire(name.clone(), ask.clone());
        let ((serial, ticket), entry) = match owner {
            Some(owner) => owner.enter(link, name, mode, start)?,
            None => (start(), Entry::First),
        };
        let (link, owner) = (link.clone(), owner.cloned());
        Ok(Self {
            link,
            serial,
            ticket,
            token: 0,
            mode,
            entry,
            owner,
            parting: Parting::Undo,
            has_left: false,
        })
    }

    pub(super) fn has_joined(&self) -> bool {
        self.entry != Entry::First
    }

    pub(super) fn is_reentry(&self) -> bool {
        self.entry == Entry::Reentry
    }

    /// From now on the caller may have acted on the hold.
    pub(crate) fn hand_out(&mut self) {
        self.parting = Parting::Release;
        if let Some(owner) = &self.owner {
            owner.hand_out(self.ticket.name(), self.serial);
        }
    }

    /// Asks for a renewal now, and returns its number.
    pub(super) fn confirm(&self, change: Change) -> u64 {
        let number = self.ticket.ask_confirmation();
        self.link.send(Command::Confirm { serial: self.serial, number, change });
        number
    }

    pub(super) fn downgrade(&mut self) -> Result<u64> {
        if self.mode != Mode::Write {
            return Err(Error::invalid("only a guard that writes can be downgraded"));
        }
        self.mode = Mode::Read;
        let last_writer = self
            .owner
            .as_ref()
            .is_none_or(|owner| owner.stop_writing(self.ticket.name(), self.serial));
        Ok(self.confirm(if last_writer { Change::Downgrade } else { Change::None }))
    }

    /// Leaves a hold that has no owner on the server.
    pub(super) fn detach(&mut self) {
        self.parting = Parting::Detach;
        self.leave();
    }

    /// Returns whether this ended the hold.
    pub(super) fn leave(&mut self) -> bool {
        if std::mem::replace(&mut self.has_left, true) {
            return false;
        }
        let departure = match &self.owner {
            Some(owner) => owner.leave(self.ticket.name(), self.serial, self.mode),
            None => Departure::Last(self.parting),
        };
        match departure {
            Departure::Last(parting) => {
                self.ticket.give_up();
                self.link.send(Command::Leave { serial: self.serial, parting });
                return true;
            }
            Departure::LastWriter => drop(self.confirm(Change::Downgrade)),
            Departure::OthersStay => {}
        }
        false
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.leave();
    }
}

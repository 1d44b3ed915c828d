//! Re-entry.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use crate::engine::{Parting, Ticket};
use crate::error::{Error, ErrorKind, Result};
use crate::link::Link;
use crate::protocol::{Mode, Name};
use crate::sync::lock;

/// An identity under which a lock can be entered again. Its clones are the same owner.
///
/// Requests with the same owner and name share one hold and one token, and the last guard releases
/// it. The first request's lease and limits apply. An owner stays within one client.
///
/// An owner that writes can also read, and is left reading when its last write guard goes.
///
/// ```
/// # let client = leasehold::Client::connect("memory://").wait()?;
/// let (stock, me) = (client.mutex("lock:stock"), leasehold::Owner::new());
/// let outer = stock.lock().owner(&me).wait()?;
/// let inner = stock.lock().owner(&me).wait()?;
/// assert_eq!(inner.token(), outer.token());
/// # Ok::<(), leasehold::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Owner(Arc<Mutex<Holds>>);

#[derive(Default)]
struct Holds {
    client: Option<Weak<Link>>,
    by_name: HashMap<Name, Hold>,
}

struct Hold {
    serial: u64,
    ticket: Arc<Ticket>,
    mode: Mode,
    shares: usize,
    writers: usize,
    parting: Parting,
}

/// How a request came by its hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry {
    First,
    /// It joined a request whose guard had not been handed out.
    Follower,
    Reentry,
}

pub(super) enum Departure {
    Last(Parting),
    LastWriter,
    OthersStay,
}

impl Owner {
    /// An owner that is unlike any other.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn enter(
        &self,
        link: &Arc<Link>,
        name: &Name,
        mode: Mode,
        start: impl FnOnce() -> (u64, Arc<Ticket>),
    ) -> Result<((u64, Arc<Ticket>), Entry)> {
        let mut holds = lock(&self.0);
        if holds.client.get_or_insert_with(|| Arc::downgrade(link)).as_ptr() != Arc::as_ptr(link) {
            return Err(Error::invalid("this owner belongs to another client"));
        }
        let writers = usize::from(mode == Mode::Write);
        if let Some(hold) = holds.by_name.get_mut(name).filter(|hold| hold.can_be_joined()) {
            check_reentry(name, hold.mode, mode)?;
            hold.shares += 1;
            hold.writers += writers;
            let entry =
                if hold.parting == Parting::Release { Entry::Reentry } else { Entry::Follower };
            return Ok(((hold.serial, hold.ticket.clone()), entry));
        }
        let (serial, ticket) = start();
        let hold = Hold {
            serial,
            ticket: ticket.clone(),
            mode,
            shares: 1,
            writers,
            parting: Parting::Undo,
        };
        holds.by_name.insert(name.clone(), hold);
        Ok(((serial, ticket), Entry::First))
    }

    pub(super) fn hand_out(&self, name: &Name, serial: u64) {
        if let Some(hold) = lock(&self.0).find(name, serial) {
            hold.parting = Parting::Release;
        }
    }

    /// Returns whether no writer is left.
    pub(super) fn stop_writing(&self, name: &Name, serial: u64) -> bool {
        lock(&self.0).find(name, serial).is_some_and(Hold::stop_writing)
    }

    pub(super) fn leave(&self, name: &Name, serial: u64, mode: Mode) -> Departure {
        let mut holds = lock(&self.0);
        // A request that came to nothing may have been replaced already.
        let Some(hold) = holds.find(name, serial) else { return Departure::Last(Parting::Undo) };
        hold.shares -= 1;
        if hold.shares == 0 {
            let parting = hold.parting;
            holds.by_name.remove(name);
            Departure::Last(parting)
        } else if mode == Mode::Write && hold.stop_writing() {
            Departure::LastWriter
        } else {
            Departure::OthersStay
        }
    }
}

impl Holds {
    fn find(&mut self, name: &Name, serial: u64) -> Option<&mut Hold> {
        self.by_name.get_mut(name).filter(|hold| hold.serial == serial)
    }
}

impl Hold {
    /// A hold that was lost after its guard went out is joined too, so that re-entry reports it.
    fn can_be_joined(&self) -> bool {
        let failed =
            matches!(self.ticket.grant(), Some(Err(_))) || self.ticket.remaining().is_err();
        self.parting == Parting::Release || !failed
    }

    fn stop_writing(&mut self) -> bool {
        self.writers -= 1;
        if self.writers == 0 {
            self.mode = Mode::Read;
        }
        self.writers == 0
    }
}

fn check_reentry(name: &Name, held: Mode, wanted: Mode) -> Result<()> {
    let (kind, why) = match (held, wanted) {
        (Mode::Write, Mode::Write | Mode::Read) | (Mode::Read, Mode::Read) => return Ok(()),
        (Mode::Permits { count: has, limit }, Mode::Permits { count, limit: named })
            if limit == named =>
        {
            if count <= has {
                return Ok(());
            }
            (
                ErrorKind::Invalid,
                format!("its owner has {has} of the {count} permits, and cannot add to them"),
            )
        }
        (Mode::Read, Mode::Write) => {
            (ErrorKind::Invalid, "its owner reads it, and would wait for itself to write".into())
        }
        _ => (
            ErrorKind::Clash,
            "its owner has it as another kind of lock, or with another limit".into(),
        ),
    };
    Err(Error::new(kind, format!("cannot lock {name:?}: {why}")))
}

impl fmt::Debug for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Owner").field(&Arc::as_ptr(&self.0)).finish()
    }
}

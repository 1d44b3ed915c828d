//! Faults that strike one chosen request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::Direction;
use crate::eventually;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    HoldRequest,
    HoldReply,
    DropReply,
}

/// The proxy's side of a [`Trap`].
#[derive(Debug)]
pub(super) struct Snare {
    text: String,
    pub(super) action: Action,
    sprung: AtomicBool,
    opened: AtomicBool,
}

impl Snare {
    pub(super) fn new(text: &str, action: Action) -> Self {
        Self {
            text: text.to_owned(),
            action,
            sprung: AtomicBool::new(false),
            opened: AtomicBool::new(false),
        }
    }

    pub(super) fn matches(&self, request: &[u8]) -> bool {
        memchr::memmem::find(request, self.text.as_bytes()).is_some()
    }

    pub(super) fn direction(&self) -> Direction {
        match self.action {
            Action::HoldRequest => Direction::Requests,
            Action::HoldReply | Action::DropReply => Direction::Replies,
        }
    }

    pub(super) fn spring(&self) {
        self.sprung.store(true, SeqCst);
    }

    pub(super) fn holds(&self, direction: Direction) -> bool {
        self.direction() == direction && self.sprung.load(SeqCst) && !self.opened.load(SeqCst)
    }
}

/// A fault that waits for its request. What it holds stays held until [`deliver`](Self::deliver).
///
/// A server's first reply to a script is often `NOSCRIPT`, so run the operation once beforehand.
#[derive(Debug)]
pub struct Trap(pub(super) Arc<Snare>);

impl Trap {
    /// Whether the request, or the reply to it, has been caught.
    pub fn is_sprung(&self) -> bool {
        self.0.sprung.load(SeqCst)
    }

    /// Blocks until the request, or the reply to it, has been caught.
    #[track_caller]
    pub fn wait(&self) {
        eventually("the proxy catches its prey", || self.is_sprung());
    }

    /// Lets go of what was held.
    pub fn deliver(&self) {
        self.0.opened.store(true, SeqCst);
    }
}

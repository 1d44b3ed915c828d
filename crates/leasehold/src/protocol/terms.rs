//! What a request asks for.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// How a lock is held or asked for, which decides who may hold it at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Alone: a mutex, a writer or a leader.
    Write,
    /// Together with other readers.
    Read,
    /// As a part of a semaphore.
    Permits {
        /// How many permits.
        count: u32,
        /// How many the semaphore has.
        limit: u32,
    },
}

impl Mode {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Read => "read",
            Self::Permits { .. } => "permits",
        }
    }

    /// The count and the limit, which are zero for other modes.
    pub(crate) fn permits(self) -> (u32, u32) {
        match self {
            Self::Permits { count, limit } => (count, limit),
            Self::Write | Self::Read => (0, 0),
        }
    }

    pub(crate) fn from_word(word: &str, count: u32, limit: u32) -> Option<Self> {
        let modes = [Self::Write, Self::Read, Self::Permits { count, limit }];
        modes.into_iter().find(|mode| mode.word() == word)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) mode: Mode,
    /// How long a grant lasts on the server.
    pub(crate) ttl: Duration,
    pub(crate) at_least: Duration,
    pub(crate) label: Option<Arc<str>>,
    /// A leader's value. A grant that has one is announced.
    pub(crate) value: Option<Arc<str>>,
}

impl Terms {
    pub(crate) fn new(mode: Mode, ttl: Duration) -> Self {
        Self { mode, ttl, at_least: Duration::ZERO, label: None, value: None }
    }
}

/// Keeps a user's text to one word of a hold's value.
const WORD: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// The form that `parse_terms` in `lua/side.lua` reads.
impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, limit) = self.mode.permits();
        let (ttl, at_least) = (millis(self.ttl), millis(self.at_least));
        write!(f, "{} {count} {limit} {ttl} {at_least}", self.mode.word())?;
        for (key, text) in [("label", &self.label), ("value", &self.value)] {
            if let Some(text) = text {
                write!(f, " {key}={}", utf8_percent_encode(text, WORD))?;
            }
        }
        Ok(())
    }
}

/// Rounds up, so that the server keeps a hold no shorter than its holder believes.
pub(super) fn millis(duration: Duration) -> u128 {
    duration.as_nanos().div_ceil(1_000_000)
}

//! What a request asks for.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// The admission rule of a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Write,
    Read,
    Permits { count: u32, limit: u32 },
}

impl Mode {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Read => "read",
            Self::Permits { .. } => "permits",
        }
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

/// Keeps a user's text to one word of a hold's value.
const WORD: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// The form that `parse_terms` in `lua/side.lua` reads.
impl fmt::Display for Terms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, limit) = match self.mode {
            Mode::Permits { count, limit } => (count, limit),
            Mode::Write | Mode::Read => (0, 0),
        };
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

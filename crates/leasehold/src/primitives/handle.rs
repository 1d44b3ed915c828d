//! A hold as text.

use std::fmt;
use std::str::FromStr;

use data_encoding::BASE32_NOPAD;

use crate::error::{Error, Result};
use crate::protocol::Mode;
use crate::token::FencingToken;

/// The text is `lh1_` and then, in base 32, the fields and their checksum.
const MARK: &str = "lh";
const VERSION: &str = "1";
/// No UTF-8 text has this byte.
const BETWEEN_FIELDS: u8 = 0xff;

/// A hold that nobody renews, and that any client of the same store and prefix can
/// [`renew`](crate::Client::renew) or [`release`](crate::Client::release). Made by
/// [`Guard::into_handle`](crate::Guard::into_handle).
///
/// It prints as one word of letters, digits and `_`. Parsing ignores case, white space, and quotes
/// around it, and notices text that was cut or changed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "without its handle, a hold stays until its lease ends"]
pub struct Handle {
    pub(super) prefix: String,
    /// Sorted by name, and never empty.
    pub(super) parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Part {
    pub(super) name: String,
    pub(super) id: String,
    pub(super) token: u64,
    pub(super) mode: Mode,
}

impl Handle {
    /// The name of the lock. With several names it is the one that sorts first.
    pub fn name(&self) -> &str {
        self.parts.first().map_or("", |part| &part.name)
    }

    /// The [`token`](crate::Guard::token) that the guard had.
    pub fn token(&self) -> FencingToken {
        FencingToken(self.parts.iter().map(|part| part.token).max().unwrap_or_default())
    }

    fn decode(body: &str) -> Option<Self> {
        let bytes = BASE32_NOPAD.decode(body.to_ascii_uppercase().as_bytes()).ok()?;
        let (payload, _) =
            bytes.split_last_chunk().filter(|(payload, sum)| checksum(payload) == **sum)?;
        let fields = payload.split(|byte| *byte == BETWEEN_FIELDS).map(str::from_utf8);
        let fields: Vec<_> = fields.collect::<Result<_, _>>().ok()?;
        let (prefix, parts) = fields.split_first().filter(|(_, parts)| !parts.is_empty())?;
        let parts = parts.iter().copied().map(Part::decode).collect::<Option<_>>()?;
        Some(Self { prefix: (*prefix).into(), parts })
    }
}

impl Part {
    fn encode(&self) -> String {
        let Self { name, id, token, mode } = self;
        let (count, limit) = mode.permits();
        format!("{} {count} {limit} {token} {id} {name}", mode.word())
    }

    fn decode(text: &str) -> Option<Self> {
        let words: Vec<_> = text.splitn(6, ' ').collect();
        let [mode, count, limit, token, id, name] = words[..] else { return None };
        let mode = Mode::from_word(mode, count.parse().ok()?, limit.parse().ok()?)?;
        let token = token.parse().ok().filter(|token| *token < 1 << 53)?;
        Some(Self { name: name.into(), id: id.into(), token, mode })
    }
}

/// The length is in it so that a handle which was cut never passes by chance.
fn checksum(payload: &[u8]) -> [u8; 4] {
    let [a, b] = crc16::State::<crc16::XMODEM>::calculate(payload).to_be_bytes();
    let [c, d, ..] = payload.len().to_le_bytes();
    [a, b, c, d]
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = self.prefix.clone().into_bytes();
        for part in &self.parts {
            bytes.push(BETWEEN_FIELDS);
            bytes.extend(part.encode().bytes());
        }
        bytes.extend(checksum(&bytes));
        write!(f, "{MARK}{VERSION}_{}", BASE32_NOPAD.encode(&bytes).to_ascii_lowercase())
    }
}

impl FromStr for Handle {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.split_whitespace().collect::<String>().to_ascii_lowercase();
        let text = text.trim_matches(|c: char| !c.is_alphanumeric() && c != '_');
        let versioned = text.strip_prefix(MARK).and_then(|rest| rest.split_once('_'));
        match versioned {
            Some((VERSION, body)) => Self::decode(body).ok_or_else(|| {
                Error::invalid("the handle is damaged: part of it is missing or was changed")
            }),
            Some((version, _)) if version.parse::<u16>().is_ok() => Err(Error::invalid(format!(
                "the handle is of version {version}, and this Leasehold reads version {VERSION}"
            ))),
            _ if text.is_empty() => Err(Error::invalid("the handle is empty")),
            _ => Err(Error::invalid(format!(
                "this is not a handle, which starts with {MARK}{VERSION}_"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use leasehold_testkit::fuzz::{Cases, mutate, mutate_text};

    use super::*;
    use crate::error::ErrorKind;

    fn any_text(rng: &mut Rng, least: usize) -> String {
        let odd = [' ', '\n', '\0', '_', '"', '%', 'ÿ', '库', '{'];
        let length = rng.usize(least..20);
        let letter = |_| if rng.bool() { odd[rng.usize(..odd.len())] } else { rng.char(..) };
        (0..length).map(letter).collect()
    }

    fn any_handle(rng: &mut Rng) -> Handle {
        let (prefix, count) = (any_text(rng, 0), rng.usize(1..4));
        let part = |_| {
            let permits = Mode::Permits { count: rng.u32(..), limit: rng.u32(..) };
            Part {
                name: any_text(rng, 1),
                id: format!("host:{}:random:{}", rng.u32(..), rng.u64(..)),
                token: rng.u64(..1 << 53),
                mode: [Mode::Write, Mode::Read, permits][rng.usize(..3)],
            }
        };
        Handle { prefix, parts: (0..count).map(part).collect() }
    }

    #[test]
    fn a_handle_survives_being_pasted() {
        let wrappers =
            [("", "\r\n"), ("\u{feff}", ""), (" '", "' "), ("`", "`."), ("“", "”"), ("\"", "\",")];
        for seed in 0..500 {
            let rng = &mut Rng::with_seed(seed);
            let handle = any_handle(rng);
            let mut text = handle.to_string();
            assert!(text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
            assert_eq!(text.parse::<Handle>().unwrap(), handle, "seed {seed}");

            text[..rng.usize(..40)].make_ascii_uppercase();
            text.insert_str(rng.usize(..text.len()), "\n  ");
            let (before, after) = wrappers[rng.usize(..wrappers.len())];
            let pasted = format!("{before}{text}{after}");
            assert_eq!(pasted.parse::<Handle>().unwrap(), handle, "seed {seed}");
        }
    }

    #[test]
    fn a_handle_that_was_cut_or_changed_is_refused() {
        for seed in 0..20 {
            let rng = &mut Rng::with_seed(seed);
            let text = any_handle(rng).to_string();
            for at in 0..text.len() {
                let (head, tail) = text.split_at(at);
                let other = rng.alphanumeric().to_ascii_lowercase();
                let changed = format!("{head}{other}{}", &tail[1..]);
                for bad in [head, &changed].into_iter().filter(|bad| *bad != text) {
                    let error = bad.parse::<Handle>().expect_err(bad);
                    assert_eq!(error.kind(), ErrorKind::Invalid);
                }
            }
        }
    }

    #[test]
    fn a_refusal_names_its_cause() {
        let cases = [
            ("\n", "empty"),
            ("job", "not a handle"),
            ("lh2_a", "version 2"),
            ("lh1_é", "damaged"),
        ];
        for (text, cause) in cases {
            let message = text.parse::<Handle>().unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn fuzz_handles() {
        for mut rng in Cases::new(5_000) {
            let handle = any_handle(&mut rng);
            let text = handle.to_string();
            // A checksum of 16 bits lets one change in 65,536 through.
            let _ = mutate_text(&mut rng, &text, &["lh", "_"]).parse::<Handle>();

            // The same with a checksum that fits, so that the fields are read.
            let bytes = BASE32_NOPAD.decode(text[4..].to_uppercase().as_bytes()).unwrap();
            let mut bytes = mutate(&mut rng, &bytes[..bytes.len() - 4], &["read", "permits"]);
            bytes.extend(checksum(&bytes));
            if let Ok(read) = format!("lh1_{}", BASE32_NOPAD.encode(&bytes)).parse::<Handle>() {
                assert!(u64::from(read.token()) < 1 << 53, "{read:?}");
                assert_eq!(read.to_string().parse::<Handle>().unwrap(), read);
            }
        }
    }
}

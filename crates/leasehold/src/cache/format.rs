//! What an entry's key holds. Later versions must read this.
//!
//! JSON stands as it is. Everything else begins with `!`, which JSON never does.

use std::any::type_name;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::protocol::Stored;

/// The largest value, in bytes.
const MAX_VALUE: usize = 8 * 1024 * 1024;
/// How many characters of a failure's message other processes get.
const MAX_MESSAGE: usize = 1024;

const NOT_FOUND: &[u8] = b"!not-found";
const BYTES: &[u8] = b"!bytes ";
/// Followed by the loader's token, which tells one failure from the next, and the message.
const FAILED: &str = "!failed ";

pub(super) struct Codec<T> {
    encode: fn(T) -> Result<Vec<u8>>,
    decode: fn(Stored) -> Result<T>,
}

impl<T> Clone for Codec<T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<T: Serialize + DeserializeOwned> Codec<T> {
    pub(super) const JSON: Self = Self {
        encode: |value| {
            let json = serde_json::to_vec(&value)
                .map_err(|error| Error::invalid(format!("the value has no JSON form: {error}")))?;
            check_size(&json).map(|()| json)
        },
        // The parser's own message would quote the data, which may be a secret.
        decode: |stored| {
            serde_json::from_slice(&stored).map_err(|error| {
                let (wanted, at) = (type_name::<T>(), error.column());
                Error::invalid(format!("it is not the JSON of a {wanted}, at byte {at}"))
            })
        },
    };
}

impl Codec<Vec<u8>> {
    pub(super) const BYTES: Self = Self {
        encode: |value| check_size(&value).map(|()| [BYTES, &value].concat()),
        decode: |stored| {
            if !stored.starts_with(BYTES) {
                return Err(Error::invalid("it was not stored as bytes"));
            }
            let mut bytes = Arc::unwrap_or_clone(stored);
            bytes.drain(..BYTES.len());
            Ok(bytes)
        },
    };
}

impl<T> Codec<T> {
    pub(super) fn encode(&self, value: Option<T>) -> Result<Stored> {
        value.map_or_else(|| Ok(NOT_FOUND.to_vec()), self.encode).map(Arc::new)
    }

    pub(super) fn decode(&self, stored: Stored) -> Result<Option<T>> {
        if *stored == NOT_FOUND { Ok(None) } else { (self.decode)(stored).map(Some) }
    }
}

fn check_size(value: &[u8]) -> Result<()> {
    match value.len() {
        ..=MAX_VALUE => Ok(()),
        length => Err(Error::invalid(format!(
            "the value is {length} bytes long, and the limit is {MAX_VALUE} (8 MiB)"
        ))),
    }
}

/// Tells the callers that wait in other processes why a load failed. To all others it is a miss.
#[derive(PartialEq, Eq)]
pub(super) struct Notice(String);

impl Notice {
    pub(super) fn encode(token: u64, message: &str) -> Stored {
        let message: String = message.chars().take(MAX_MESSAGE).collect();
        Arc::new(format!("{FAILED}{token} {message}").into_bytes())
    }

    pub(super) fn decode(stored: &[u8]) -> Option<Self> {
        Some(Self(String::from_utf8_lossy(stored.strip_prefix(FAILED.as_bytes())?).into_owned()))
    }

    pub(super) fn message(&self) -> &str {
        self.0.split_once(' ').map_or("", |(_, message)| message)
    }
}

#[cfg(test)]
mod fuzz {
    use leasehold_testkit::fuzz::{Cases, mutate, mutate_text, pick};

    use super::*;

    #[test]
    fn fuzz_cache_entries() {
        let marks = ["!not-found", "!bytes ", "!failed 7 ", "null", "[", "\\u"];
        let json = Codec::<(String, Vec<u64>)>::JSON;
        for mut rng in Cases::new(10_000) {
            // A user's value may look like any of our marks.
            let mark = pick(&mut rng, &marks);
            let text = if rng.bool() { mutate_text(&mut rng, mark, &marks) } else { mark.into() };
            let (value, bytes) = ((text.clone(), vec![rng.u64(..)]), text.clone().into_bytes());
            let entries = [
                json.encode(Some(value.clone())).unwrap(),
                Codec::BYTES.encode(Some(bytes.clone())).unwrap(),
                json.encode(None).unwrap(),
                Notice::encode(rng.u64(..), &text),
            ];
            // Each kind of entry is read as itself, and as no other.
            let as_json = entries.clone().map(|entry| json.decode(entry).ok());
            assert_eq!(as_json, [Some(Some(value)), None, Some(None), None]);
            let as_bytes = entries.clone().map(|entry| Codec::BYTES.decode(entry).ok());
            assert_eq!(as_bytes, [None, Some(Some(bytes)), Some(None), None]);
            let [None, None, None, Some(notice)] = entries.each_ref().map(|it| Notice::decode(it))
            else {
                panic!("{text:?} was taken for a notice, or not");
            };
            assert!(text.starts_with(notice.message()));

            let entry = pick(&mut rng, &entries);
            let entry = Arc::new(mutate(&mut rng, &*entry, &marks));
            let readings = [
                matches!(json.decode(entry.clone()), Ok(Some(_))),
                Codec::BYTES.decode(entry.clone()).is_ok(),
                Notice::decode(&entry).map(|notice| notice.message().to_owned()).is_some(),
            ];
            assert!(readings.into_iter().filter(|read| *read).count() <= 1, "{entry:?}");
        }
    }
}

//! Cluster hash slots, and how to make a key land in a chosen one.

use std::sync::LazyLock;

pub(crate) const SLOTS: u16 = 16384;

const TAG_LETTERS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// For each slot, the first three letters that hash to it. Stored key names depend on this table.
static TAGS: LazyLock<Vec<[u8; 3]>> = LazyLock::new(|| {
    let mut tags = vec![[0; 3]; usize::from(SLOTS)];
    // The checksum is linear. Hashing every tag in full would hold up a client's first call.
    let endings: Vec<_> = TAG_LETTERS.iter().rev().map(|&c| (c, hash(&[c]))).collect();
    let table = tags.as_mut_slice();
    for &a in TAG_LETTERS.iter().rev() {
        for &b in TAG_LETTERS.iter().rev() {
            let beginning = hash(&[a, b, 0]);
            for &(c, ending) in &endings {
                table[(beginning ^ ending) as usize] = [a, b, c];
            }
        }
    }
    tags
});

fn hash(bytes: &[u8]) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(bytes) % SLOTS
}

fn tag_of(key: &str) -> Option<&str> {
    let (tag, _) = key.split_once('{')?.1.split_once('}')?;
    (!tag.is_empty()).then_some(tag)
}

fn tag_for(slot: u16) -> impl Iterator<Item = char> {
    TAGS[usize::from(slot)].into_iter().map(char::from)
}

pub(crate) fn slot_of(key: &str) -> u16 {
    hash(tag_of(key).unwrap_or(key).as_bytes())
}

pub(crate) fn has_braces(key: &str) -> bool {
    key.contains(['{', '}'])
}

/// Extends `key` so that it lies in `slot`. A key that has a hash tag stays as it is.
pub(crate) fn into_slot(mut key: String, slot: u16) -> String {
    if !has_braces(&key) {
        key.push_str(":{");
        key.extend(tag_for(slot));
        key.push('}');
    } else if tag_of(&key).is_none() {
        // Stray braces rule a tag out. The checksum is linear, so a suffix can steer the whole key.
        key.push(':');
        let unsteered = hash(&[key.as_bytes(), &[0; 3]].concat());
        key.extend(tag_for(unsteered ^ slot));
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_those_of_the_cluster_specification() {
        assert_eq!(slot_of("123456789"), 0x31c3);
        assert_eq!(slot_of("a{123456789}{b}"), 0x31c3);
        assert_ne!(slot_of("{}{123456789}"), 0x31c3);
    }

    #[test]
    fn any_key_without_a_tag_can_be_put_in_any_slot() {
        for key in ["plain", "a{", "a{}b", "}{", "a}"] {
            for slot in 0..SLOTS {
                assert_eq!(slot_of(&into_slot(key.into(), slot)), slot, "{key}");
            }
        }
    }
}

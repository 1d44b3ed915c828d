//! Reads what arrives on our channels. Anyone may publish there, so a message is a hint at most.

use super::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Message {
    /// A waiting request of this client was granted. The message has the token and its distance from
    /// the request's place in the queue, which someone who can only publish does not know.
    Grant { serial: u64, token: u64, place: u64 },
    /// A request of this client should ask the server how it stands.
    Look { serial: u64 },
    /// Redisson's word that the lock is free.
    Free,
    /// The `Free` just before this came from a release of ours, which has already passed it on.
    Ours,
    /// Something that observers of the name want to know has changed.
    Changed,
}

impl Message {
    /// `None` for another client's message, and for anything unreadable.
    pub(crate) fn decode(payload: &[u8], scope: &Scope) -> Option<Self> {
        let mut words = str::from_utf8(payload).ok()?.split(' ');
        let message = match words.next()? {
            "0" => Self::Free,
            "ours" => Self::Ours,
            "changed" => Self::Changed,
            "look" => Self::Look { serial: scope.own_serial(words.next()?)? },
            "grant" => {
                let serial = scope.own_serial(words.next()?)?;
                let token = words.next()?.parse().ok().filter(|token| *token < 1 << 53)?;
                let place = u64::checked_add_signed(token, words.next()?.parse().ok()?)?;
                Self::Grant { serial, token, place }
            }
            _ => return None,
        };
        words.next().is_none().then_some(message)
    }
}

//! How much of a lease its holder may count on.

use std::time::Duration;

/// Lets the holder hear of a loss before the server acts on it. One percent more covers drift.
const NOTICE: Duration = Duration::from_millis(10);

/// How long a hold of `ttl` is valid, counted from before its request was sent.
pub(super) fn usable(ttl: Duration) -> Duration {
    ttl.saturating_sub(ttl / 100 + NOTICE)
}

/// The time to ask for so that `span` is usable.
pub(crate) fn covering(span: Duration) -> Duration {
    let span = span.saturating_add(NOTICE);
    span.saturating_add(span / 99 + Duration::from_micros(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_covering_lease_is_just_long_enough() {
        for span in [0, 1, 99, 100, 30_000, 7_776_000_000].map(Duration::from_millis) {
            assert!((span..span + Duration::from_millis(1)).contains(&usable(covering(span))));
        }
    }
}

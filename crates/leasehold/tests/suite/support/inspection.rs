//! Looking at a server behind the library's back.

use leasehold_testkit::Server;

/// Queue entries have scores from here up.
const QUEUE_FROM: &str = "1e14";

fn keys_under(server: &Server, prefix: &str) -> Vec<String> {
    server.query(&["KEYS", &format!("{prefix}*")])
}

/// The keys under `prefix` that an idle server must not have.
pub(crate) fn leftovers(server: &Server, prefix: &str) -> Vec<String> {
    let mut keys = keys_under(server, prefix);
    keys.retain(|key| !key.contains("leasehold__server"));
    keys
}

/// How many requests wait for the most wanted name under `prefix`.
pub(crate) fn longest_queue(server: &Server, prefix: &str) -> usize {
    keys_under(server, prefix)
        .iter()
        .filter(|key| key.contains("leasehold__queue"))
        .map(|key| server.query(&["ZCOUNT", key, QUEUE_FROM, "+inf"]))
        .max()
        .unwrap_or(0)
}

//! Independent servers that vote.

use std::net::SocketAddr;

/// `redis+quorum://HOST:PORT,HOST:PORT,...`.
pub fn quorum_url(members: impl IntoIterator<Item = SocketAddr>) -> String {
    let hosts: Vec<_> = members.into_iter().map(|member| member.to_string()).collect();
    format!("redis+quorum://{}", hosts.join(","))
}

//! Rewriting the addresses in a server's replies.

use memchr::memmem;

const HOST: &[u8] = b"127.0.0.1";
/// What stands between host and port in a redirect, in `CLUSTER SLOTS`, and in a sentinel's replies.
const JOINTS: [&str; 4] = [":", "\r\n:", "\r\n$5\r\n", "\r\n$4\r\nport\r\n$5\r\n"];

/// Every port here has five digits, so no length changes. An address that is split between two
/// reads is missed.
pub(super) fn translate(reply: &mut [u8], aliases: &[(u16, u16)]) {
    if aliases.is_empty() {
        return;
    }
    let hosts: Vec<_> = memmem::find_iter(reply, HOST).collect();
    for host in hosts {
        let rest = &mut reply[host + HOST.len()..];
        if let Some(joint) = JOINTS.iter().find(|joint| rest.starts_with(joint.as_bytes()))
            && let Some(digits) = rest.get_mut(joint.len()..joint.len() + 5)
            && let Ok(port) = String::from_utf8_lossy(digits).parse::<u16>()
            && let Some((_, alias)) = aliases.iter().find(|(server, _)| *server == port)
        {
            digits.copy_from_slice(format!("{alias:05}").as_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_ports_of_known_addresses_change() {
        let reply = |port| {
            format!(
                "-MOVED 12000 127.0.0.1:{port}\r\n$9\r\n127.0.0.1\r\n:{port}\r\n:12000\r\n\
                 $9\r\n127.0.0.1\r\n$4\r\nport\r\n$5\r\n{port}\r\n+127.0.0.1:12001 127.0.0.1:12"
            )
        };
        let mut bytes = reply(12000).into_bytes();
        translate(&mut bytes, &[(12000, 40000)]);
        assert_eq!(String::from_utf8(bytes).unwrap(), reply(40000));
    }
}

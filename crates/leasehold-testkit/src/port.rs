//! Loopback ports that stay reserved while their server is down.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

use rustix::net::{AddressFamily, SocketType, sockopt};

/// These and their bus ports lie below the range from which systems number outgoing connections.
const PORTS: Range<u16> = 10_000..20_000;
pub(crate) const CLUSTER_BUS_OFFSET: u16 = 10_000;

/// A free TCP port on loopback, which no other test, in any process, gets until this is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// The UDP port of the same number serves as a lock that the system frees with the process.
    _reservation: UdpSocket,
}

impl Port {
    /// Reserves a port. Nothing listens on it, so it also serves as an address that refuses.
    pub fn reserve() -> Self {
        (0..1000)
            .find_map(|_| Self::try_reserve(fastrand::u16(PORTS)))
            .expect("no free port on loopback")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let _reservation = UdpSocket::bind(loopback(number)).ok()?;
        (is_free(number) && is_free(number + CLUSTER_BUS_OFFSET))
            .then_some(Self { number, _reservation })
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }

    /// The port on `127.0.0.1`.
    pub fn addr(&self) -> SocketAddr {
        loopback(self.number)
    }
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Binds without listening, so a copy that leaks into a child process keeps no server out.
fn is_free(port: u16) -> bool {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None)
        .expect("cannot open a socket");
    sockopt::set_socket_reuseaddr(&socket, true).expect("cannot configure a socket");
    rustix::net::bind(&socket, &loopback(port)).is_ok()
}

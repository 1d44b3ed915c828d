//! A TCP proxy that makes the network misbehave.

mod addresses;
mod link;
mod trap;

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use link::Link;
pub use trap::Trap;
use trap::{Action, Snare};

/// Which way bytes travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From client to server.
    Requests,
    /// From server to client, published messages included.
    Replies,
}

/// Which connections a black hole swallows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Open connections and new ones.
    All,
    /// Open connections only, as when a firewall forgets them.
    Existing,
    /// Every connection that has subscribed or goes on to subscribe.
    Subscribers,
    /// Only the connections that have subscribed so far.
    ExistingSubscribers,
}

/// A proxy in front of one server. It passes everything on at once until told otherwise.
#[derive(Debug)]
pub struct Proxy {
    addr: SocketAddr,
    network: Arc<Network>,
    acceptor: Option<JoinHandle<()>>,
}

#[derive(Debug)]
struct Network(Mutex<State>);

#[derive(Debug)]
struct State {
    upstream: SocketAddr,
    /// Ports that servers name, and those that clients hear instead.
    aliases: Vec<(u16, u16)>,
    delays: [Duration; 2],
    holding: [bool; 2],
    /// Each with the number of connections that existed when it opened.
    black_holes: Vec<(Scope, usize)>,
    /// Connections whose first bytes contain one of these are swallowed.
    shunned: Vec<String>,
    refusing: bool,
    stopped: bool,
    snares: Vec<Arc<Snare>>,
    links: Vec<Weak<Link>>,
    round_trips: usize,
}

impl Network {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Proxy {
    /// Starts a proxy to `upstream` on a free loopback port.
    pub fn start(upstream: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot listen");
        let addr = listener.local_addr().expect("a listener has an address");
        let network = Arc::new(Network(Mutex::new(State {
            upstream,
            aliases: Vec::new(),
            delays: [Duration::ZERO; 2],
            holding: [false; 2],
            black_holes: Vec::new(),
            shunned: Vec::new(),
            refusing: false,
            stopped: false,
            snares: Vec::new(),
            links: Vec::new(),
            round_trips: 0,
        })));
        let acceptor = thread::spawn({
            let network = network.clone();
            move || accept(&listener, &network)
        });
        Self { addr, network, acceptor: Some(acceptor) }
    }

    /// The address, which prints as `127.0.0.1:PORT`.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// `redis://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("redis://{}", self.addr)
    }

    /// Sends new connections to another server.
    pub fn redirect(&self, upstream: SocketAddr) {
        self.network.state().upstream = upstream;
    }

    /// Replaces `server` with `alias` wherever a reply names it, so that a client of a Sentinel
    /// group or a Cluster can be kept behind proxies of its own.
    pub fn translate(&self, server: SocketAddr, alias: SocketAddr) {
        self.network.state().aliases.push((server.port(), alias.port()));
    }

    /// Delays everything that travels in `direction`, without limiting throughput.
    pub fn delay(&self, direction: Direction, delay: Duration) {
        self.network.state().delays[direction as usize] = delay;
    }

    /// Delays each direction by half of `round_trip`.
    pub fn set_round_trip(&self, round_trip: Duration) {
        self.network.state().delays = [round_trip / 2; 2];
    }

    /// Holds back everything that travels in `direction`, until [`heal`](Self::heal).
    pub fn hold(&self, direction: Direction) {
        self.network.state().holding[direction as usize] = true;
    }

    /// Lets nothing through in either direction, not even the end of a connection. As with TCP,
    /// what was sent meanwhile arrives late, after [`heal`](Self::heal).
    pub fn black_hole(&self, scope: Scope) {
        let mut state = self.network.state();
        let existing = state.links.len();
        state.black_holes.push((scope, existing));
    }

    /// Like [`black_hole`](Self::black_hole), for connections with `text` in their first 100 bytes.
    pub fn black_hole_opened_with(&self, text: &str) {
        self.network.state().shunned.push(text.to_owned());
    }

    /// Holds back the next request that contains `text`, and whatever follows on its connection.
    /// [`Trap::deliver`] passes it on, even if the client has hung up by then.
    pub fn hold_request(&self, text: &str) -> Trap {
        self.set_trap(text, Action::HoldRequest)
    }

    /// Passes on the next request that contains `text`, but holds back its connection's replies.
    pub fn hold_reply_to(&self, text: &str) -> Trap {
        self.set_trap(text, Action::HoldReply)
    }

    /// Passes on the next request that contains `text`, and closes the connection in place of the
    /// reply.
    pub fn drop_reply_to(&self, text: &str) -> Trap {
        self.set_trap(text, Action::DropReply)
    }

    fn set_trap(&self, text: &str, action: Action) -> Trap {
        let snare = Arc::new(Snare::new(text, action));
        self.network.state().snares.push(snare.clone());
        Trap(snare)
    }

    /// Closes every open connection, and discards what was on its way. New connections work.
    pub fn cut(&self) {
        let links = self.network.state().links.clone();
        for link in links.iter().filter_map(Weak::upgrade) {
            link.cut();
        }
    }

    /// Like [`cut`](Self::cut), and closes new connections too, until [`heal`](Self::heal).
    pub fn refuse(&self) {
        self.network.state().refusing = true;
        self.cut();
    }

    /// Ends every hold, black hole and refusal. Delays and traps stay.
    pub fn heal(&self) {
        let mut state = self.network.state();
        state.holding = [false; 2];
        state.black_holes.clear();
        state.shunned.clear();
        state.refusing = false;
    }

    /// How many connections have been passed on to the server so far.
    pub fn connections(&self) -> usize {
        self.network.state().links.len()
    }

    /// How many connections are open now.
    pub fn open_connections(&self) -> usize {
        let state = self.network.state();
        let open = state.links.iter().filter(|link| link.strong_count() > 0);
        open.count()
    }

    /// How often the server has answered after a request. Pipelined requests may count as one.
    pub fn round_trips(&self) -> usize {
        self.network.state().round_trips
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.network.state().stopped = true;
        // A connection wakes the acceptor, which then sees that it must stop.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.addr), self.acceptor.take()) {
            let _ = acceptor.join();
        }
        self.cut();
    }
}

fn accept(listener: &TcpListener, network: &Arc<Network>) {
    for client in listener.incoming().flatten() {
        let mut state = network.state();
        if state.stopped {
            return;
        }
        if !state.refusing
            && let Ok(server) = TcpStream::connect(state.upstream)
        {
            let link = Link::open(state.links.len(), client, server, network);
            state.links.push(link);
        }
    }
}

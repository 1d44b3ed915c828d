//! One proxied connection, with a thread for each direction.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use memchr::memmem;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::trap::{Action, Snare};
use super::{Direction, Network, Scope, addresses};

/// How often held bytes look whether they may go on.
const RECHECK: Duration = Duration::from_millis(2);

#[derive(Debug)]
pub(super) struct Link {
    number: usize,
    client: TcpStream,
    server: TcpStream,
    network: Arc<Network>,
    snares: Mutex<Vec<Arc<Snare>>>,
    opening: OnceLock<String>,
    subscribed: AtomicBool,
    awaiting_reply: AtomicBool,
    cut: AtomicBool,
}

/// Bytes on their way. No bytes stand for the end of the stream.
struct Packet {
    due: Instant,
    bytes: Vec<u8>,
}

impl Link {
    pub(super) fn open(
        number: usize,
        client: TcpStream,
        server: TcpStream,
        network: &Arc<Network>,
    ) -> Weak<Self> {
        let link = Arc::new(Self {
            number,
            client,
            server,
            network: network.clone(),
            snares: Mutex::default(),
            opening: OnceLock::new(),
            subscribed: AtomicBool::new(false),
            awaiting_reply: AtomicBool::new(false),
            cut: AtomicBool::new(false),
        });
        for direction in [Direction::Requests, Direction::Replies] {
            let link = link.clone();
            thread::spawn(move || link.pump(direction));
        }
        Arc::downgrade(&link)
    }

    pub(super) fn cut(&self) {
        self.cut.store(true, SeqCst);
        // Either side may have hung up already.
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }

    fn pump(&self, direction: Direction) {
        let (mut source, mut sink) = match direction {
            Direction::Requests => (&self.client, &self.server),
            Direction::Replies => (&self.server, &self.client),
        };
        let _ = sink.set_nodelay(true);
        sharpen_timers();
        let mut buffer = vec![0; 64 * 1024];
        let mut queue = VecDeque::<Packet>::new();
        let mut ended = false;
        while !self.cut.load(SeqCst) {
            let pause = queue.front().map(|next| self.pause_for(next, direction));
            if pause == Some(Duration::ZERO) {
                let bytes = queue.pop_front().expect("the queue has a front").bytes;
                if bytes.is_empty() {
                    let _ = sink.shutdown(Shutdown::Write);
                    return;
                }
                // If the receiver has hung up, the other direction passes that on.
                let _ = sink.write_all(&bytes);
            } else if ended {
                thread::sleep(pause.unwrap_or(RECHECK));
            } else if pause.is_none_or(|pause| readable_within(source, pause)) {
                let length = source.read(&mut buffer).unwrap_or(0);
                ended = length == 0;
                queue.push_back(self.admit(&buffer[..length], direction));
            }
        }
    }

    fn admit(&self, bytes: &[u8], direction: Direction) -> Packet {
        let due = Instant::now() + self.network.state().delays[direction as usize];
        if !bytes.is_empty() {
            match direction {
                Direction::Requests => self.note_request(bytes),
                Direction::Replies => self.note_reply(),
            }
            self.spring_snares(direction);
        }
        let mut bytes = bytes.to_vec();
        if direction == Direction::Replies {
            addresses::translate(&mut bytes, &self.network.state().aliases);
        }
        Packet { due, bytes }
    }

    fn note_request(&self, bytes: &[u8]) {
        self.opening.get_or_init(|| String::from_utf8_lossy(&bytes[..bytes.len().min(100)]).into());
        self.awaiting_reply.store(true, SeqCst);
        let subscribes = |word: &[u8]| memmem::find(bytes, word).is_some();
        if subscribes(b"SUBSCRIBE\r\n") || subscribes(b"subscribe\r\n") {
            self.subscribed.store(true, SeqCst);
        }
        let mut state = self.network.state();
        if let Some(index) = state.snares.iter().position(|snare| snare.matches(bytes)) {
            self.snares.lock().unwrap().push(state.snares.remove(index));
        }
    }

    fn note_reply(&self) {
        if self.awaiting_reply.swap(false, SeqCst) {
            self.network.state().round_trips += 1;
        }
    }

    fn spring_snares(&self, direction: Direction) {
        let snares = self.snares.lock().unwrap();
        for snare in snares.iter().filter(|snare| snare.direction() == direction) {
            if snare.action == Action::DropReply {
                self.cut();
            }
            snare.spring();
        }
    }

    /// How long to wait before looking at `packet` again. Zero if it may go on now.
    fn pause_for(&self, packet: &Packet, direction: Direction) -> Duration {
        match packet.due.saturating_duration_since(Instant::now()) {
            Duration::ZERO if self.is_blocked(direction) => RECHECK,
            remaining => remaining,
        }
    }

    fn is_blocked(&self, direction: Direction) -> bool {
        let state = self.network.state();
        let swallowed = |&(scope, existing): &(Scope, usize)| match scope {
            Scope::All => true,
            Scope::Existing => self.number < existing,
            Scope::Subscribers => self.subscribed.load(SeqCst),
            Scope::ExistingSubscribers => self.number < existing && self.subscribed.load(SeqCst),
        };
        let snares = self.snares.lock().unwrap();
        state.holding[direction as usize]
            || state.black_holes.iter().any(swallowed)
            || state
                .shunned
                .iter()
                .any(|text| self.opening.get().is_some_and(|it| it.contains(text)))
            || snares.iter().any(|snare| snare.holds(direction))
    }
}

fn readable_within(stream: &TcpStream, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).expect("the delay is too long");
    poll(&mut [PollFd::new(stream, PollFlags::IN)], Some(&limit)).is_ok_and(|ready| ready > 0)
}

/// Linux lets a thread's timers run 50 microseconds late unless it asks otherwise.
fn sharpen_timers() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(std::num::NonZeroU64::new(1));
}

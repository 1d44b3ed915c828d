//! A second process that stops the job on time, even if `leasehold` itself is stopped or killed.
//!
//! The guardian is this program under another name, in a process group of its own, so that a signal
//! aimed at `leasehold` by name or by group misses it. It reads orders from a socket. Every timed
//! TERM and KILL is its work, so the path that matters in a crash is the one used every day.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use super::group::Group;
use crate::os::{self, platform};

const PROCESS_NAME: &str = "lock-guardian";

/// A timeout does not count suspend, so a long sleep is taken in steps.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);

/// All that the guardian knows. Each order replaces the one before.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Order {
    pub(super) group: Group,
    pub(super) term_at: Duration,
    pub(super) kill_at: Duration,
}

impl Order {
    /// Does not allocate, so it can be called between fork and exec.
    pub(super) fn send(&self, mut socket: &UnixStream) -> io::Result<()> {
        let micros = |time: Duration| u64::try_from(time.as_micros()).unwrap_or(u64::MAX);
        let group = self.group.0.as_raw_pid() as u64;
        let words = [group, micros(self.term_at), micros(self.kill_at)];
        socket.write_all(words.map(u64::to_ne_bytes).as_flattened())
    }

    fn receive(mut socket: &UnixStream) -> io::Result<Self> {
        let mut words = [[0; 8]; 3];
        socket.read_exact(words.as_flattened_mut())?;
        let [group, term_at, kill_at] = words.map(u64::from_ne_bytes);
        let leader = i32::try_from(group).ok().and_then(Pid::from_raw);
        Ok(Self {
            group: Group(leader.ok_or(io::ErrorKind::InvalidData)?),
            term_at: Duration::from_micros(term_at),
            kill_at: Duration::from_micros(kill_at),
        })
    }
}

/// Our end of a running guardian. Dropping it ends the guardian and leaves the job alone.
pub(crate) struct Guardian {
    /// `None` once it has been reaped.
    pid: Option<Pid>,
    socket: UnixStream,
}

impl Guardian {
    pub(crate) fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let child = Command::new(platform::own_executable()?)
            .arg0(PROCESS_NAME)
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| {
                io::Error::other(format!("cannot start the job's guardian: {error}"))
            })?;
        Ok(Self { pid: Some(Pid::from_child(&child)), socket })
    }

    pub(super) fn socket(&self) -> &UnixStream {
        &self.socket
    }

    pub(super) fn is(&self, pid: Pid) -> bool {
        self.pid == Some(pid)
    }

    /// Call when the guardian has been reaped: its id may now be given to another process.
    pub(super) fn forget(&mut self) {
        self.pid = None;
    }

    pub(super) fn is_gone(&self) -> bool {
        let mut socket = [PollFd::new(&self.socket, PollFlags::IN)];
        poll(&mut socket, Some(&Timespec::default())).is_ok()
            && socket[0].revents().contains(PollFlags::HUP)
    }

    /// Whether it has begun to stop the job since this was last asked.
    pub(super) fn has_struck(&self) -> bool {
        matches!((&self.socket).read(&mut [0]), Ok(1))
    }

    /// Ends the guardian without waiting, so that its exit overlaps with the release.
    pub(super) fn dismiss(&self) {
        self.signal(Signal::KILL);
    }

    pub(super) fn signal(&self, signal: Signal) {
        if let Some(pid) = self.pid {
            // Our own child, not yet reaped, can always be signalled.
            let _ = kill_process(pid, signal);
        }
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // In a panic the job may be alive. The socket then closes, and the guardian kills it.
        if self.pid.is_some() && !std::thread::panicking() {
            self.dismiss();
            let _ = waitpid(self.pid, WaitOptions::empty());
        }
    }
}

/// Whether this process was started as a guardian.
pub(crate) fn is_this_process() -> bool {
    std::env::args_os().next().as_deref() == Some(OsStr::new(PROCESS_NAME))
}

/// The guardian's whole life.
pub(crate) fn serve() -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let order = Order::receive(&socket)?;
    // Whatever ends the watch ends the job. A closed socket means that `leasehold` was killed, and
    // then there is no grace: it may have been killed as part of a job whose own lock is running out.
    let result = watch(&socket, order);
    order.group.signal(Signal::KILL);
    result
}

fn watch(mut socket: &UnixStream, mut order: Order) -> io::Result<()> {
    while let Some(next) = receive_before(socket, order.term_at)? {
        order = next;
    }
    // Said first, so that the job's exit is never mistaken for its own doing.
    socket.write_all(&[1])?;
    order.group.interrupt(Signal::TERM);
    // A job that has been told to stop gets no reprieve.
    while let Some(next) = receive_before(socket, order.kill_at)? {
        order.kill_at = order.kill_at.min(next.kill_at);
    }
    Ok(())
}

/// The next order, or `None` once `deadline` has passed and no order is waiting.
fn receive_before(socket: &UnixStream, deadline: Duration) -> io::Result<Option<Order>> {
    loop {
        let left = deadline.saturating_sub(os::now());
        let timeout = Timespec::try_from(left.min(LONGEST_SLEEP)).map_err(io::Error::other)?;
        match poll(&mut [PollFd::new(socket, PollFlags::IN)], Some(&timeout)) {
            Ok(0) if left.is_zero() => return Ok(None),
            Ok(0) | Err(rustix::io::Errno::INTR) => {}
            Ok(_) => return Order::receive(socket).map(Some),
            Err(error) => return Err(error.into()),
        }
    }
}

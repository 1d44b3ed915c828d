//! Messages between processes: each client that listens has a datagram socket in the directory.
//!
//! Sending never waits. What a stopped client has no room for is lost, as on any store.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use super::format::put_words;
use super::journal::FILE;
use crate::store::embedded::Published;

pub(super) const LARGEST_DATAGRAM: usize = if cfg!(target_os = "linux") { 65536 } else { 2048 };

const PREFIX: &str = "leasehold.inbox.";
/// The whole path of a socket has room for about 100 bytes.
const LONGEST_DIRECTORY: usize = 68;

pub(super) struct Inboxes {
    directory: PathBuf,
    /// Keeps the short name of a deep directory valid.
    _handle: Option<File>,
}

impl Inboxes {
    pub(super) fn at(directory: &Path) -> Self {
        let is_deep = cfg!(target_os = "linux") && directory.as_os_str().len() > LONGEST_DIRECTORY;
        let handle = is_deep.then(|| File::open(directory).ok()).flatten();
        let short = handle.as_ref().map(|handle| format!("/proc/self/fd/{}", handle.as_raw_fd()));
        Self { directory: short.map_or_else(|| directory.into(), PathBuf::from), _handle: handle }
    }

    fn path(&self, listener: u64) -> PathBuf {
        self.directory.join(format!("{PREFIX}{listener:016x}"))
    }

    pub(super) fn open(&self, listener: u64) -> io::Result<UnixDatagram> {
        self.remove(listener);
        let socket = UnixDatagram::bind(self.path(listener))?;
        socket.set_nonblocking(true)?;
        // Whoever may change the locks may send messages about them.
        let permissions = fs::metadata(self.directory.join(FILE))?.permissions();
        fs::set_permissions(self.path(listener), permissions)?;
        Ok(socket)
    }

    pub(super) fn remove(&self, listener: u64) {
        // What stays is tried again by the next sweep.
        let _ = fs::remove_file(self.path(listener));
    }

    /// Succeeds if a live process has the inbox open.
    pub(super) fn knock(&self, listener: u64) -> io::Result<()> {
        UnixDatagram::unbound()?.connect(self.path(listener))
    }

    /// Removes the inboxes of dead processes, and returns whose remain.
    pub(super) fn sweep(&self) -> io::Result<BTreeSet<u64>> {
        let mut alive = BTreeSet::new();
        for entry in fs::read_dir(&self.directory)? {
            let name = entry?.file_name();
            let digits = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
            let Some(listener) = digits.and_then(|hex| u64::from_str_radix(hex, 16).ok()) else {
                continue;
            };
            match self.knock(listener) {
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    self.remove(listener);
                }
                _ => drop(alive.insert(listener)),
            }
        }
        Ok(alive)
    }

    /// An inbox holds few datagrams, so each carries as many messages as fit.
    pub(super) fn deliver(&self, messages: Vec<Published>) {
        let send = |listener, datagram: &[u8]| {
            // A socket of its own, since what a stopped client has not read counts against it.
            let _ = UnixDatagram::unbound().and_then(|socket| {
                socket.set_nonblocking(true)?;
                socket.send_to(datagram, self.path(listener))
            });
        };
        let mut datagrams = BTreeMap::<u64, Vec<u8>>::new();
        for Published { listener, channel, payload } in messages {
            let datagram = datagrams.entry(listener).or_default();
            let earlier = datagram.len();
            put_words(datagram, &[channel.as_bytes(), &payload]);
            if datagram.len() > LARGEST_DATAGRAM {
                send(listener, datagram.drain(..earlier).as_slice());
            }
        }
        datagrams.iter().for_each(|(listener, datagram)| send(*listener, datagram));
    }
}

//! The state file: a header, a snapshot, and a record of each call that has changed anything since.
//!
//! A client keeps the keyspace between calls and reads only the records that are new. New bytes go
//! where the header does not point, and then the header is rewritten, so a kill tears nothing.

use std::fs::{DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{io, mem, thread};

use super::format::{HEADER_SIZE, Header, Reader, put_words, record};
use super::host::{Moment, random};
use super::inbox::Inboxes;
use crate::store::embedded::Keyspace;

pub(super) const FILE: &str = "leasehold.state";

/// Fewer bytes than this are quicker to read than to rewrite.
const SMALL: u64 = 16 * 1024;
/// The ceiling is kept this far above the tokens, and raised when half of that is used up.
const HEADROOM_US: u64 = 10_000_000;
/// Tokens follow the store's time, and must stay below this.
const END_OF_TIME_US: u64 = 1 << 53;

#[derive(Debug)]
pub(super) enum Problem {
    Io(io::Error),
    Foreign,
    Version(u32),
    Damaged,
    OtherHost,
    JustBooted,
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub(super) struct Journal {
    directory: PathBuf,
    /// Missing after a failure, when it may differ from the file.
    copy: Option<Contents>,
    identity: Option<u64>,
    is_replaced: bool,
}

#[derive(Default)]
struct Contents {
    header: Header,
    keyspace: Keyspace,
    time_us: u64,
}

impl Journal {
    pub(super) fn new(directory: &Path) -> Self {
        Self { directory: directory.into(), copy: None, identity: None, is_replaced: false }
    }

    /// Whether the file has been deleted and made anew since this was last asked.
    pub(super) fn take_replaced(&mut self) -> bool {
        mem::take(&mut self.is_replaced)
    }

    /// Blocks until the file is free. Messages go out once the changes are stored.
    pub(super) fn transact<T>(
        &mut self,
        read_clock: impl FnOnce() -> io::Result<Moment>,
        work: impl FnOnce(&mut Keyspace) -> T,
    ) -> Result<T, Problem> {
        let Locked(file) = &Locked::open(&self.directory)?;
        let moment = read_clock()?;
        let mut contents = self.load(file, moment)?;

        contents.keyspace.changes = Some(Vec::new());
        let done = work(&mut contents.keyspace);
        let changes = contents.keyspace.changes.take().unwrap_or_default();
        if !changes.is_empty() {
            self.store(file, &mut contents, &changes)?;
        }
        let messages = mem::take(&mut contents.keyspace.published);
        if !messages.is_empty() {
            Inboxes::at(&self.directory).deliver(messages);
        }
        self.copy = Some(contents);
        Ok(done)
    }

    /// Brings the copy up to the file, and to the present.
    fn load(&mut self, file: &File, moment: Moment) -> Result<Contents, Problem> {
        let (header, size) = match file.metadata()?.len() {
            0 => (create(file, moment)?, HEADER_SIZE),
            size => (Header::decode(&read(file, 0, HEADER_SIZE.min(size))?)?, size),
        };
        self.is_replaced |=
            self.identity.replace(header.identity).is_some_and(|i| i != header.identity);

        let copy = self.copy.take().filter(|Contents { header: known, .. }| {
            known.generation == header.generation && known.end <= header.end
        });
        let unread = copy.as_ref().map_or(header.start, |copy| copy.header.end);
        let mut contents = Contents { header, ..copy.unwrap_or_default() };
        let records = read(file, unread, header.end.min(size))?;
        let is_whole = contents.replay(Reader(&records)).is_some() && header.end <= size;

        // A power failure may have cost the last records. Their holders ended with it.
        let has_rebooted = header.boot != moment.boot;
        let now_us = header.clock_offset_us.wrapping_add(moment.uptime_us);
        let is_sound = has_rebooted || (is_whole && now_us < END_OF_TIME_US);
        if !is_sound || contents.time_us.max(header.ceiling_us) >= END_OF_TIME_US {
            return Err(Problem::Damaged);
        }
        contents.header.end = header.end.min(size);
        if has_rebooted || now_us < contents.time_us {
            self.restart_clock(file, &mut contents, moment)?;
        } else {
            contents.set_time(now_us);
        }
        Ok(contents)
    }

    /// Uptime has begun again. The store's time must not go back, whatever the wall clock says.
    fn restart_clock(
        &self,
        file: &File,
        contents: &mut Contents,
        now: Moment,
    ) -> Result<(), Problem> {
        let header = &mut contents.header;
        if header.boot != now.boot {
            // No boot comes back, and no process outlives one.
            let inboxes = Inboxes::at(&self.directory);
            let is_in_use = inboxes.sweep()?.into_iter().any(|owner| inboxes.knock(owner).is_ok());
            if header.previous_boot == now.boot || is_in_use {
                return Err(Problem::OtherHost);
            }
            // Going to the ceiling at once would end holds early, and the wall clock will be there soon.
            if (1..=HEADROOM_US).contains(&header.ceiling_us.saturating_sub(now.wall_clock_us)) {
                return Err(Problem::JustBooted);
            }
            header.previous_boot = mem::replace(&mut header.boot, now.boot);
        }
        let now_us = now.wall_clock_us.max(header.ceiling_us).max(contents.time_us);
        header.clock_offset_us = now_us.wrapping_sub(now.uptime_us);
        contents.set_time(now_us);
        Ok(self.write_snapshot(file, contents)?)
    }

    fn store(
        &self,
        file: &File,
        contents: &mut Contents,
        changes: &[Vec<Vec<u8>>],
    ) -> io::Result<()> {
        let mut commands = Vec::new();
        changes.iter().for_each(|words| put_words(&mut commands, words));
        let record = record(contents.header.generation, contents.time_us, &commands);

        let header = &mut contents.header;
        let gave_token =
            changes.iter().any(|words| words.get(2).is_some_and(|field| field == b"token"));
        let raises_ceiling = gave_token && contents.time_us + HEADROOM_US / 2 > header.ceiling_us;
        if raises_ceiling {
            header.ceiling_us = contents.time_us + HEADROOM_US;
        }

        let size = header.end + record.len() as u64 - header.start;
        let has_grown = size > SMALL + 2 * (header.snapshot_end - header.start);
        let has_emptied =
            size > SMALL && 2 * contents.keyspace.keys().len() < header.snapshot_keys as usize;
        if has_grown || has_emptied {
            self.write_snapshot(file, contents)?;
        } else {
            file.write_all_at(&record, header.end)?;
            header.end += record.len() as u64;
            file.write_all_at(&header.encode(), 0)?;
        }
        if raises_ceiling {
            flush_in_background(self.directory.join(FILE));
        }
        Ok(())
    }

    fn write_snapshot(&self, file: &File, contents: &mut Contents) -> io::Result<()> {
        let Contents { header, keyspace, time_us } = contents;
        if let Ok(alive) = Inboxes::at(&self.directory).sweep() {
            keyspace.retain_listeners(|listener| alive.contains(&listener));
        }
        let mut commands = Vec::new();
        keyspace.describe(|words| put_words(&mut commands, words));
        header.generation = random();
        header.snapshot_keys = keyspace.keys().len() as u64;
        let snapshot = record(header.generation, *time_us, &commands);

        let fits_in_front = HEADER_SIZE + snapshot.len() as u64 <= header.start;
        header.start = if fits_in_front { HEADER_SIZE } else { header.end };
        header.snapshot_end = header.start + snapshot.len() as u64;
        header.end = header.snapshot_end;
        file.write_all_at(&snapshot, header.start)?;
        file.write_all_at(&header.encode(), 0)?;
        file.set_len(header.end)
    }
}

impl Contents {
    /// `None` if it had to stop at a record that is not whole.
    fn replay(&mut self, mut records: Reader) -> Option<()> {
        while !records.0.is_empty() {
            let (time_us, mut commands) = records.record(self.header.generation)?;
            self.set_time(time_us);
            while !commands.0.is_empty() {
                self.keyspace.command(&commands.words()?).ok()?;
            }
        }
        Some(())
    }

    fn set_time(&mut self, time_us: u64) {
        self.time_us = time_us;
        self.keyspace.set_time(time_us);
    }
}

fn create(file: &File, moment: Moment) -> io::Result<Header> {
    let header = Header {
        identity: random(),
        boot: moment.boot,
        clock_offset_us: moment.wall_clock_us.wrapping_sub(moment.uptime_us),
        generation: random(),
        start: HEADER_SIZE,
        snapshot_end: HEADER_SIZE,
        end: HEADER_SIZE,
        ..Header::default()
    };
    file.write_all_at(&header.encode(), 0)?;
    Ok(header)
}

/// A busy disk takes seconds over this, which a call must not: leases would run out meanwhile.
fn flush_in_background(path: PathBuf) {
    // If this fails, the system writes the file a little later by itself.
    let _ = thread::Builder::new().spawn(|| File::open(path)?.sync_data());
}

fn read(file: &File, from: u64, to: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; to.saturating_sub(from) as usize];
    file.read_exact_at(&mut bytes, from)?;
    Ok(bytes)
}

/// The file, opened for each call so that all processes notice when it is replaced.
struct Locked(File);

impl Locked {
    fn open(directory: &Path) -> io::Result<Self> {
        let open = |creates| {
            let mut options = OpenOptions::new();
            options.read(true).write(true).create(creates).mode(0o600).open(directory.join(FILE))
        };
        // In a sticky directory Linux can refuse another user's file to whoever offers to create it.
        let file = open(false).or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
                open(true)
            }
            _ => Err(error),
        })?;
        while let Err(error) = file.lock() {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(Self(file))
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing would not do while a child that has just been forked shares the file.
        let _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests;

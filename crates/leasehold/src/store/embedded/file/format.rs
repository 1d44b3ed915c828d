//! The bytes of the state file, as `docs/embedded.md` describes them.

use super::journal::Problem;

const MAGIC: &[u8; 12] = b"leasehold\n\0\0";
pub(super) const VERSION: u32 = 1;
pub(super) const HEADER_SIZE: u64 = 100;

/// Rewriting this is what commits a call. It lies within one disk sector.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Header {
    /// Random, and chosen when the file is made.
    pub(super) identity: u64,
    pub(super) boot: u64,
    pub(super) previous_boot: u64,
    /// The store's time less the host's uptime, modulo 2^64.
    pub(super) clock_offset_us: u64,
    /// No token has reached this.
    pub(super) ceiling_us: u64,
    /// Random, and chosen for each snapshot.
    pub(super) generation: u64,
    /// Where the snapshot begins, where it ends, and where the records after it end.
    pub(super) start: u64,
    pub(super) snapshot_end: u64,
    pub(super) end: u64,
    pub(super) snapshot_keys: u64,
}

impl Header {
    fn fields(&mut self) -> [&mut u64; 10] {
        [
            &mut self.identity,
            &mut self.boot,
            &mut self.previous_boot,
            &mut self.clock_offset_us,
            &mut self.ceiling_us,
            &mut self.generation,
            &mut self.start,
            &mut self.snapshot_end,
            &mut self.end,
            &mut self.snapshot_keys,
        ]
    }

    pub(super) fn encode(mut self) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
        bytes.extend(self.fields().iter().flat_map(|field| field.to_le_bytes()));
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Problem> {
        let mut reader = Reader(bytes.strip_prefix(MAGIC).ok_or(Problem::Foreign)?);
        match reader.u32().ok_or(Problem::Damaged)? {
            VERSION => {}
            other => return Err(Problem::Version(other)),
        }
        let mut header = Self::default();
        for field in header.fields() {
            *field = reader.u64().ok_or(Problem::Damaged)?;
        }
        let is_ordered = [HEADER_SIZE, header.start, header.snapshot_end, header.end].is_sorted();
        (is_ordered && header.encode() == bytes).then_some(header).ok_or(Problem::Damaged)
    }
}

/// Frames the commands that ran at one time.
pub(super) fn record(generation: u64, time_us: u64, commands: &[u8]) -> Vec<u8> {
    let length = commands.len() as u64;
    let mut bytes = [&length.to_le_bytes(), &time_us.to_le_bytes(), commands].concat();
    bytes.extend(checksum(generation, &bytes).to_le_bytes());
    bytes
}

/// Covers the generation, so that a record left from an earlier one cannot pass for a new one.
fn checksum(generation: u64, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&generation.to_le_bytes());
    hasher.update(bytes);
    hasher.finalize()
}

pub(super) fn put_words(bytes: &mut Vec<u8>, words: &[impl AsRef<[u8]>]) {
    bytes.extend((words.len() as u32).to_le_bytes());
    for word in words.iter().map(AsRef::as_ref) {
        bytes.extend((word.len() as u32).to_le_bytes());
        bytes.extend(word);
    }
}

/// What is left to read.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    /// A record's time and commands.
    pub(super) fn record(&mut self, generation: u64) -> Option<(u64, Self)> {
        let whole = self.0;
        let (length, time_us) = (self.u64()?, self.u64()?);
        let commands = self.take(length.try_into().ok()?)?;
        let covered = &whole[..whole.len() - self.0.len()];
        (self.u32()? == checksum(generation, covered)).then_some((time_us, Self(commands)))
    }

    pub(super) fn words(&mut self) -> Option<Vec<&'a [u8]>> {
        (0..self.u32()?).map(|_| self.u32().and_then(|length| self.take(length as usize))).collect()
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take(4)?.try_into().ok().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take(8)?.try_into().ok().map(u64::from_le_bytes)
    }
}

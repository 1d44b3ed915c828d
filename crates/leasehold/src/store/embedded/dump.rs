//! A look inside an embedded store, for Leasehold's own tests.

use super::MemoryStore;
use crate::config::Config;
use crate::error::Result;

/// All that an embedded store holds, as commands.
#[doc(hidden)]
pub fn dump_embedded(url: &str) -> Result<Vec<Vec<String>>> {
    let config = Config::parse(url)?;
    let keyspace = match config.scheme.as_str() {
        "memory" => MemoryStore::named(&config.location).copy(),
        #[cfg(unix)]
        "file" => super::file::copy(&config.location)?,
        _ => return Err(config.unknown_scheme()),
    };
    let mut commands = Vec::new();
    keyspace.describe(|words| {
        commands.push(words.iter().map(|word| String::from_utf8_lossy(word).into()).collect());
    });
    Ok(commands)
}

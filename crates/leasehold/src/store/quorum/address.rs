//! Reading a quorum's URL: `[USER:PASSWORD@]HOST:PORT,HOST:PORT,...[/DB]`.

use std::collections::HashSet;

use crate::config::Config;
use crate::error::{Error, Result};

const SIZES: std::ops::RangeInclusive<usize> = 3..=15;

/// The settings of each member.
pub(super) fn members(config: &Config) -> Result<Vec<Config>> {
    let (login, hosts, db) = config.split_location();
    if !SIZES.contains(&hosts.len()) || login.matches('@').count() > 1 {
        return Err(Error::invalid(format!(
            "a quorum has from {} to {} members, which share one login: write it like \
             redis+quorum://USER:PASSWORD@HOST:PORT,HOST:PORT,HOST:PORT",
            SIZES.start(),
            SIZES.end()
        )));
    }
    let member = |host| Config {
        scheme: config.scheme.replace("+quorum", ""),
        location: [login, host, "/", db].concat(),
        ..config.clone()
    };
    Ok(hosts.into_iter().map(member).collect())
}

pub(super) fn check_distinct<'a>(addresses: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    match addresses.into_iter().find(|address| !seen.insert(address.to_ascii_lowercase())) {
        Some(address) => Err(Error::invalid(format!("the quorum names {address} twice"))),
        None => Ok(()),
    }
}

//! A client's settings, from its URL and its builder. No message here repeats the URL.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::credentials::Credentials;
use crate::duration::{SHORTEST_LEASE, bounded, parse_duration};
use crate::error::{Error, Result};

const MAX_URL: usize = 16 * 1024;
const MAX_PREFIX: usize = 256;

const SCHEME_HINT: &str = "write it like redis://HOST:PORT or file:///DIR";
pub(crate) const ESCAPE_HINT: &str = "percent-encode any / ? # or @ in a password";

#[derive(Clone)]
pub(crate) struct Config {
    /// In lower case.
    pub(crate) scheme: String,
    /// What stands between `://` and the query. It may contain a password.
    pub(crate) location: String,
    pub(crate) prefix: String,
    pub(crate) lease: Duration,
    pub(crate) restart_grace: Duration,
    pub(crate) allow_eviction: bool,
    pub(crate) username: Option<String>,
    pub(crate) password: Option<String>,
    pub(crate) db: Option<u32>,
    /// How many replicas must acknowledge a grant, if not all that could be promoted.
    pub(crate) replicas: Option<u32>,
    pub(crate) sentinel_username: Option<String>,
    pub(crate) sentinel_password: Option<String>,
    pub(crate) credentials: Option<Credentials>,
    pub(crate) tls: TlsFiles,
}

/// Files in PEM format.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct TlsFiles {
    pub(crate) ca: Option<PathBuf>,
    pub(crate) cert: Option<PathBuf>,
    pub(crate) key: Option<PathBuf>,
}

impl Config {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        if url.len() > MAX_URL {
            return Err(Error::invalid(format!("the URL is longer than {MAX_URL} bytes")));
        }
        let url = url.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if url.contains(char::is_control) {
            return Err(Error::invalid("the URL contains a line break or a control character"));
        }
        let (scheme, rest) = url
            .split_once("://")
            .ok_or_else(|| Error::invalid(format!("the URL has no scheme: {SCHEME_HINT}")))?;
        if rest.contains('#') {
            return Err(Error::invalid(format!("the URL contains a #: {ESCAPE_HINT}")));
        }
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut config = Self {
            scheme: scheme.to_ascii_lowercase(),
            location: location.to_owned(),
            prefix: String::new(),
            lease: Duration::from_secs(30),
            restart_grace: Duration::from_secs(2),
            allow_eviction: false,
            username: None,
            password: None,
            db: None,
            replicas: None,
            sentinel_username: None,
            sentinel_password: None,
            credentials: None,
            tls: TlsFiles::default(),
        };
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            let (key, value) = read_setting(setting)?;
            config.set(&key, &value).map_err(|error| {
                // What looks like a setting may be the rest of a password.
                let follows_password =
                    config.password.is_some() || config.sentinel_password.is_some();
                if query.contains('@') || follows_password {
                    return Error::invalid(format!(
                        "a setting in the URL is unknown or malformed: {ESCAPE_HINT}"
                    ));
                }
                error.during(format_args!("the URL's setting {key:?}"))
            })?;
        }
        Ok(config)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match key {
            "prefix" => self.prefix = value.to_owned(),
            "lease" => self.lease = parse_duration(value)?,
            "restart_grace" => self.restart_grace = parse_duration(value)?,
            "allow_eviction" => self.allow_eviction = switch(value)?,
            "username" | "user" => self.username = Some(value.to_owned()),
            "password" | "pass" => self.password = Some(value.to_owned()),
            "db" => self.db = Some(number(value)?),
            "replicas" => self.replicas = Some(number(value)?),
            "sentinel_username" => self.sentinel_username = Some(value.to_owned()),
            "sentinel_password" => self.sentinel_password = Some(value.to_owned()),
            "tls_ca" => self.tls.ca = Some(value.into()),
            "tls_cert" => self.tls.cert = Some(value.into()),
            "tls_key" => self.tls.key = Some(value.into()),
            _ => {
                return Err(Error::invalid(
                    "it is not one of prefix, lease, restart_grace, allow_eviction, username, \
                     password, db, replicas, sentinel_username, sentinel_password, tls_ca, \
                     tls_cert and tls_key",
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<()> {
        bounded("lease", self.lease, SHORTEST_LEASE)?;
        bounded("restart_grace", self.restart_grace, Duration::ZERO)?;
        if self.prefix.len() > MAX_PREFIX {
            return Err(Error::invalid(format!("the prefix is longer than {MAX_PREFIX} bytes")));
        }
        Ok(())
    }

    /// Reads a location with several hosts: the login with its `@`, the hosts, and the path after `/`.
    pub(crate) fn split_location(&self) -> (&str, Vec<&str>, &str) {
        let (login, rest) = self.location.split_at(self.location.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        (login, hosts.split(',').map(str::trim).filter(|host| !host.is_empty()).collect(), path)
    }

    pub(crate) fn unknown_scheme(&self) -> Error {
        let is_a_word = self.scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        let scheme = if is_a_word { &self.scheme } else { "given" };
        Error::invalid(format!("the scheme {scheme} is not one of Leasehold's: {SCHEME_HINT}"))
    }
}

/// Reads `KEY=VALUE`, unless it could mean two things. It may be part of a password, so the
/// messages quote none of it.
fn read_setting(setting: &str) -> Result<(String, String)> {
    let refuse = |why: &str| Err(Error::invalid(format!("a setting in the URL {why}")));
    let is_word = |key: &str| key.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c));
    let Some((key, value)) = setting.split_once('=').filter(|(key, _)| is_word(key)) else {
        return refuse(&format!("is not of the form NAME=VALUE: {ESCAPE_HINT}"));
    };
    let key = key.to_ascii_lowercase().replace('-', "_");
    if value.contains('=') && !key.ends_with("pass") && !key.ends_with("password") {
        return refuse("has a second =: put & between settings, and write = in a value as %3D");
    }
    if value.contains('+') && !["lease", "restart_grace"].contains(&&*key) {
        return refuse("has a +: write a plus as %2B, and a space as %20");
    }
    match percent_decode_str(&value.replace('+', " ")).decode_utf8() {
        Ok(value) => Ok((key, value.into_owned())),
        Err(_) => refuse("is not UTF-8 once it is decoded: write % as %25"),
    }
}

fn switch(value: &str) -> Result<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(Error::invalid("it must be true or false")),
    }
}

fn number(value: &str) -> Result<u32> {
    value.trim().parse().map_err(|_| Error::invalid("it must be a whole number"))
}

#[cfg(test)]
mod tests;

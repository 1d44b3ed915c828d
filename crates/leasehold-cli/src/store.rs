//! From the command line and the environment to a client.

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use leasehold::Client;

use crate::args::StoreArgs;
use crate::exit::{Code, Failure};
use crate::local;

const NO_STORE: &str = "no store given: use --url redis://HOST (or set LEASEHOLD_URL) to lock \
                        across hosts, or --local to lock on this host only";

const LONGEST_PASSWORD_FILE: u64 = 16 * 1024;

/// Does no I/O on the store, so every usage error comes before any connection.
pub(crate) fn client(args: &StoreArgs) -> Result<Client, Failure> {
    let url = match (&args.url, args.local) {
        (Some(_), true) => {
            return Err(Failure::new(Code::Usage, "give --url or --local, not both"));
        }
        (None, true) => return Ok(Client::connect_lazy(&local::url()?)?),
        (Some(url), false) => url.clone(),
        (None, false) => {
            variable("LEASEHOLD_URL")?.ok_or_else(|| Failure::new(Code::Usage, NO_STORE))?
        }
    };
    // The library skips white space and a byte order mark before the scheme.
    let scheme =
        url.split(':').next().unwrap_or_default().trim_matches(|c: char| !c.is_alphabetic());
    if scheme.eq_ignore_ascii_case("memory") {
        return Err(Failure::new(
            Code::Usage,
            "memory:// would keep no other process out: use --local",
        ));
    }
    let mut builder = Client::builder(&url);
    if let Some(password) = password(args, &url)? {
        builder = builder.password(&password);
    }
    Ok(builder.connect_lazy()?)
}

fn password(args: &StoreArgs, url: &str) -> Result<Option<String>, Failure> {
    // The variables may be meant for another store, such as that of a run around this one.
    if args.password_file.is_none() && has_password(url) {
        return Ok(None);
    }
    let from_environment = variable("LEASEHOLD_PASSWORD_FILE")?.map(PathBuf::from);
    let Some(path) = args.password_file.clone().or(from_environment) else {
        // A secret that was made with `echo` or an editor ends in a line break.
        let password = variable("LEASEHOLD_PASSWORD")?;
        return Ok(password.map(|text| text.trim_end_matches(['\r', '\n']).to_owned()));
    };
    read_password(&path).map(Some).map_err(|error| {
        // A path that leads nowhere may be the password itself, given by mistake.
        let shown = if path.exists() { format!(" {}", path.display()) } else { String::new() };
        Failure::new(Code::Usage, format!("cannot use the password file{shown}: {error}"))
    })
}

fn has_password(url: &str) -> bool {
    let (address, settings) = url.split_once('?').unwrap_or((url, ""));
    let login = address.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    let in_login = login.and_then(|(login, _)| login.split_once(':')).map(|(_, password)| password);
    let in_settings = settings.split('&').filter_map(|setting| {
        let (key, value) = setting.split_once('=')?;
        matches!(&*key.to_ascii_lowercase(), "password" | "pass").then_some(value)
    });
    in_settings.chain(in_login).any(|password| !password.is_empty())
}

/// The file's one line, without what an editor or a paste adds around it.
fn read_password(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LONGEST_PASSWORD_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LONGEST_PASSWORD_FILE {
        return Err(io::Error::other("it is larger than 16 KiB"));
    }
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| io::Error::other("it is not UTF-8 text"))?;
    let text = text.trim_start_matches('\u{feff}');
    let mut lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
    match (lines.next(), lines.next()) {
        (Some(password), None) => Ok(password.to_owned()),
        (None, _) => Err(io::Error::other("it is empty")),
        _ => Err(io::Error::other("it has several lines, and must hold the password alone")),
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Result<Option<String>, Failure> {
    match env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
        Err(env::VarError::NotPresent) => Ok(None),
        // The error's own text would show the value, which may be a password.
        Err(_) => Err(Failure::new(Code::Usage, format!("{name} is not UTF-8 text"))),
    }
}

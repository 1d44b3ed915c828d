//! `watch`: `list`, again and again.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant, SystemTime};

use leasehold::{Client, Error, ErrorKind, Status};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Value, json};

use crate::args::ListArgs;
use crate::exit::{Exit, Failure};
use crate::output::table::cut;
use crate::output::{self, locks};
use crate::text::{self, printable};

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

/// Each look scans the server's keys, so it is left alone for this many times as long.
const REST: u32 = 4;

pub(crate) async fn watch(client: &Client, args: &ListArgs) -> Result<Exit, Failure> {
    let on_screen = !args.format.json && output::can_redraw(io::stdout());
    let mut log = Log { json: args.format.json, known: BTreeMap::new(), in_outage: false };
    let mut has_connected = false;
    while !reader_has_left() {
        let start = Instant::now();
        let found = match client.list(&args.pattern).await {
            Err(error) if !has_connected || error.kind() != ErrorKind::Unreachable => {
                return Err(error.into());
            }
            found => found,
        };
        has_connected = true;
        let rest = if found.is_ok() { start.elapsed() * REST } else { Duration::ZERO };
        if on_screen { draw(&args.pattern, &found) } else { log.note(found) }?;
        tokio::time::sleep(rest.max(SHORTEST_PAUSE)).await;
    }
    Ok(Exit::SUCCESS)
}

/// Lets `watch | head` end even if nothing changes any more.
fn reader_has_left() -> bool {
    let stdout = io::stdout();
    let mut stdout = [PollFd::new(&stdout, PollFlags::empty())];
    poll(&mut stdout, Some(&Timespec::default())).is_ok()
        && stdout[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

fn draw(pattern: &str, found: &Result<Vec<Status>, Error>) -> io::Result<()> {
    let (width, height) = output::size(io::stdout());
    let (news, found) = match found {
        Ok(found) => (format!("{} held", found.len()), &found[..]),
        Err(error) => (error.to_string(), &[][..]),
    };
    let title = format!("{}  {pattern}  {news}", now());
    let title = [cut(&printable(&title), width).to_owned(), String::new()];
    let table = locks::table(&found[..found.len().min(height)]);
    output::redraw(title.into_iter().chain(table.lines(width)).take(height - 1))
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// Prints a line for each lock that has changed.
struct Log {
    json: bool,
    known: BTreeMap<String, Status>,
    in_outage: bool,
}

impl Log {
    fn note(&mut self, found: Result<Vec<Status>, Error>) -> io::Result<()> {
        let was_in_outage = std::mem::replace(&mut self.in_outage, found.is_err());
        let found = match found {
            Ok(found) => found,
            Err(_) if was_in_outage => return Ok(()),
            Err(error) => {
                text::warn(format_args!("{error}; still trying"));
                return Ok(());
            }
        };
        let mut before = std::mem::take(&mut self.known);
        let mut lines = Vec::new();
        for status in found {
            if before.remove(&status.name).is_none_or(|old| essence(&old) != essence(&status)) {
                lines.push(self.line(&status));
            }
            self.known.insert(status.name.clone(), status);
        }
        lines.extend(before.into_values().map(|status| self.line(&emptied(status))));
        output::print(lines)
    }

    fn line(&self, status: &Status) -> String {
        if self.json {
            let mut value: Value = locks::json(status);
            value["time"] = json!(now());
            return output::json(&value);
        }
        let token = status.holders.last().and_then(|holder| holder.token);
        let token = token.map(|token| format!(", token {token}")).unwrap_or_default();
        let (name, summary, waiting) = (&status.name, locks::summary(status), status.waiter_count);
        printable(&format!("{} {name}: {summary}{token}, {waiting} waiting", now())).into_owned()
    }
}

/// All of a status but its times, which change by themselves.
fn essence(status: &Status) -> impl PartialEq {
    let holders = status.holders.iter().map(|h| (&h.id, h.token, h.revoked, h.finished));
    let waiters = status.waiters.iter().map(|waiter| &waiter.process);
    let counts = (status.holder_count, status.waiter_count);
    (status.mode, counts, holders.collect::<Vec<_>>(), waiters.collect::<Vec<_>>())
}

fn emptied(mut status: Status) -> Status {
    (status.mode, status.holder_count, status.waiter_count) = (None, 0, 0);
    (status.holders, status.waiters) = (Vec::new(), Vec::new());
    status
}

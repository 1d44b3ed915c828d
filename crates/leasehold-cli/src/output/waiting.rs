//! The line that a terminal shows while we wait for a lock.

use std::convert::Infallible;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use leasehold::{Client, Status};
use tokio::time::{sleep, timeout};

use super::table::cut;
use super::{can_redraw, locks, size};
use crate::job::Terminal;
use crate::text::{printable, rough};

/// A shorter wait is not worth a line.
const FIRST: Duration = Duration::from_millis(250);
const EVERY: Duration = Duration::from_secs(1);

/// Keeps the line up to date until the future is dropped, which erases it.
pub(crate) async fn show(client: &Client, name: &str) -> Infallible {
    if !can_redraw(io::stderr()) {
        return std::future::pending().await;
    }
    let start = Instant::now();
    sleep(FIRST).await;
    let mut line = Line { terminal: Terminal::open(), is_shown: false };
    loop {
        let news = match timeout(EVERY, client.status(name)).await {
            Ok(Ok(status)) => format!("{}{}", place(client, &status), locks::summary(&status)),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the store does not answer".into(),
        };
        line.set(&format!("waited {} for {name}: {news}", rough(start.elapsed())));
        sleep(EVERY).await;
    }
}

fn place(client: &Client, status: &Status) -> String {
    let count = status.waiter_count;
    match status.waiters.iter().position(|waiter| waiter.process.client_id == client.id()) {
        Some(index) => format!("place {} of {count}, ", index + 1),
        None if count > status.waiters.len() => format!("{count} in the queue, "),
        None => String::new(),
    }
}

struct Line {
    terminal: Option<Terminal>,
    is_shown: bool,
}

impl Line {
    fn set(&mut self, text: &str) {
        // From the background we would write over the shell's prompt.
        if self.terminal.as_ref().is_some_and(|terminal| !terminal.is_ours()) {
            return;
        }
        // A line that wraps can no longer be erased.
        let line = format!("\r\x1b[K{}", cut(&printable(text), size(io::stderr()).0 - 1));
        self.is_shown = io::stderr().write_all(line.as_bytes()).is_ok();
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if self.is_shown {
            self.set("");
        }
    }
}

//! What the command shows.

pub(crate) mod locks;
pub(crate) mod table;
pub(crate) mod waiting;

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use anstream::AutoStream;
use serde_json::Value;

use crate::text;

pub(crate) fn print(lines: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
    print_after("", lines)
}

/// Prints `lines` in place of all that the terminal shows.
pub(crate) fn redraw(lines: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
    print_after("\x1b[H\x1b[J", lines)
}

/// The styles in `lines` are dropped unless stdout is a terminal and `NO_COLOR` is unset.
fn print_after(start: &str, lines: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
    let mut text = AutoStream::new(Vec::from(start), AutoStream::choice(&io::stdout()));
    lines.into_iter().try_for_each(|line| writeln!(text, "{}", line.as_ref()))?;
    io::stdout().write_all(&text.into_inner())
}

/// Whether the stream is a terminal on which text can be erased.
pub(crate) fn can_redraw(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb")
}

/// One line of JSON. The format itself would let some control characters through unescaped.
pub(crate) fn json(value: &Value) -> String {
    text::escape_controls(&value.to_string(), |c| format!("\\u{:04x}", c as u32)).into_owned()
}

/// A terminal's columns and rows.
pub(crate) fn size(terminal: impl AsFd) -> (usize, usize) {
    let size = rustix::termios::tcgetwinsize(terminal).ok();
    let size = size.filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

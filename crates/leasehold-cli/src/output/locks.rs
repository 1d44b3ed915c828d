//! A lock's status as a table, a phrase or JSON.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use leasehold::{Holder, HolderKind, Mode, Process, Status, Waiter};
use serde_json::{Value, json};

use super::table::Table;
use crate::text::rough;

const HEADINGS: [&str; 8] = ["NAME", "STATE", "MODE", "PROCESS", "TOKEN", "FOR", "LEFT", "LABEL"];

type Row = [String; HEADINGS.len()];

/// A row for each holder and each waiter.
pub(crate) fn table(locks: &[Status]) -> Table<{ HEADINGS.len() }> {
    let mut table = Table::new(HEADINGS);
    let (plain, dimmed) = (Style::new(), Style::new().dimmed());
    for lock in locks {
        let remark = |text: String| {
            let mut row = Row::default();
            (row[0], row[1]) = (lock.name.clone(), text);
            row
        };
        if lock.holder_count == 0 {
            table.push(plain, remark("free".into()));
        }
        for holder in &lock.holders {
            let style = if holder.revoked { AnsiColor::Red.on_default() } else { plain };
            table.push(style, holder_row(&lock.name, holder));
        }
        if let more @ 1.. = lock.holder_count.saturating_sub(lock.holders.len()) {
            table.push(plain, remark(format!("{more} more hold")));
        }
        for waiter in &lock.waiters {
            table.push(dimmed, waiter_row(&lock.name, waiter));
        }
        if let more @ 1.. = lock.waiter_count.saturating_sub(lock.waiters.len()) {
            table.push(dimmed, remark(format!("{more} more wait")));
        }
    }
    table
}

fn holder_row(name: &str, holder: &Holder) -> Row {
    [
        name.into(),
        state(holder).into(),
        mode_text(holder.mode),
        who(holder),
        holder.token.map_or("-".into(), |token| token.to_string()),
        holder.held.map_or("-".into(), rough),
        rough(holder.left),
        holder.label.clone().or(holder.value.clone()).unwrap_or_default(),
    ]
}

fn waiter_row(name: &str, waiter: &Waiter) -> Row {
    [
        name.into(),
        "waiting".into(),
        mode_text(waiter.mode),
        process_text(&waiter.process),
        "-".into(),
        rough(waiter.waited),
        "-".into(),
        waiter.label.clone().or(waiter.value.clone()).unwrap_or_default(),
    ]
}

/// Such as `held by web-1:4211 "nightly" for 3m 05s and 2 more`.
pub(crate) fn summary(status: &Status) -> String {
    let Some(first) = status.holders.first() else { return "free".into() };
    let more = match status.holder_count {
        ..=1 => String::new(),
        count => format!(" and {} more", count - 1),
    };
    format!("held by {}{more}", describe(first))
}

pub(crate) fn describe(holder: &Holder) -> String {
    let label = holder.label.as_ref().map(|label| format!(" {label:?}")).unwrap_or_default();
    let time = match holder.held {
        _ if holder.revoked || holder.finished => {
            format!(" ({}, {} left)", state(holder), rough(holder.left))
        }
        Some(held) => format!(" for {}", rough(held)),
        None => String::new(),
    };
    format!("{}{label}{time}", who(holder))
}

fn state(holder: &Holder) -> &'static str {
    match (holder.revoked, holder.finished) {
        (true, _) => "revoked",
        (_, true) => "finished",
        _ => "held",
    }
}

fn who(holder: &Holder) -> String {
    holder.process.as_ref().map_or_else(|| format!("({})", kind(holder)), process_text)
}

fn kind(holder: &Holder) -> &'static str {
    match holder.kind {
        HolderKind::Leasehold => "leasehold",
        HolderKind::Redisson => "redisson",
        HolderKind::String => "string",
        HolderKind::Evicted => "evicted",
        _ => "other",
    }
}

fn process_text(process: &Process) -> String {
    format!("{}:{}", process.host, process.pid)
}

fn mode_word(mode: Mode) -> &'static str {
    match mode {
        Mode::Write => "sole",
        Mode::Read => "shared",
        Mode::Permits { .. } => "permits",
        _ => "other",
    }
}

fn mode_text(mode: Mode) -> String {
    match mode {
        Mode::Permits { count, limit } => format!("{count} of {limit}"),
        mode => mode_word(mode).into(),
    }
}

pub(crate) fn json(status: &Status) -> Value {
    let holders = status.holders.iter().map(|holder| {
        let mut value =
            party_json(holder.process.as_ref(), holder.mode, &holder.label, &holder.value);
        value["kind"] = json!(kind(holder));
        value["state"] = json!(state(holder));
        value["token"] = json!(holder.token.map(u64::from));
        value["held_ms"] = json!(holder.held.map(millis));
        value["left_ms"] = json!(millis(holder.left));
        value
    });
    let waiters = status.waiters.iter().map(|waiter| {
        let mut value =
            party_json(Some(&waiter.process), waiter.mode, &waiter.label, &waiter.value);
        value["waited_ms"] = json!(millis(waiter.waited));
        value
    });
    json!({
        "name": status.name,
        "mode": status.mode.map(mode_word),
        "limit": status.mode.and_then(permits).map(|(_, limit)| limit),
        "holder_count": status.holder_count,
        "waiter_count": status.waiter_count,
        "holders": Value::from_iter(holders),
        "waiters": Value::from_iter(waiters),
    })
}

fn party_json(
    process: Option<&Process>,
    mode: Mode,
    label: &Option<String>,
    value: &Option<String>,
) -> Value {
    json!({
        "host": process.map(|process| &process.host),
        "pid": process.map(|process| process.pid),
        "mode": mode_word(mode),
        "permits": permits(mode).map(|(count, _)| count),
        "label": label,
        "value": value,
    })
}

fn permits(mode: Mode) -> Option<(u32, u32)> {
    match mode {
        Mode::Permits { count, limit } => Some((count, limit)),
        _ => None,
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

//! Text for people: durations, warnings, and other people's names made safe to print.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

/// One line on stderr.
pub(crate) fn warn(message: impl Display) {
    let line = format!("leasehold: {}\n", printable(&message.to_string()));
    // With stderr closed there is nobody left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Whether a terminal would act on the character, or reorder the text around it.
pub(crate) fn is_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with its control characters written as `\n` or `\u{1b}`.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escape_controls(text, |c| c.escape_default().to_string())
}

pub(crate) fn escape_controls(text: &str, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    text.chars().map(|c| if is_control(c) { escape(c) } else { c.to_string() }).collect()
}

/// As the user could have typed it: `1m 30s`.
pub(crate) fn exact(duration: Duration) -> impl Display {
    humantime::format_duration(duration)
}

/// To be read at a glance: `0.4s`, `27s`, `3m 05s`, `2h 10m`, `3d 04h`.
pub(crate) fn rough(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("0.{}s", duration.subsec_millis() / 100),
        s @ 1..60 => format!("{s}s"),
        s @ 60..3_600 => format!("{}m {:02}s", s / 60, s % 60),
        s @ 3_600..86_400 => format!("{}h {:02}m", s / 3_600, s / 60 % 60),
        s => format!("{}d {:02}h", s / 86_400, s / 3_600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped_and_other_text_is_kept() {
        assert_eq!(printable("锁 {a} é"), "锁 {a} é");
        assert_eq!(printable("a\n\x1b[2J\u{9b}\u{202e}"), r"a\n\u{1b}[2J\u{9b}\u{202e}");
    }

    #[test]
    fn rough_durations_keep_two_units() {
        let shown =
            [450, 27_900, 185_000, 7_800_000, 273_600_000].map(Duration::from_millis).map(rough);
        assert_eq!(shown, ["0.4s", "27s", "3m 05s", "2h 10m", "3d 04h"]);
    }
}

//! Text in aligned columns.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::printable;

/// One long name must not push every other row off the screen, so a longer cell sticks out alone.
const WIDEST_COLUMN: usize = 48;

pub(crate) struct Table<const N: usize> {
    rows: Vec<(Style, [String; N])>,
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(headings: [&str; N]) -> Self {
        Self { rows: vec![(Style::new().bold(), headings.map(String::from))] }
    }

    pub(crate) fn push(&mut self, style: Style, cells: [String; N]) {
        self.rows.push((style, cells.map(|cell| printable(&cell).into_owned())));
    }

    /// The lines, each cut to `width` columns.
    pub(crate) fn lines(&self, width: usize) -> impl Iterator<Item = String> {
        let widths: [usize; N] = std::array::from_fn(|column| {
            let cells = self.rows.iter().map(|(_, cells)| cells[column].width());
            cells.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or_default()
        });
        self.rows.iter().map(move |(style, cells)| {
            let mut line = String::new();
            for (cell, width) in cells.iter().zip(widths) {
                line.push_str(cell);
                line.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.width()) + 2));
            }
            format!("{style}{}{style:#}", cut(line.trim_end(), width))
        })
    }
}

/// As much of `line` as fits in `width` columns.
pub(crate) fn cut(line: &str, width: usize) -> &str {
    let mut used = 0;
    let overflow = line.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or_default();
        used > width
    });
    overflow.map_or(line, |(at, _)| &line[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_are_cut_by_their_width_on_screen() {
        let mut table = Table::new(["NAME", "N"]);
        table.push(Style::new(), ["库存锁".into(), "1".into()]);
        table.push(Style::new(), ["a\n".into(), "2".into()]);
        assert_eq!(table.lines(80).skip(1).collect::<Vec<_>>(), ["库存锁  1", r"a\n     2"]);
        assert_eq!(table.lines(5).nth(1).unwrap(), "库存");
    }
}

//! Aligned columns.

use std::fmt::{self, Display};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{Escaped, HEADING};

/// One table cell. Its text is escaped, so it may come from anywhere.
#[derive(Clone, Debug)]
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn new(text: impl Display) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl Display, style: Style) -> Self {
        let text = Escaped(&text.to_string()).to_string();
        Self { text, style }
    }
}

/// Rows under headings, left-aligned and indented by two spaces.
#[derive(Clone, Debug)]
pub struct Table<const COLUMNS: usize> {
    rows: Vec<[Cell; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        let rows = vec![headings.map(|heading| Cell::styled(heading, HEADING))];
        Self { rows }
    }

    pub fn push(&mut self, row: [Cell; COLUMNS]) {
        self.rows.push(row);
    }
}

impl<const COLUMNS: usize> Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            let widths = self.rows.iter().map(|row| row[column].text.width());
            widths.max().unwrap_or(0)
        });
        for row in &self.rows {
            // Padding is owed until more text follows, so no line ends in spaces.
            let mut owed = 0;
            for (Cell { text, style }, width) in row.iter().zip(widths) {
                owed += 2;
                if !text.is_empty() {
                    write!(f, "{}{style}{text}{style:#}", " ".repeat(owed))?;
                    owed = 0;
                }
                owed += width - text.width();
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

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
    /// Every cell's text, each ended by a tab, which an escaped cell cannot hold. A string for
    /// each cell would take several times the memory.
    texts: String,
    styles: Vec<[Style; COLUMNS]>,
    widths: [usize; COLUMNS],
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        let mut table = Self {
            texts: String::new(),
            styles: Vec::new(),
            widths: [0; COLUMNS],
        };
        table.push(headings.map(|heading| Cell::styled(heading, HEADING)));
        table
    }

    pub fn push(&mut self, row: [Cell; COLUMNS]) {
        for (Cell { text, .. }, width) in row.iter().zip(&mut self.widths) {
            *width = text.width().max(*width);
            self.texts.extend([text, "\t"]);
        }
        self.styles.push(row.map(|cell| cell.style));
    }
}

impl<const COLUMNS: usize> Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut texts = self.texts.split('\t');
        for styles in &self.styles {
            // Padding is owed until more text follows, so no line ends in spaces.
            let mut owed = 0;
            for ((style, width), text) in styles.iter().zip(self.widths).zip(&mut texts) {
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

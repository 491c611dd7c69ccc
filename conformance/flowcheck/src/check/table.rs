//! Reads a table of mappings as people and spreadsheets save it.

use anyhow::{Context, Result, anyhow, bail, ensure};
use flow_conformance::check::{Answer, Row};
use flow_conformance::mapping::{System, ValueError};

use crate::setting;

const COLUMNS: [&str; 4] = ["from", "value", "to", "mapped"];
const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many bad lines to name before giving up.
const MAX_ERRORS: usize = 20;

/// A judged row and where it stood.
pub struct Line {
    pub number: u64,
    pub row: Row,
}

/// Judges every row. If any cannot be read, the error names each such line.
pub fn judge(text: &str) -> Result<Vec<Line>> {
    let layout = DELIMITERS
        .into_iter()
        .find_map(|delimiter| Layout::find(text, delimiter));
    let layout = layout.context("no header row; add one with the columns from,value,to,mapped")?;
    for name in COLUMNS {
        let count = layout
            .header
            .cells
            .iter()
            .filter(|cell| cell.eq_ignore_ascii_case(name))
            .count();
        ensure!(
            count == 1,
            "line {}: the header has `{name}` {count} times",
            layout.header.line
        );
    }

    let (mut lines, mut errors) = (Vec::new(), Vec::new());
    for record in records(text, layout.delimiter).filter(|record| layout.is_data(record)) {
        match layout.judge(&record) {
            Ok(row) => lines.push(Line {
                number: record.line,
                row,
            }),
            Err(error) => errors.push(format!("line {}: {error:#}", record.line)),
        }
        if errors.len() == MAX_ERRORS {
            errors.push("later lines were not read".to_owned());
            break;
        }
    }
    match errors.as_slice() {
        [] if lines.is_empty() => bail!("the table has a header but no rows"),
        [] => Ok(lines),
        [error] => bail!("{error}"),
        _ => bail!("several lines cannot be read\n{}", errors.join("\n")),
    }
}

struct Record {
    line: u64,
    cells: Vec<String>,
    /// Whether a quote opens and is never closed, which takes in all later lines.
    unclosed: bool,
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Record> {
    // The text holds no NUL, so a cell that has this last line in it and more began before it.
    let marked = std::io::Read::chain(text.as_bytes(), &b"\n\0"[..]);
    let mut reader = csv::ReaderBuilder::new();
    reader
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'));
    let mut counted = (0, 1);
    // Text in memory, read flexibly, gives no error.
    let records = reader.from_reader(marked).into_records().flatten();
    records
        .filter(|record| record.as_slice() != "\0")
        .map(move |record| {
            let start = record.position().map_or(0, csv::Position::byte);
            Record {
                line: line_of(text, usize::try_from(start).unwrap_or(0), &mut counted),
                cells: record.iter().map(clean).collect(),
                unclosed: record.as_slice().ends_with('\0'),
            }
        })
}

/// The line on which the record read from `start` begins, past any blank lines and comments.
/// `counted` holds the offset and line of the previous call.
fn line_of(text: &str, start: usize, counted: &mut (usize, u64)) -> u64 {
    let between = text.get(counted.0..start).unwrap_or_default();
    *counted = (start, counted.1 + between.matches('\n').count() as u64);
    let rest = text.get(start..).unwrap_or_default().lines();
    counted.1
        + rest
            .take_while(|line| line.is_empty() || line.starts_with('#'))
            .count() as u64
}

fn clean(cell: &str) -> String {
    let padding =
        |c: char| c.is_whitespace() || "\"'`\u{201c}\u{201d}\u{200b}\u{feff}\u{1a}".contains(c);
    cell.trim_matches(padding).to_owned()
}

struct Layout {
    delimiter: u8,
    header: Record,
    /// Where each of [`COLUMNS`] is.
    positions: [usize; 4],
}

impl Layout {
    fn find(text: &str, delimiter: u8) -> Option<Self> {
        records(text, delimiter).find_map(|header| {
            let position = |name| {
                header
                    .cells
                    .iter()
                    .position(|cell| cell.eq_ignore_ascii_case(name))
            };
            let [from, value, to, mapped] = COLUMNS.map(position);
            let positions = [from?, value?, to?, mapped?];
            Some(Self {
                delimiter,
                header,
                positions,
            })
        })
    }

    fn cells<'r>(&self, record: &'r Record) -> [&'r str; 4] {
        self.positions
            .map(|position| record.cells.get(position).map_or("", String::as_str))
    }

    /// False for titles above the header, the header and its repeats, blank rows and rules.
    fn is_data(&self, record: &Record) -> bool {
        let cells @ [from, _, to, _] = self.cells(record);
        if record.line < self.header.line {
            return from.parse::<System>().is_ok() && to.parse::<System>().is_ok();
        }
        let is_header = cells
            .iter()
            .zip(COLUMNS)
            .all(|(cell, name)| cell.eq_ignore_ascii_case(name));
        let is_blank = cells
            .iter()
            .all(|cell| cell.trim_matches(['-', ':']).is_empty());
        let is_comment = record
            .cells
            .first()
            .is_some_and(|cell| cell.starts_with('#'));
        record.unclosed || !(is_header || is_blank || is_comment)
    }

    fn judge(&self, record: &Record) -> Result<Row> {
        ensure!(!record.unclosed, "a quote is opened and never closed");
        let named = self
            .header
            .cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .unwrap_or(0);
        ensure!(
            record.cells.iter().skip(named + 1).all(String::is_empty),
            "there are more cells than the header has columns; write numbers without separators"
        );
        let [from, value, to, mapped] = self.cells(record);
        let row = Row::judge(
            read("from", from, |text| Ok(text.parse()?))?,
            read("value", value, |text| self.value(text))?,
            read("to", to, |text| Ok(text.parse()?))?,
            read("mapped", mapped, |text| self.answer(text))?,
        );
        let unconfirmed = Err(ValueError::Unconfirmed);
        match row.target {
            Some(_) if row.source == unconfirmed => Err(cannot_judge(row.from, value)),
            Some(target) if target == unconfirmed => Err(cannot_judge(row.to, mapped)),
            _ => Ok(row),
        }
    }

    fn value(&self, text: &str) -> Result<flow_conformance::mapping::Value> {
        // Semicolons are what a spreadsheet writes where the comma is the decimal mark.
        let lone_comma = text.split_once(',').is_some_and(|(_, rest)| rest == "000");
        ensure!(
            self.delimiter != b';' || !lone_comma,
            "the comma may be a decimal mark; leave it out"
        );
        setting::parse_value(text)
    }

    fn answer(&self, text: &str) -> Result<Answer> {
        if ["refuse", "refused"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word))
        {
            return Ok(Answer::Refuse);
        }
        let value = self
            .value(text)
            .map_err(|error| anyhow!("{error}; or write `refuse`"))?;
        Ok(Answer::Set(value))
    }
}

fn read<T>(column: &str, text: &str, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
    if text.is_empty() {
        let advice = match column {
            "value" => "write a number or `absent`",
            "mapped" => "write a number, `absent` or `refuse`",
            _ => "name a system, such as amqp10",
        };
        bail!("`{column}` is empty; {advice}");
    }
    let shown: String = text
        .chars()
        .take(40)
        .map(|c| if c == '\n' { ' ' } else { c })
        .collect();
    parse(text).with_context(|| format!("`{column}` is \"{shown}\""))
}

fn cannot_judge(system: System, value: &str) -> anyhow::Error {
    anyhow!(
        "{} {value} {}, so the row cannot be judged",
        system.setting(),
        ValueError::Unconfirmed
    )
}

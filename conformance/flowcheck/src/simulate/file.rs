//! A TOML file as a list of settings, each of which knows where it was written.

use std::fmt::Display;

use anyhow::{Error, Result, anyhow, ensure};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const MAX_RUNS: usize = 64;

/// One key with its value as text, so that the file and the command line are read alike.
#[derive(Clone, Debug)]
pub struct Setting {
    /// With its table, as in `clients.workers`.
    pub key: String,
    /// One value, or the items of a list. An empty table has none.
    pub values: Vec<String>,
    /// A file and line, or an option.
    pub origin: String,
}

impl Setting {
    pub fn error(&self, problem: impl Display) -> Error {
        anyhow!("{}: {}: {problem}", self.origin, self.key)
    }
}

/// The settings of each `[[case]]`, after those that all share. With no cases, the file is one.
pub fn read_cases(name: &str, text: &str) -> Result<Vec<Vec<Setting>>> {
    let source = Source::new(name, text);
    let table = DeTable::parse(text).map_err(|error| source.syntax_error(&error))?;
    let mut table = table.into_inner();
    let cases = table.remove("case");
    let shared = source.settings("", &table)?;
    let Some(cases) = cases else {
        return Ok(vec![shared]);
    };
    let misshapen = || {
        let origin = source.origin(cases.span().start);
        anyhow!("{origin}: start each case with [[case]], in double brackets")
    };
    let list = cases.get_ref().as_array().filter(|list| !list.is_empty());
    let list = list.ok_or_else(misshapen)?;
    check_runs(list.len())?;
    let read = |case: &Spanned<DeValue<'_>>| {
        let own = source.settings("", case.get_ref().as_table().ok_or_else(misshapen)?)?;
        Ok([shared.clone(), own].concat())
    };
    list.iter().map(read).collect()
}

pub fn check_runs(runs: usize) -> Result<()> {
    ensure!(
        runs <= MAX_RUNS,
        "the cases and windows make {runs} runs, and the limit is {MAX_RUNS}"
    );
    Ok(())
}

struct Source<'a> {
    name: &'a str,
    text: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    fn new(name: &'a str, text: &'a str) -> Self {
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self {
            name,
            text,
            line_ends,
        }
    }

    /// How many lines come before this byte.
    fn lines_before(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset)
    }

    fn origin(&self, offset: usize) -> String {
        format!("{}, line {}", self.name, self.lines_before(offset) + 1)
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let Some(span) = error.span() else {
            return anyhow!("{}: {}", self.name, error.message());
        };
        let line = self.text.lines().nth(self.lines_before(span.start));
        let line: String = line.unwrap_or("").chars().take(100).collect();
        anyhow!(
            "{}: {}\n{line}\nthe file is TOML: one key a line, with units and words in plain \
             quotes, as in time = \"5ms\"",
            self.origin(span.start),
            error.message()
        )
    }

    fn settings(&self, prefix: &str, table: &DeTable<'_>) -> Result<Vec<Setting>> {
        let mut entries = Vec::from_iter(table);
        entries.sort_by_key(|(key, _)| key.span().start);
        let mut settings = Vec::new();
        for (name, value) in entries {
            let mut setting = Setting {
                key: format!("{prefix}{}", name.get_ref()),
                values: Vec::new(),
                origin: self.origin(name.span().start),
            };
            let items = match value.get_ref() {
                DeValue::Table(inner) if !inner.is_empty() => {
                    settings.extend(self.settings(&format!("{}.", setting.key), inner)?);
                    continue;
                }
                DeValue::Table(_) => &[],
                DeValue::Array(items) if items.is_empty() => {
                    return Err(setting.error("the list is empty"));
                }
                DeValue::Array(items) => &items[..],
                _ => std::slice::from_ref(value),
            };
            for item in items {
                setting.values.push(match item.get_ref() {
                    DeValue::String(text) => text.trim().to_owned(),
                    DeValue::Table(_) | DeValue::Array(_) => {
                        return Err(setting.error("only [[case]] is a list of tables"));
                    }
                    _ => self.text[item.span()].to_owned(),
                });
            }
            settings.push(setting);
        }
        Ok(settings)
    }
}

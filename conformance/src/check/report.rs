//! The verdicts on many rows, in constant space.

use core::{fmt, iter::Sum};

use super::{Row, Verdict};

/// How many rows got each verdict, with the first example of each fault.
///
/// Collect it from [`Row`]s, or sum it from other reports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Report {
    tallies: [Tally; Verdict::ALL.len()],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Tally {
    verdict: Verdict,
    rows: u64,
    /// Rows that fail, or that pass with a warning.
    faults: u64,
    first_fault: Option<Row>,
}

impl Report {
    /// How many rows were judged.
    #[must_use]
    pub fn total(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.rows).sum()
    }

    /// How many rows got this verdict.
    #[must_use]
    pub fn count(&self, verdict: Verdict) -> u64 {
        let tally = self.tallies.iter().find(|tally| tally.verdict == verdict);
        tally.map_or(0, |tally| tally.rows)
    }

    /// How many rows have a failing verdict.
    #[must_use]
    pub fn failures(&self) -> u64 {
        let failing = self.tallies.iter().filter(|tally| !tally.verdict.passes());
        failing.map(|tally| tally.faults).sum()
    }

    /// How many rows pass although a closer value exists.
    #[must_use]
    pub fn warnings(&self) -> u64 {
        let passing = self.tallies.iter().filter(|tally| tally.verdict.passes());
        passing.map(|tally| tally.faults).sum()
    }

    /// Whether there is neither a failure nor a warning.
    #[must_use]
    pub fn is_clean(&self) -> bool {
        self.faults().next().is_none()
    }

    /// The first row of each verdict that failed or drew a warning.
    pub fn faults(&self) -> impl Iterator<Item = &Row> {
        self.tallies
            .iter()
            .filter_map(|tally| tally.first_fault.as_ref())
    }

    /// Asserts that no verdict fails. Warnings are allowed.
    ///
    /// # Panics
    ///
    /// With a sentence for each kind of fault, as a failed assertion does.
    #[track_caller]
    pub fn assert_no_failures(&self) {
        assert!(self.failures() == 0, "{self}");
    }

    fn empty() -> Self {
        let tally = |verdict| Tally {
            verdict,
            rows: 0,
            faults: 0,
            first_fault: None,
        };
        Self {
            tallies: Verdict::ALL.map(tally),
        }
    }

    fn add(mut self, more: Tally) -> Self {
        for tally in self
            .tallies
            .iter_mut()
            .filter(|tally| tally.verdict == more.verdict)
        {
            tally.rows = tally.rows.saturating_add(more.rows);
            tally.faults = tally.faults.saturating_add(more.faults);
            tally.first_fault = tally.first_fault.or(more.first_fault);
        }
        self
    }
}

impl FromIterator<Row> for Report {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let tallies = rows.into_iter().map(|row| {
            let is_fault = !row.verdict.passes() || row.is_warning();
            let first_fault = is_fault.then_some(row);
            Tally {
                verdict: row.verdict,
                rows: 1,
                faults: is_fault.into(),
                first_fault,
            }
        });
        tallies.fold(Self::empty(), Self::add)
    }
}

impl Sum for Report {
    fn sum<I: Iterator<Item = Self>>(reports: I) -> Self {
        reports
            .flat_map(|report| report.tallies)
            .fold(Self::empty(), Self::add)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (total, failures, warnings) = (self.total(), self.failures(), self.warnings());
        write!(
            f,
            "values checked: {total}, failing: {failures}, with a warning: {warnings}"
        )?;
        for Tally {
            verdict,
            faults,
            first_fault,
            ..
        } in self.tallies.iter().rev()
        {
            if let Some(row) = first_fault {
                let warning = if verdict.passes() { "warning, " } else { "" };
                write!(f, "\n{warning}{verdict} ({faults} in all): {row}")?;
            }
        }
        Ok(())
    }
}

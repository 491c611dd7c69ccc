//! How an implementation fared.

use alloc::{boxed::Box, string::String, vec::Vec};
use core::fmt;

use super::{Basis, Check, Scenario, Step, Value};

/// The outcome of each scenario that a [`Kit`](super::Kit) ran. It prints as a list of those that
/// did not pass, and the totals.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a report fails no test until it is asserted"]
pub struct Report {
    pub(super) outcomes: Vec<(Scenario, Outcome)>,
    pub(super) unknown_names: Vec<String>,
}

/// How one scenario ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Every check held.
    Passed,
    /// It needs this feature, which the implementation lacks.
    Skipped(String),
    /// A check did not hold.
    Failed(Box<Failure>),
}

/// The first [`Basis::Must`] that a scenario found broken, or else its first check that did not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The step's place in the scenario, from 1.
    pub step_number: usize,
    /// The step.
    pub step: Step,
    /// What was expected, on what basis, and in which section.
    pub check: Check,
    /// What was found.
    pub actual: Value,
    /// What the implementation said, if it closed.
    pub error: Option<String>,
    /// After a failure on another basis, the later [`Basis::Must`] checks that could not be tried,
    /// each with its step's number. They count as neither kept nor broken.
    pub not_reached: Vec<(usize, Check)>,
}

impl Report {
    /// Each scenario, with how it ended.
    pub fn outcomes(&self) -> impl Iterator<Item = (&Scenario, &Outcome)> {
        let outcomes = self.outcomes.iter();
        outcomes.map(|(scenario, outcome)| (scenario, outcome))
    }

    /// The names given to [`Kit::skip`](super::Kit::skip) or [`Kit::only`](super::Kit::only) that
    /// no scenario has.
    pub fn unknown_names(&self) -> impl Iterator<Item = &str> {
        self.unknown_names.iter().map(String::as_str)
    }

    /// The scenarios that failed, on any basis.
    pub fn failures(&self) -> impl Iterator<Item = (&Scenario, &Failure)> {
        self.outcomes()
            .filter_map(|(scenario, outcome)| match outcome {
                Outcome::Failed(failure) => Some((scenario, &**failure)),
                _ => None,
            })
    }

    /// Holds the implementation to every check.
    ///
    /// # Panics
    ///
    /// With the report, if a scenario failed or none passed.
    #[track_caller]
    pub fn assert_passed(&self) {
        self.assert_without(|_| true);
    }

    /// Holds the implementation to what the specification demands: [`Basis::Must`].
    ///
    /// # Panics
    ///
    /// With the report, if a scenario failed on that basis, or if none had all such checks tried.
    #[track_caller]
    pub fn assert_conforms(&self) {
        self.assert_without(|basis| basis == Basis::Must);
    }

    #[track_caller]
    fn assert_without(&self, counts: fn(Basis) -> bool) {
        let failed = self.failures().any(|(_, f)| counts(f.check.basis));
        let tried = self.passed() > 0 || self.failures().any(|(_, f)| f.not_reached.is_empty());
        assert!(!failed && tried, "{self}");
    }

    fn passed(&self) -> usize {
        let outcomes = self.outcomes();
        outcomes.filter(|(_, o)| **o == Outcome::Passed).count()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for name in self.unknown_names() {
            writeln!(f, "no scenario is named {}", name.escape_debug())?;
        }
        let mut skipped = 0_usize;
        for (scenario, outcome) in self.outcomes() {
            let name = scenario.name;
            match outcome {
                Outcome::Passed => {}
                Outcome::Skipped(feature) => {
                    skipped = skipped.saturating_add(1);
                    writeln!(f, "skipped {name}: {feature}")?;
                }
                Outcome::Failed(failure) => {
                    writeln!(f, "FAILED {name}: {}\n  {failure}", scenario.summary)?;
                    for (step, Check { fact, section, .. }) in &failure.not_reached {
                        writeln!(f, "  not reached: step {step}, {fact} (must, {section})")?;
                    }
                }
            }
        }
        let (must, other): (Vec<_>, Vec<_>) = self
            .failures()
            .partition(|(_, failure)| failure.check.basis == Basis::Must);
        write!(
            f,
            "{} passed, {} against the specification, {} against advice or policy, {skipped} skipped",
            self.passed(),
            must.len(),
            other.len()
        )?;
        match self.failures().flat_map(|(_, f)| &f.not_reached).count() {
            0 => Ok(()),
            count => write!(f, "; must checks not reached: {count}"),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let check = &self.check;
        write!(
            f,
            "step {}, {}: {}",
            self.step_number, self.step, check.fact
        )?;
        if let Some(of) = check.of {
            write!(f, " of {of}")?;
        }
        write!(
            f,
            " is {}, expected {} ({}, {})",
            self.actual, check.expected, check.basis, check.section
        )?;
        match &self.error {
            Some(error) => write!(f, ": {error}"),
            None => Ok(()),
        }
    }
}

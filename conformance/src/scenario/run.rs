//! Plays a script at an implementation.
//!
//! A script's numbers assume a subject that does all that is expected of it, such as filling each
//! window. One that fails a `should` or `policy` check has left that path lawfully, and the numbers
//! no longer apply. A sender that used 2 places of 3 may use the third in any later step, and the
//! peer cannot acknowledge a third message that never came.
//!
//! Stopping there would pass a subject that breaks a `must` further on. So the run goes on in two
//! changed ways: each step is [adapted](super::script::Action::adapted) to what has really been
//! exchanged, and the subject is held to the [rules](Watch::rules) that follow from it. A scripted
//! `must` that no rule stood in for is reported as not reached.

use alloc::{boxed::Box, format, string::String, vec::Vec};

use super::script::{Script, Source, Watch, closed};
use super::stop::Cause;
use super::{Basis, Check, Expected, Failure, Outcome, Step, Stop, Value};

/// A step that has been taken.
struct Taken<'a> {
    number: usize,
    step: &'a Step,
    /// The code and the error, if the subject closed.
    closed: Option<(Value, Option<String>)>,
}

impl<'a> Taken<'a> {
    /// Fails with the feature that the subject lacks.
    fn new(number: usize, step: &'a Step, result: Result<(), Stop>) -> Result<Self, String> {
        let closed = match result {
            Ok(()) => None,
            Err(Stop(Cause::Unsupported(feature))) => return Err(feature),
            Err(Stop(Cause::Closed { code, error })) => Some((code, error)),
        };
        Ok(Self {
            number,
            step,
            closed,
        })
    }

    fn judge<W>(&self, watch: &W, check: &Check, source: Source<W>) -> Option<Box<Failure>> {
        let actual = match source {
            Source::Watch(read) => read(watch, check.of.unwrap_or(0)),
            Source::Closed => self.closed.is_some().into(),
            Source::Code => self.closed.clone().map(|(code, _)| code).into(),
        };
        (!check.expected.admits(&actual)).then(|| {
            let said = |(code, error): (Value, Option<String>)| {
                error.unwrap_or_else(|| format!("closed with code {code}"))
            };
            Box::new(Failure {
                step_number: self.number,
                step: self.step.clone(),
                check: check.clone(),
                actual,
                error: self.closed.clone().map(said),
                not_reached: Vec::new(),
            })
        })
    }
}

pub(super) fn run<W: Watch>(script: &Script<W>, subject: &mut W::Subject) -> Outcome {
    let mut watch = W::default();
    let stays_open = closed(false).check(Basis::Must, script.scenario.section);
    let steps = script.scenario.steps.iter().zip(&script.moves);
    for (number, (step, code)) in (1..).zip(steps) {
        let called = (code.call)(subject, &mut watch);
        // A close that the step allows but does not ask for must not be blamed on the next step.
        let may_yet_close =
            step.may_close && !(code.sources.iter()).any(|source| matches!(source, Source::Closed));
        let result = called.and(collect(&mut watch, subject, |watch| {
            let checks = step
                .checks
                .iter()
                .cloned()
                .zip(code.sources.iter().copied());
            may_yet_close || falls_short(watch, checks)
        }));
        let taken = match Taken::new(number, step, result) {
            Ok(taken) => taken,
            Err(feature) => return Outcome::Skipped(feature),
        };
        let implied = (!step.may_close).then_some((&stays_open.0, &stays_open.1));
        let mut checks = implied
            .into_iter()
            .chain(step.checks.iter().zip(&code.sources));
        if let Some(failure) =
            checks.find_map(|(check, &source)| taken.judge(&watch, check, source))
        {
            if failure.check.basis == Basis::Must {
                return Outcome::Failed(failure);
            }
            let musts = checks.map(|(check, _)| (number, check));
            let later = (1..).zip(&script.scenario.steps).skip(number);
            let later = later.flat_map(|(n, step)| step.checks.iter().map(move |check| (n, check)));
            let mut detour = Detour {
                pending: (musts.chain(later))
                    .filter(|(_, check)| check.basis == Basis::Must)
                    .map(|(number, check)| (number, check.clone()))
                    .collect(),
                whole: true,
                watch,
            };
            return Outcome::Failed(match detour.finish(script, subject, &taken) {
                Ok(()) => Box::new(Failure {
                    not_reached: detour.pending,
                    ..*failure
                }),
                Err(broken) => broken,
            });
        }
        if taken.closed.is_some() {
            break;
        }
    }
    Outcome::Passed
}

/// Takes in a step's output, and again with more for as long as the subject has some and it is
/// `wanted`.
fn collect<W: Watch>(
    watch: &mut W,
    subject: &mut W::Subject,
    wanted: impl Fn(&W) -> bool,
) -> Result<(), Stop> {
    let before = watch.clone();
    watch.collect(subject)?;
    while wanted(watch) && W::wait_for_more(subject) {
        watch.clone_from(&before);
        watch.collect(subject)?;
    }
    Ok(())
}

/// Whether the first check that a subject fails, while it is open, is one that it might yet meet.
fn falls_short<W>(watch: &W, checks: impl Iterator<Item = (Check, Source<W>)>) -> bool {
    /// The numbers that more frames can only raise. Lists only grow, too.
    const COUNTS: [&str; 3] = ["publishes", "transfers", "deliveries"];
    let mut measured = checks.map(|(check, source)| match source {
        Source::Watch(read) => (read(watch, check.of.unwrap_or(0)), check),
        Source::Closed => (false.into(), check),
        Source::Code => (Value::Absent, check),
    });
    let unmet = measured.find(|(actual, check)| !check.expected.admits(actual));
    unmet.is_some_and(|(actual, check)| match (actual, check.expected) {
        (_, Expected::AtMost(_)) => false,
        (Value::List(actual), Expected::Equals(Value::List(wanted))) => wanted.starts_with(&actual),
        (Value::Number(actual), Expected::Equals(Value::Number(wanted))) => {
            actual < wanted || !COUNTS.contains(&check.fact)
        }
        _ => true,
    })
}

/// The rest of a run, after the subject has left the script's path.
struct Detour<W> {
    watch: W,
    /// The `must` checks that no rule has stood in for, each with its step's number.
    pending: Vec<(usize, Check)>,
    /// No step has been left out, so each still sets up what its checks are about.
    whole: bool,
}

impl<W: Watch> Detour<W> {
    /// Fails with the first rule that the subject breaks, from the step `last` on.
    fn finish(
        &mut self,
        script: &Script<W>,
        subject: &mut W::Subject,
        last: &Taken<'_>,
    ) -> Result<(), Box<Failure>> {
        self.hold_to_rules(last, None)?;
        if last.closed.is_some() {
            return Ok(());
        }
        let steps = script.scenario.steps.iter().zip(&script.moves);
        for (number, (scripted, code)) in (1..).zip(steps).skip(last.number) {
            let adapted = code.adapt.as_ref().map(|adapt| adapt(&self.watch));
            let (step, call) = match &adapted {
                None => (scripted, &code.call),
                Some(Some(action)) => (&action.step, &action.call),
                Some(None) => {
                    self.whole = false;
                    continue;
                }
            };
            let called = call(subject, &mut self.watch);
            let result = called.and(collect(&mut self.watch, subject, |watch| {
                let rules = watch.rules().into_iter();
                falls_short(watch, rules.map(|(claim, at)| claim.check(Basis::Must, at)))
            }));
            let Ok(taken) = Taken::new(number, step, result) else {
                break;
            };
            // The application's own move may rightly be refused in a state that it did not expect.
            let stays_open = !scripted.may_close && !step.wire.is_empty();
            self.hold_to_rules(&taken, stays_open.then_some(script.scenario.section))?;
            if taken.closed.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn hold_to_rules(
        &mut self,
        taken: &Taken<'_>,
        stays_open_under: Option<&'static str>,
    ) -> Result<(), Box<Failure>> {
        let stays_open = stays_open_under.map(|section| (closed(false), section));
        for (claim, section) in stays_open.into_iter().chain(self.watch.rules()) {
            let (rule, source) = claim.check(Basis::Must, section);
            // A subject that has closed owes no more frames.
            if taken.closed.is_some() && matches!(source, Source::Watch(_)) {
                continue;
            }
            if let Some(failure) = taken.judge(&self.watch, &rule, source) {
                return Err(failure);
            }
            let covered = (taken.number, rule.fact, rule.of);
            let whole = self.whole;
            self.pending
                .retain(|(number, check)| !whole || (*number, check.fact, check.of) != covered);
        }
        Ok(())
    }
}

//! Groups failures by what most likely causes them.
//!
//! A client that ignores its window fails every scenario that fills one, whatever each is about.
//! What gives that away is that the plainest of them fails too. So one failure *explains* another
//! if both have the same symptom, such as too many publishes, and the other's scenario had by then
//! made every kind of move that the first needed. A client that overruns only after reconnecting,
//! and also after a repeated PUBACK, has two causes, as neither history holds the other.

use std::cmp::Ordering;
use std::collections::HashSet;

use flow_conformance::scenario::{Basis, Expected, Failure, Scenario, Step, Value};

/// The failures of each cause, as indices into `failures`, the plainest first. Causes that break a
/// `must` come first.
pub fn group(failures: &[(&Scenario, &Failure)]) -> Vec<Vec<usize>> {
    let cases: Vec<_> = failures
        .iter()
        .map(|(scenario, failure)| Case::new(scenario, failure))
        .collect();
    let mut order: Vec<_> = (0..cases.len()).collect();
    order.sort_by_key(|&index| cases[index].history.len());
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for index in order {
        match groups
            .iter_mut()
            .find(|group| cases[group[0]].explains(&cases[index]))
        {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    for group in &mut groups {
        group[1..].sort_unstable();
    }
    groups.sort_by_key(|group| (failures[group[0]].1.check.basis != Basis::Must, group[0]));
    groups
}

struct Case<'a> {
    failure: &'a Failure,
    /// Whether the number was too high or too low. `None` for a fact that is no number.
    direction: Option<Ordering>,
    history: HashSet<Trait<'a>>,
}

/// An action, one of its arguments, and the kind of value that it had.
type Trait<'a> = (&'a str, &'a str, Value);

impl<'a> Case<'a> {
    fn new(scenario: &'a Scenario, failure: &'a Failure) -> Self {
        let bound = match &failure.check.expected {
            Expected::AtMost(bound) | Expected::AtLeast(bound) => Some(*bound),
            Expected::Equals(expected) => size(expected),
        };
        let steps = scenario.steps.iter().take(failure.step_number);
        Self {
            failure,
            direction: size(&failure.actual)
                .zip(bound)
                .map(|(actual, bound)| actual.cmp(&bound)),
            history: steps.flat_map(traits).collect(),
        }
    }

    fn explains(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.failure.check, &other.failure.check);
        let same_symptom =
            (ours.fact, ours.basis, self.direction) == (theirs.fact, theirs.basis, other.direction);
        // A flag such as `echo` asks for one thing, whatever came before and in either role.
        let flags = |case: &Self| {
            let traits = traits(&case.failure.step);
            Vec::from_iter(traits.filter(|(.., kind)| *kind == Value::Flag(true)))
        };
        let same_request = !flags(self).is_empty()
            && flags(self) == flags(other)
            && ours.section == theirs.section;
        same_symptom && (self.history.is_subset(&other.history) || same_request)
    }
}

fn size(value: &Value) -> Option<u64> {
    match value {
        Value::Number(number) => Some(*number),
        Value::Flag(flag) => Some((*flag).into()),
        Value::List(items) => items.len().try_into().ok(),
        _ => None,
    }
}

/// Numbers are of three kinds: zero, ordinary, and too wide for 16 bits.
fn traits(step: &Step) -> impl Iterator<Item = Trait<'_>> {
    let arguments = step.arguments.iter().map(|(name, value)| {
        let kind = match value {
            Value::Number(1..=0xFFFF) => Value::Number(1),
            Value::Number(0x1_0000..) => Value::Number(0x1_0000),
            other => other.clone(),
        };
        (step.action, *name, kind)
    });
    arguments.chain([(step.action, "", Value::Absent)])
}

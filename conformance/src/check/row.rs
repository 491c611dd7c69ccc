//! One value, one answer, and the verdict on them.

use core::fmt;

use super::{Answer, drive};
use crate::Window;
use crate::mapping::{Mapped, System, Value, ValueError};

/// How the target's behaviour compares with the source's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    /// Both let the same through.
    Exact,
    /// The target lets fewer through, but some.
    Narrowed,
    /// The mapping declines the value.
    Refused,
    /// Both are bounded, and the target lets more through.
    Widened,
    /// Only one side is stopped, or a bounded window became unlimited.
    Inverted,
    /// One of the two values may not be used.
    Illegal,
}

impl Verdict {
    /// Every verdict, those that pass first.
    pub const ALL: [Self; 6] = [
        Self::Exact,
        Self::Narrowed,
        Self::Refused,
        Self::Widened,
        Self::Inverted,
        Self::Illegal,
    ];

    /// Whether a mapping with this verdict is safe.
    #[must_use]
    pub const fn passes(self) -> bool {
        matches!(self, Self::Exact | Self::Narrowed | Self::Refused)
    }

    fn between(source: Window, target: Window) -> Self {
        match (source, target) {
            _ if source == target => Self::Exact,
            (Window::Stopped, _) | (_, Window::Stopped | Window::Unlimited) => Self::Inverted,
            _ if target < source => Self::Narrowed,
            _ => Self::Widened,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exact => "exact",
            Self::Narrowed => "narrowed",
            Self::Refused => "refused",
            Self::Widened => "widened",
            Self::Inverted => "inverted",
            Self::Illegal => "illegal",
        })
    }
}

/// A judged answer. It displays as a sentence: what went in, what came out, and what each side does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Row {
    /// Whose setting `value` is.
    pub from: System,
    /// What the mapping was given.
    pub value: Value,
    /// Whose setting `answer` is.
    pub to: System,
    /// What the mapping gave back.
    pub answer: Answer,
    /// What the source lets through.
    pub source: Result<Window, ValueError>,
    /// What the target lets through, unless the mapping refused.
    pub target: Option<Result<Window, ValueError>>,
    /// How the two compare.
    pub verdict: Verdict,
}

impl Row {
    /// Judges one answer. A protocol is driven through its codec and sender; a product is looked up.
    #[must_use]
    pub fn judge(from: System, value: Value, to: System, answer: Answer) -> Self {
        let source = drive::lets_through(from, value);
        let target = match answer {
            Answer::Set(mapped) => Some(target_lets_through(source, to, mapped)),
            Answer::Refuse => None,
        };
        let verdict = match (source, target) {
            (_, None) => Verdict::Refused,
            (Ok(source), Some(Ok(target))) => Verdict::between(source, target),
            _ => Verdict::Illegal,
        };
        Self {
            from,
            value,
            to,
            answer,
            source,
            target,
            verdict,
        }
    }

    /// Whether the verdict passes although a closer value exists.
    #[must_use]
    pub fn is_warning(&self) -> bool {
        let Some(Ok(best)) = self.best().map(Mapped::value) else {
            return false;
        };
        match (self.verdict, self.target) {
            (Verdict::Refused, _) => true,
            (Verdict::Narrowed, Some(Ok(target))) => self
                .to
                .read(Value::Number(best))
                .is_ok_and(|best| best > target),
            _ => false,
        }
    }

    /// This project's own mapping of the value, if it is legal.
    fn best(&self) -> Option<Mapped<i64>> {
        self.source.ok().map(|window| self.to.write(window))
    }
}

fn target_lets_through(
    source: Result<Window, ValueError>,
    to: System,
    mapped: Value,
) -> Result<Window, ValueError> {
    let window = drive::lets_through(to, mapped)?;
    match (to, window) {
        // Credit 0 is also where an on-demand receiver rests, and it has no other spelling.
        (System::Amqp10, Window::Stopped) if source == Ok(Window::OnDemand) => Ok(Window::OnDemand),
        (System::Amqp10, _) if window > amqp10_flow::LinkCredit::MAX_GRANT.into() => {
            Err(ValueError::UnsafeGrant)
        }
        _ => Ok(window),
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (from, to) = (self.from.setting(), self.to.setting());
        write!(f, "{from} {} {}, ", self.value, Effect(self.source))?;
        match self.target {
            None => write!(f, "and the mapping refuses it.")?,
            Some(target) => {
                let joint = if self.verdict == Verdict::Exact {
                    "and"
                } else {
                    "but"
                };
                write!(
                    f,
                    "{joint} it became {to} {}, which {}.",
                    self.answer,
                    Effect(target)
                )?;
            }
        }
        if self.verdict.passes() && !self.is_warning() {
            return Ok(());
        }
        match self.best().map(Mapped::value) {
            Some(Ok(best)) => write!(f, " Use {best}."),
            Some(Err(remedy)) => write!(f, " No value says that: {remedy}."),
            None => write!(f, " Refuse it."),
        }
    }
}

/// What a value does, as the predicate of a sentence.
struct Effect(Result<Window, ValueError>);

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Ok(Window::Stopped) => f.write_str("lets nothing through"),
            Ok(Window::OnDemand) => f.write_str("lets one through when asked"),
            Ok(Window::Bounded(count)) => write!(f, "lets {count} through"),
            Ok(Window::Unlimited) => f.write_str("lets everything through"),
            Err(error) => error.fmt(f),
        }
    }
}

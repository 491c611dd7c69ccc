//! How an implementation ends a scenario.

use alloc::string::{String, ToString};
use core::error::Error;

use super::Value;

/// The implementation cannot go on with a scenario.
///
/// Any error converts with `?`, and counts as closing without a code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop(pub(super) Cause);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Unsupported(String),
    Closed { code: Value, error: Option<String> },
}

impl Stop {
    /// It lacks `feature`, so the scenario is skipped.
    #[must_use]
    pub fn unsupported(feature: &str) -> Self {
        Self(Cause::Unsupported(feature.into()))
    }

    /// It closes the link, session, channel or connection with this reason code, reply code or
    /// error condition. That fails the scenario, unless the step
    /// [allows it](super::Step::may_close).
    #[must_use]
    pub fn closed(code: impl Into<Value>) -> Self {
        Self(Cause::Closed {
            code: code.into(),
            error: None,
        })
    }
}

impl<E: Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self(Cause::Closed {
            code: Value::Absent,
            error: Some(error.to_string()),
        })
    }
}

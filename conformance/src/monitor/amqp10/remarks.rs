//! AMQP 1.0's errors and outcomes, in the monitor's terms.

use core::fmt;

use amqp10_flow::{Disposition, ErrorInfo, Outcome, Role};

use crate::monitor::recorder::Fate;

/// Calls `report` with the error's condition and description as text.
pub(super) fn with_error(
    error: Option<ErrorInfo<'_>>,
    report: impl FnOnce(Option<&dyn fmt::Display>),
) {
    match error.map(|error| (error.condition, error.description)) {
        Some((condition, Some(text))) => report(Some(&format_args!("{condition}: {text}"))),
        Some((condition, None)) => report(Some(&condition)),
        None => report(None),
    }
}

/// What a settling disposition makes of its deliveries.
pub(super) fn fate(disposition: &Disposition<'_>) -> Fate {
    match (disposition.outcome(), disposition.role) {
        (Some(Outcome::Rejected), _) => Fate::Refused,
        (Some(Outcome::Released | Outcome::Modified), _) => Fate::Returned,
        (None, Role::Sender) => Fate::Void,
        (Some(Outcome::Accepted) | None, _) => Fate::Accepted,
    }
}

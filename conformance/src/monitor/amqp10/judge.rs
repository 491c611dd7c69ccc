//! Turns the machines' violations into findings.

use core::fmt;

use amqp10_flow::{Violation, ViolationKind};

use crate::monitor::{finding::Kind, journal::Journal, lane::LaneId, options::Side};

pub(super) struct Section(pub &'static str);

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AMQP 1.0 section {}", self.0)
    }
}

/// Reports a violation, if it is one that bears on a window.
pub(super) fn judge(
    violation: &Violation,
    by: Side,
    lane: Option<LaneId>,
    subject: &dyn fmt::Display,
    journal: &mut Journal,
) {
    use ViolationKind as V;
    let kind = match violation.kind() {
        V::CreditOverrun { .. } | V::WindowOverrun { .. } => Kind::Overrun,
        V::DeliveryCountAhead { .. }
        | V::TransferIdAhead { .. }
        | V::UnknownGrant { .. }
        | V::EarlyDeliveryCount { .. }
        | V::EarlyTransferId { .. }
        | V::MissingDeliveryCount
        | V::MissingTransferId
        | V::LinkFieldWithoutHandle { .. } => Kind::BadFlow,
        V::BackwardRange { .. } => Kind::BadAck,
        V::MissingInitialCount => Kind::IllegalValue,
        // Without its delivery-id, a delivery cannot be counted.
        V::MissingTransferField { .. } if violation.part().is_none() && journal.complete => {
            Kind::IllegalValue
        }
        _ => return,
    };
    let kind = if violation.is_harmless() {
        Kind::Deviation
    } else {
        kind
    };
    journal.accuse(
        kind,
        by,
        lane,
        Section(violation.section()),
        format_args!("{subject}: {}", violation.kind()),
    );
}

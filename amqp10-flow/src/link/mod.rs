//! What the two ends of a link have in common.

mod attachment;
mod deliveries;

pub(crate) use attachment::Attachment;
pub(crate) use deliveries::Deliveries;

use crate::{Attach, Detach, Role, Serial, Violation, ViolationKind};

/// Checks that `attach` comes from `role`, and gives a sender's initial count (section 2.7.3).
pub(crate) fn initial_count(
    attach: &Attach<'_>,
    role: Role,
) -> Result<Option<Serial>, ViolationKind> {
    match (attach.role, attach.initial_delivery_count) {
        (author, _) if author != role => Err(ViolationKind::WrongRole),
        (Role::Sender, None) => Err(ViolationKind::MissingInitialCount),
        (Role::Sender, count) => Ok(count),
        (Role::Receiver, _) => Ok(None),
    }
}

/// The verdict on a sender's attach that has no count. In a refusal, which is an answer with no
/// source (section 2.6.3), the count would never have been used.
pub(crate) const fn countless(attach: &Attach<'_>, answers: bool) -> Violation {
    ViolationKind::MissingInitialCount
        .applied()
        .harmless_if(answers && attach.source.is_none())
}

/// Whether the link's unsettled deliveries end with this detach (section 2.7.6).
pub(crate) const fn destroys(detach: &Detach<'_>) -> bool {
    detach.closed || detach.error.is_some()
}

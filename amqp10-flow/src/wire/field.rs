//! The parts of a frame that an error can name.

use core::fmt;

use super::code;

/// A composite's descriptor in the high byte, and in the low a position among its fields, from 1.
/// Errors hold this and not the name, so firmware links the names only if it asks for one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Field(pub(super) u16);

impl Field {
    // What lies in no composite goes under the descriptor 0.
    pub(super) const UNKNOWN: Self = Self(0);
    pub(super) const PROTOCOL_HEADER: Self = Self(1);
    pub(super) const SIZE: Self = Self(2);
    pub(super) const DOFF: Self = Self(3);
    pub(super) const TYPE: Self = Self(4);
    pub(super) const BODY: Self = Self(5);
    pub(super) const MAP: Self = Self(6);
    pub(super) const SYMBOLS: Self = Self(7);
    pub(super) const DESCRIBED: Self = Self(8);

    /// A composite as a whole. Its first field is the next.
    #[inline]
    pub(super) const fn composite(descriptor: u8) -> Self {
        Self(u16::from_be_bytes([descriptor, 0]))
    }

    #[inline]
    pub(super) const fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    /// The specification's name.
    pub(super) const fn name(self) -> &'static str {
        let [descriptor, mut position] = self.0.to_be_bytes();
        let mut names = names(descriptor);
        while let [name, later @ ..] = names {
            match position.checked_sub(1) {
                Some(fewer) => (names, position) = (later, fewer),
                None => return name,
            }
        }
        ""
    }
}

/// A composite's own name, and then those of its fields in the order that they are read.
const fn names(descriptor: u8) -> &'static [&'static str] {
    match descriptor {
        code::BEGIN => &[
            "begin",
            "begin.remote-channel",
            "begin.next-outgoing-id",
            "begin.incoming-window",
            "begin.outgoing-window",
            "begin.handle-max",
            "begin.offered-capabilities",
            "begin.desired-capabilities",
            "begin.properties",
        ],
        code::ATTACH => &[
            "attach",
            "attach.name",
            "attach.handle",
            "attach.role",
            "attach.snd-settle-mode",
            "attach.rcv-settle-mode",
            "attach.source",
            "attach.target",
            "attach.unsettled",
            "attach.incomplete-unsettled",
            "attach.initial-delivery-count",
            "attach.max-message-size",
            "attach.offered-capabilities",
            "attach.desired-capabilities",
            "attach.properties",
        ],
        code::FLOW => &[
            "flow",
            "flow.next-incoming-id",
            "flow.incoming-window",
            "flow.next-outgoing-id",
            "flow.outgoing-window",
            "flow.handle",
            "flow.delivery-count",
            "flow.link-credit",
            "flow.available",
            "flow.drain",
            "flow.echo",
            "flow.properties",
        ],
        code::TRANSFER => &[
            "transfer",
            "transfer.handle",
            "transfer.delivery-id",
            "transfer.delivery-tag",
            "transfer.message-format",
            "transfer.settled",
            "transfer.more",
            "transfer.rcv-settle-mode",
            "transfer.state",
            "transfer.resume",
            "transfer.aborted",
            "transfer.batchable",
        ],
        code::DISPOSITION => &[
            "disposition",
            "disposition.role",
            "disposition.first",
            "disposition.last",
            "disposition.settled",
            "disposition.state",
            "disposition.batchable",
        ],
        code::DETACH => &["detach", "detach.handle", "detach.closed", "detach.error"],
        code::END => &["end", "end.error"],
        code::ERROR => &[
            "error",
            "error.condition",
            "error.description",
            "error.info",
        ],
        code::REJECTED => &["rejected", "rejected.error"],
        code::MODIFIED => &[
            "modified",
            "modified.delivery-failed",
            "modified.undeliverable-here",
            "modified.message-annotations",
        ],
        code::RECEIVED => &[
            "received",
            "received.section-number",
            "received.section-offset",
        ],
        code::ACCEPTED => &["accepted"],
        code::RELEASED => &["released"],
        _ => &[
            "",
            "protocol-header",
            "frame.size",
            "frame.doff",
            "frame.type",
            "frame.body",
            "map",
            "symbols",
            "described",
        ],
    }
}

impl fmt::Debug for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Field {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.name().format(f);
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Field {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name().serialize(serializer)
    }
}

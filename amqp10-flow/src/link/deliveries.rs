//! Turns a link's transfer frames into deliveries (sections 2.6.12 to 2.6.14 and 2.7.5).

use crate::{
    Attach, Delivery, Misuse, Part, ReceiverSettleMode, Role, SenderSettleMode, Serial, Transfer,
    ViolationKind as Kind,
};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    struct Flags: u8 {
        /// A delivery is under way. The next three flags are about it.
        const PARTIAL = 1 << 0;
        const SETTLED = 1 << 1;
        /// It is among the outstanding.
        const COUNTED = 1 << 2;
        const SETTLES_SECOND = 1 << 3;
        /// An attach had incomplete-unsettled, so deliveries may only be resumed.
        const RESUME_ONLY = 1 << 4;
        /// The delivery under way gets its id elsewhere, so `id` is only a stand-in.
        const UNNUMBERED = 1 << 5;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Deliveries {
    outstanding: u32,
    /// The delivery under way. Digests stand in for its tag and format, for which there is no room.
    id: Serial,
    tag: u16,
    format: u16,
    snd_settle_mode: SenderSettleMode,
    rcv_settle_mode: ReceiverSettleMode,
    flags: Flags,
}

impl Deliveries {
    /// Until the attaches say otherwise, the modes are those that allow every transfer.
    pub(crate) const NEW: Self = Self {
        outstanding: 0,
        id: Serial::new(0),
        tag: 0,
        format: 0,
        snd_settle_mode: SenderSettleMode::Mixed,
        rcv_settle_mode: ReceiverSettleMode::Second,
        flags: Flags::empty(),
    };

    #[inline]
    pub(crate) const fn outstanding(&self) -> u32 {
        self.outstanding
    }

    #[inline]
    pub(crate) const fn is_partial(&self) -> bool {
        self.flags.contains(Flags::PARTIAL)
    }

    pub(crate) const fn are_presettled(&self) -> bool {
        matches!(self.snd_settle_mode, SenderSettleMode::Settled)
    }

    /// The state for a new attachment, which inherits the unsettled deliveries (section 2.6.13).
    pub(crate) const fn reattached(&self) -> Self {
        Self {
            outstanding: self.outstanding,
            ..Self::NEW
        }
    }

    /// Each end decides its own settle mode, and only wishes for the other's (section 2.7.3).
    pub(crate) fn attached(&mut self, attach: &Attach<'_>) {
        match attach.role {
            Role::Sender => self.snd_settle_mode = attach.snd_settle_mode,
            Role::Receiver => self.rcv_settle_mode = attach.rcv_settle_mode,
        }
        if attach.incomplete_unsettled {
            self.flags.insert(Flags::RESUME_ONLY);
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn release(&mut self, id: Serial) -> Result<(), Misuse> {
        self.outstanding = self
            .outstanding
            .checked_sub(1)
            .ok_or(Misuse::NothingOutstanding)?;
        let under_way = if self.flags.contains(Flags::UNNUMBERED) {
            self.outstanding == 0
        } else {
            id == self.id
        };
        if under_way {
            self.flags.remove(Flags::COUNTED);
        }
        Ok(())
    }

    pub(crate) fn forget_id(&mut self) {
        self.flags.set(Flags::UNNUMBERED, self.is_partial());
    }

    pub(crate) fn release_all(&mut self) {
        self.outstanding = 0;
        self.flags.remove(Flags::COUNTED);
    }

    /// The id of the delivery that a frame belongs to.
    #[inline]
    pub(crate) const fn id_of(&self, transfer: &Transfer<'_>) -> Result<Serial, Kind> {
        match transfer.delivery_id {
            Some(id) => Ok(id),
            None if self.is_partial() => Ok(self.id),
            None => Err(Kind::MissingTransferField {
                field: "transfer.delivery-id",
            }),
        }
    }

    /// Places a frame in the delivery `id`. A different id starts a new one, finished or not.
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn part(&self, transfer: &Transfer<'_>, id: Serial) -> Part {
        let first = !self.is_partial() || id != self.id;
        let inherited = match (first, self.flags.contains(Flags::SETTLES_SECOND)) {
            (true, _) => self.rcv_settle_mode,
            (false, true) => ReceiverSettleMode::Second,
            (false, false) => ReceiverSettleMode::First,
        };
        Part {
            delivery: Delivery {
                id,
                handle: transfer.handle,
                rcv_settle_mode: transfer.rcv_settle_mode.unwrap_or(inherited),
            },
            first,
            last: transfer.aborted || !transfer.more,
            aborted: transfer.aborted,
            settled: transfer.aborted
                || transfer.settled == Some(true)
                || (!first && self.flags.contains(Flags::SETTLED)),
            held: !first && self.flags.contains(Flags::COUNTED),
        }
    }

    /// The first rule that a frame breaks, of those that leave it countable.
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn fault(&self, transfer: &Transfer<'_>, part: &Part) -> Option<Kind> {
        let identity = if part.first {
            self.first_frame_fault(transfer)
        } else {
            self.later_frame_fault(transfer)
        };
        match identity {
            None => self.settle_mode_fault(transfer, part),
            fault => fault,
        }
    }

    #[inline]
    fn first_frame_fault(&self, transfer: &Transfer<'_>) -> Option<Kind> {
        if self.is_partial() {
            Some(Kind::ChangedTransferField {
                field: "transfer.delivery-id",
            })
        } else if transfer.delivery_tag.is_none() {
            Some(Kind::MissingTransferField {
                field: "transfer.delivery-tag",
            })
        } else if transfer.message_format.is_none() {
            Some(Kind::MissingTransferField {
                field: "transfer.message-format",
            })
        } else if self.flags.contains(Flags::RESUME_ONLY) && !transfer.resume {
            Some(Kind::IncompleteUnsettled)
        } else {
            None
        }
    }

    fn later_frame_fault(&self, transfer: &Transfer<'_>) -> Option<Kind> {
        if transfer
            .delivery_tag
            .is_some_and(|tag| digest(tag) != self.tag)
        {
            Some(Kind::ChangedTransferField {
                field: "transfer.delivery-tag",
            })
        } else if transfer
            .message_format
            .is_some_and(|format| digest(&format.to_be_bytes()) != self.format)
        {
            Some(Kind::ChangedTransferField {
                field: "transfer.message-format",
            })
        } else {
            None
        }
    }

    #[inline]
    fn settle_mode_fault(&self, transfer: &Transfer<'_>, part: &Part) -> Option<Kind> {
        let settled_wrongly = match self.snd_settle_mode {
            SenderSettleMode::Unsettled => transfer.settled == Some(true) && !part.aborted,
            SenderSettleMode::Settled => part.last && !part.settled,
            SenderSettleMode::Mixed => false,
        };
        let second_on_first = self.rcv_settle_mode == ReceiverSettleMode::First
            && transfer.rcv_settle_mode == Some(ReceiverSettleMode::Second);
        if settled_wrongly {
            Some(Kind::SettleMode {
                field: "transfer.settled",
            })
        } else if second_on_first && !part.settled {
            Some(Kind::SettleMode {
                field: "transfer.rcv-settle-mode",
            })
        } else {
            None
        }
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn count(&mut self, transfer: &Transfer<'_>, part: &Part) {
        if part.first && !part.settled {
            self.outstanding = self.outstanding.saturating_add(1);
        } else if part.releases() {
            self.outstanding = self.outstanding.saturating_sub(1);
        }
        self.flags &= Flags::RESUME_ONLY;
        if part.last {
            return;
        }
        if part.first {
            self.id = part.delivery.id;
            self.tag = digest(transfer.delivery_tag.unwrap_or_default());
            self.format = digest(&transfer.message_format.unwrap_or_default().to_be_bytes());
        }
        let mut flags = Flags::PARTIAL;
        flags.set(Flags::SETTLED, part.settled);
        flags.set(Flags::COUNTED, (part.first || part.held) && !part.settled);
        flags.set(
            Flags::SETTLES_SECOND,
            part.delivery.rcv_settle_mode == ReceiverSettleMode::Second,
        );
        self.flags.insert(flags);
    }
}

/// Differs whenever one byte does, and nearly always when more do.
fn digest(bytes: &[u8]) -> u16 {
    bytes.iter().fold(1, |digest, byte| {
        digest.wrapping_mul(263).wrapping_add((*byte).into())
    })
}

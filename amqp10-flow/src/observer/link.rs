//! A link, watched from outside.

use super::origin::Origin;
use crate::link::countless;
use crate::receiver::Ledger;
use crate::violation::verdict;
use crate::{
    Attach, Blocked, LinkCredit, LinkFlow, Misuse, Part, Role, Serial, Transfer, Violation,
    ViolationKind as Kind,
};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    struct Flags: u8 {
        const RECEIVER_ATTACHED = 1 << 0;
        /// The receiver has shown that it has the sender's `attach`.
        const RECEIVER_INFORMED = 1 << 1;
        /// It is known where deliveries begin: the attaches were seen, or a delivery's last frame.
        const ALIGNED = 1 << 2;
        /// A grant has been seen.
        const GRANTED = 1 << 3;
        /// The sender may be acting on a grant of 2^32-1.
        const UNLIMITED = 1 << 4;
    }
}

/// What Azure's library takes for no limit at all.
const UNLIMITED: LinkCredit = LinkCredit::from_wire(u32::MAX);

/// Judges both ends of one attachment of a link, from their frames in the order seen.
///
/// Each [`Violation`] is by the author of the frame just given. Start a new observer when the link
/// is attached again, and a [`mid_stream`](Self::mid_stream) one after a gap in the frames.
/// An [`Observer`](crate::Observer) does that for a whole connection.
///
/// ```
/// use amqp10_flow::{Attach, Handle, LinkObserver, Serial, Transfer, ViolationKind};
///
/// let mut link = LinkObserver::new();
/// link.on_attach(&Attach::receiver("orders", Handle(0)))?;
/// link.on_attach(&Attach::sender("orders", Handle(0), Serial::new(0)))?;
///
/// let overrun = link.on_transfer(&Transfer::new(Handle(0), Serial::new(0), b"tag")).unwrap_err();
/// assert!(matches!(overrun.kind(), ViolationKind::CreditOverrun { .. }));
/// assert_eq!(link.outstanding(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LinkObserver {
    ledger: Ledger,
    origin: Origin,
    /// The count and the credit in the receiver's latest grant.
    reported: Serial,
    granted: LinkCredit,
    flags: Flags,
}

impl Default for LinkObserver {
    fn default() -> Self {
        Self::new()
    }
}

impl LinkObserver {
    /// For a link whose attaches are still to come.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            ledger: Ledger::NEW,
            origin: Origin::Awaited,
            reported: Serial::new(0),
            granted: LinkCredit::STOP,
            flags: Flags::ALIGNED,
        }
    }

    /// For a link that is running already. A grant that was missed may be higher than any seen, so
    /// counts and credit are judged only after a sender's flow has confirmed a grant.
    #[must_use]
    pub const fn mid_stream() -> Self {
        Self {
            origin: Origin::Missed,
            flags: Flags::RECEIVER_ATTACHED,
            ..Self::new()
        }
    }

    /// The sender's count, once an attach or a flow has given it.
    #[must_use]
    pub fn delivery_count(&self) -> Option<Serial> {
        self.origin.has_count().then_some(self.ledger.count())
    }

    /// The credit as written in the receiver's latest grant, if one was seen.
    #[must_use]
    pub const fn granted(&self) -> Option<LinkCredit> {
        if self.flags.contains(Flags::GRANTED) {
            Some(self.granted)
        } else {
            None
        }
    }

    /// The count that the receiver has granted from, while the sender's `attach` is awaited. If
    /// that `attach` has another count, the early flow did harm.
    #[must_use]
    pub const fn presumed_count(&self) -> Option<Serial> {
        self.origin.presumed()
    }

    /// What is left of the latest grant. Unknown in mid-stream until one is seen.
    #[must_use]
    pub fn credit(&self) -> Option<LinkCredit> {
        let known =
            self.origin.is_certain() || (self.origin.has_count() && self.granted().is_some());
        known.then_some(LinkCredit::from_wire(self.ledger.grant.latest()))
    }

    /// How many more deliveries would be no overrun, or `None` while overruns cannot be judged.
    #[must_use]
    pub fn allowance(&self) -> Option<u32> {
        self.origin
            .is_certain()
            .then_some(self.ledger.grant.highest())
    }

    /// How many deliveries were sent unsettled and have not been [released](Self::release).
    #[must_use]
    pub const fn outstanding(&self) -> u32 {
        self.ledger.deliveries.outstanding()
    }

    /// How many messages the sender last said were waiting, less those sent since.
    #[must_use]
    pub const fn available(&self) -> u32 {
        self.ledger.available
    }

    /// Whether the receiver's latest flow asked for a drain, and credit is left.
    #[must_use]
    pub const fn is_draining(&self) -> bool {
        self.ledger.is_draining()
    }

    /// Whether the link lets the sender's next frame through, as far as is known.
    ///
    /// # Errors
    /// An attach is missing, or the latest grant is used up.
    pub fn can_send(&self) -> Result<(), Blocked> {
        if !self.flags.contains(Flags::RECEIVER_ATTACHED) || self.origin.is_awaited() {
            Err(Blocked::NotAttached)
        } else if self.credit() == Some(LinkCredit::STOP) && !self.ledger.deliveries.is_partial() {
            Err(Blocked::LinkCredit)
        } else {
            Ok(())
        }
    }

    /// Either end's `attach` passed. The second is taken to answer the first.
    ///
    /// # Errors
    /// A sender's has no count. The link is then followed as if in mid-stream.
    pub fn on_attach(&mut self, attach: &Attach<'_>) -> Result<(), Violation> {
        self.ledger.deliveries.attached(attach);
        match (attach.role, attach.initial_delivery_count) {
            (Role::Sender, Some(count)) => {
                self.origin.start(&mut self.ledger.grant, count);
                self.reported = count;
            }
            (Role::Sender, None) => {
                self.origin = Origin::Missed;
                let answers = self.flags.contains(Flags::RECEIVER_ATTACHED);
                return Err(countless(attach, answers));
            }
            (Role::Receiver, _) => {
                let informed = matches!(self.origin, Origin::Known(_));
                self.flags.insert(Flags::RECEIVER_ATTACHED);
                self.flags.set(Flags::RECEIVER_INFORMED, informed);
            }
        }
        Ok(())
    }

    /// A flow from `author` passed.
    ///
    /// # Errors
    /// Its count is early, missing or ahead, or matches no grant. It was applied as written.
    pub fn on_flow(&mut self, author: Role, flow: &LinkFlow) -> Result<(), Violation> {
        match author {
            Role::Sender => verdict(self.senders_flow(flow)),
            Role::Receiver => self.receivers_flow(flow),
        }
    }

    /// A transfer frame passed. `None` is the tail of a delivery that began before we watched.
    ///
    /// # Errors
    /// As for [`Receiver::on_transfer`](crate::Receiver::on_transfer).
    pub fn on_transfer(&mut self, transfer: &Transfer<'_>) -> Result<Option<Part>, Violation> {
        let named = transfer.delivery_id.is_some()
            && transfer.delivery_tag.is_some()
            && transfer.message_format.is_some();
        let tail = !self.is_aligned() && !named && !self.ledger.deliveries.is_partial();
        if transfer.aborted || !transfer.more {
            self.flags.insert(Flags::ALIGNED);
        }
        if tail {
            return Ok(None);
        }
        match self.ledger.on_transfer(transfer) {
            Err(violation)
                if !self.origin.is_certain()
                    && matches!(violation.kind(), Kind::CreditOverrun { .. }) =>
            {
                Ok(violation.part())
            }
            verdict => verdict.map(Some),
        }
    }

    /// A disposition settled one of the link's deliveries.
    ///
    /// # Errors
    /// None is outstanding.
    pub fn release(&mut self, delivery_id: Serial) -> Result<(), Misuse> {
        self.ledger.deliveries.release(delivery_id)
    }

    /// A transfer could not be counted, so the count is unknown until a flow gives it.
    pub(crate) fn doubt_count(&mut self) {
        self.origin = Origin::Missed;
    }

    const fn is_aligned(&self) -> bool {
        self.flags.contains(Flags::ALIGNED)
    }

    fn senders_flow(&mut self, flow: &LinkFlow) -> Option<Kind> {
        let uncounted =
            flow.link_credit == Some(UNLIMITED) && self.flags.contains(Flags::UNLIMITED);
        let fault = match self.follow_sender(flow) {
            // The limit is out of reach either way, so this matters to nobody.
            Some(Kind::UnknownGrant { .. }) if uncounted => Some(Kind::UncountedCredit),
            fault => fault,
        };
        if self.ledger.grant.highest() <= LinkCredit::MAX_GRANT.to_wire() {
            self.flags.remove(Flags::UNLIMITED);
        }
        fault
    }

    fn follow_sender(&mut self, flow: &LinkFlow) -> Option<Kind> {
        let Some(count) = flow.delivery_count.filter(|_| !self.origin.is_certain()) else {
            return self.ledger.on_flow(flow);
        };
        self.origin.estimate(&mut self.ledger.grant, count);
        // No credit could be the report of any old grant, and in mid-delivery counts differ by one.
        let confirms = flow.link_credit == self.credit() && self.ledger.grant.latest() > 0;
        if confirms && self.is_aligned() && !self.ledger.deliveries.is_partial() {
            self.origin = Origin::Recovered;
        }
        self.ledger
            .on_flow(flow)
            .filter(|_| self.origin.is_certain())
    }

    fn receivers_flow(&mut self, flow: &LinkFlow) -> Result<(), Violation> {
        // Some receivers let an overrun take their credit below 0, and send that as a `uint`.
        let negative = self.origin.is_certain() && self.ledger.grant.is_overrun();
        let credit = flow.link_credit.map(|credit| {
            if negative && !credit.is_grantable() {
                LinkCredit::STOP
            } else {
                credit
            }
        });
        let reading = self.origin.read(
            &mut self.ledger.grant,
            (self.reported, self.flags.contains(Flags::RECEIVER_INFORMED)),
            flow.delivery_count,
            credit.map(LinkCredit::to_wire),
        );
        self.ledger
            .granted(flow, credit.and(reading).map(|reading| reading.left));
        if let Some(credit) = credit {
            self.granted = credit;
            self.flags.insert(Flags::GRANTED);
            if credit == UNLIMITED {
                self.flags.insert(Flags::UNLIMITED);
            }
        }
        if flow.delivery_count.is_some() && self.origin.has_count() {
            self.flags.insert(Flags::RECEIVER_INFORMED);
        }
        let Some(reading) = reading else {
            return Ok(());
        };
        self.reported = reading.reported;
        reading.link_verdict()
    }
}

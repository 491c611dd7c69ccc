//! The sending end of a link (section 2.6.7).

use crate::counter::Counter;
use crate::grant::remaining;
use crate::link::{Attachment, Deliveries, destroys, initial_count};
use crate::{
    Attach, Blocked, Detach, LinkCredit, LinkFlow, Misuse, Part, Role, SendError, Serial, Transfer,
    Unnumbered, Violation, ViolationKind as Kind,
};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    struct Flags: u8 {
        /// What the receiver's latest flow said.
        const DRAIN = 1 << 0;
        /// No flow of ours has shown that drain to be finished.
        const DRAIN_OWED = 1 << 1;
        const FLOW_OWED = 1 << 2;
        const ECHO_WANTED = 1 << 3;
        /// The receiver has shown that it has our `attach`.
        const PEER_INFORMED = 1 << 4;
        /// The credit runs from a count that the receiver guessed before our `attach`.
        const GUESSED = 1 << 5;
    }
}

/// The sending end of a link: how many deliveries the receiver allows.
///
/// Give it the link's `attach`, `flow`, `transfer` and `detach` frames, in both directions. Send
/// while [`can_send`](Self::can_send) and the [`Session`](crate::Session) both allow it, tell
/// [`set_available`](Self::set_available) what is left waiting, and then ask
/// [`flow_due`](Self::flow_due). A [`Connection`](crate::Connection) makes these calls for you.
///
/// ```
/// use amqp10_flow::{Attach, Blocked, Handle, LinkCredit, LinkFlow, Sender, Serial, Transfer};
///
/// let mut sender = Sender::new();
/// sender.sent_attach(&Attach::sender("orders", Handle(0), Serial::new(0)))?;
/// sender.on_attach(&Attach::receiver("orders", Handle(5)))?;
/// assert_eq!(sender.can_send(), Err(Blocked::LinkCredit));
///
/// sender.on_flow(&LinkFlow {
///     handle: Handle(5),
///     delivery_count: Some(Serial::new(0)),
///     link_credit: Some(LinkCredit::from_wire(10)),
///     ..LinkFlow::default()
/// })?;
/// sender.sent_transfer(&Transfer::new(Handle(0), Serial::new(0), b"tag"))?;
/// assert_eq!((sender.allowance(), sender.outstanding()), (9, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sender {
    attachment: Attachment,
    deliveries: Deliveries,
    initial_count: Serial,
    /// The count in the receiver's latest flow.
    reported_count: Serial,
    count: Serial,
    credit: u32,
    available: u32,
    flags: Flags,
}

impl Default for Sender {
    fn default() -> Self {
        Self::new()
    }
}

impl Sender {
    /// A link that is not attached. Its handle and initial count come from our `attach`.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            attachment: Attachment::NEW,
            deliveries: Deliveries::NEW,
            initial_count: Serial::new(0),
            reported_count: Serial::new(0),
            count: Serial::new(0),
            credit: 0,
            available: 0,
            flags: Flags::empty(),
        }
    }

    /// The initial count, plus the deliveries begun and the credit given up to drains.
    #[must_use]
    pub const fn delivery_count(&self) -> Serial {
        self.count
    }

    /// The count that the receiver has granted from, if it did so before our `attach`, as Qpid
    /// Proton does. Attach with this count and the grant means what the receiver meant. Any other
    /// count moves the limit by the difference, which can leave no credit or far too much.
    #[must_use]
    pub fn presumed_count(&self) -> Option<Serial> {
        self.flags
            .contains(Flags::GUESSED)
            .then_some(self.reported_count)
    }

    /// How many more deliveries may begin: the link's credit, and 0 unless it is attached.
    #[inline]
    #[must_use]
    pub const fn allowance(&self) -> u32 {
        if self.attachment.is_attached() {
            self.credit
        } else {
            0
        }
    }

    /// How many deliveries were sent unsettled and have not been [released](Self::release).
    #[must_use]
    pub const fn outstanding(&self) -> u32 {
        self.deliveries.outstanding()
    }

    /// How many messages are waiting: the last figure set, less the deliveries begun since.
    #[must_use]
    pub const fn available(&self) -> u32 {
        self.available
    }

    /// Whether the receiver has asked for a drain that no flow has answered yet.
    #[must_use]
    pub const fn is_draining(&self) -> bool {
        self.flags.contains(Flags::DRAIN_OWED)
    }

    /// Whether the last frame said `more`, so that the next continues its delivery.
    #[must_use]
    pub const fn is_mid_delivery(&self) -> bool {
        self.deliveries.is_partial()
    }

    /// Whether the link lets the next frame through. Only a delivery's first needs credit.
    ///
    /// # Errors
    /// The link is not attached at both ends, or has no credit.
    #[inline]
    pub const fn can_send(&self) -> Result<(), Blocked> {
        if !self.attachment.is_attached() {
            Err(Blocked::NotAttached)
        } else if self.credit == 0 && !self.is_mid_delivery() {
            Err(Blocked::LinkCredit)
        } else {
            Ok(())
        }
    }

    /// Says how many messages are waiting. A drain gives up no credit while any are, so that a
    /// shut session window is not taken for an empty queue.
    pub const fn set_available(&mut self, messages: u32) {
        self.available = messages;
    }

    /// Makes a flow due, to tell the receiver what is [available](Self::available).
    pub fn announce(&mut self) {
        self.flags.insert(Flags::FLOW_OWED);
    }

    /// Makes a flow due that asks for the receiver's state. Many peers never answer.
    pub fn request_echo(&mut self) {
        self.flags.insert(Flags::ECHO_WANTED);
    }

    /// The link half of the flow to send now, if any: the end of a drain, or an echo.
    ///
    /// None is due in mid-delivery, where peers disagree about the count.
    #[inline]
    #[must_use]
    pub fn flow_due(&self) -> Option<LinkFlow> {
        self.flow_if(self.available == 0)
    }

    /// The flow that is due, if `dry` says whether the queue is empty.
    pub(crate) fn flow_if(&self, dry: bool) -> Option<LinkFlow> {
        let handle = self.attachment.handle()?;
        let given_up = if self.is_drained(dry) { self.credit } else { 0 };
        self.is_flow_due(dry).then(|| LinkFlow {
            handle,
            delivery_count: Some(self.count.plus(given_up)),
            link_credit: Some(LinkCredit::from_wire(self.credit.saturating_sub(given_up))),
            available: Some(self.available),
            drain: self.flags.contains(Flags::DRAIN),
            echo: self.flags.contains(Flags::ECHO_WANTED),
        })
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn is_flow_due(&self, dry: bool) -> bool {
        (self.is_drained(dry) || self.flags.intersects(Flags::FLOW_OWED | Flags::ECHO_WANTED))
            && !self.is_mid_delivery()
            && self.attachment.handle().is_some()
    }

    #[inline]
    const fn is_drained(&self, dry: bool) -> bool {
        self.is_draining() && (dry || self.credit == 0)
    }

    /// The receiver's `attach` arrived.
    ///
    /// # Errors
    /// It is not a receiver's, or the receiver is attached already.
    pub fn on_attach(&mut self, attach: &Attach<'_>) -> Result<(), Violation> {
        initial_count(attach, Role::Receiver).map_err(Kind::ignored)?;
        let again = self.attachment.is_over();
        self.attachment.on_attach().map_err(Kind::ignored)?;
        if again {
            self.restart();
        }
        self.deliveries.attached(attach);
        Ok(())
    }

    /// The receiver's flow arrived. It sets the limit, and adds nothing to earlier credit.
    ///
    /// # Errors
    /// The receiver is not attached; or its count is wrong, and the flow was applied as written.
    #[inline]
    pub fn on_flow(&mut self, flow: &LinkFlow) -> Result<(), Violation> {
        self.attachment.admit().map_err(Kind::ignored)?;
        let attached = self.attachment.we_attached();
        let counter = Counter {
            initial: attached.then_some(self.initial_count),
            reported: self.reported_count,
            now: self.count,
            informed: self.flags.contains(Flags::PEER_INFORMED),
        };
        let amount = flow.link_credit.map_or(0, LinkCredit::to_wire);
        let reading = counter.read(flow.delivery_count, amount);
        self.reported_count = reading.reported;
        if flow.link_credit.is_some() {
            self.credit = reading.left;
            // Our count is not chosen yet, so `sent_attach` does the sum.
            if !attached {
                self.reported_count = flow.delivery_count.unwrap_or_default();
                self.flags
                    .set(Flags::GUESSED, flow.delivery_count.is_some());
            }
        }
        if attached && flow.delivery_count.is_some() {
            self.flags.insert(Flags::PEER_INFORMED);
        }
        self.flags.set(Flags::DRAIN | Flags::DRAIN_OWED, flow.drain);
        if flow.echo {
            self.announce();
        }
        reading.link_verdict()
    }

    /// The receiver's `detach` arrived. If it closes the link or has an error, nothing stays
    /// outstanding.
    ///
    /// # Errors
    /// The receiver is not attached.
    pub fn on_detach(&mut self, detach: &Detach<'_>) -> Result<(), Violation> {
        self.attachment.on_detach().map_err(Kind::ignored)?;
        self.detached(detach);
        Ok(())
    }

    /// Our `attach` went out, for the first time or after both ends have detached.
    ///
    /// # Errors
    /// It is not a sender's, or the link is attached or still detaching.
    pub fn sent_attach(&mut self, attach: &Attach<'_>) -> Result<(), Misuse> {
        let count = initial_count(attach, Role::Sender)?.unwrap_or_default();
        if self.attachment.sent_attach(attach.handle)? {
            self.restart();
        }
        self.deliveries.attached(attach);
        if let Some(presumed) = self.presumed_count() {
            self.credit = remaining(self.credit, presumed, count);
            self.flags.remove(Flags::GUESSED);
        }
        (self.initial_count, self.reported_count, self.count) = (count, count, count);
        Ok(())
    }

    /// Our flow went out. A count beyond ours gives up that much credit, as a drain does.
    ///
    /// # Errors
    /// The handle is not ours, or the count or the credit is missing or out of date.
    pub fn sent_flow(&mut self, flow: &LinkFlow) -> Result<(), Misuse> {
        self.attachment.check_handle(flow.handle)?;
        let count = flow.delivery_count.ok_or(Kind::MissingDeliveryCount)?;
        let credit = self.credit.checked_sub(count.since(self.count));
        let credit = credit.ok_or(Misuse::Stale {
            field: "flow.delivery-count",
        })?;
        if flow
            .link_credit
            .is_some_and(|stated| stated.to_wire() != credit)
        {
            return Err(Misuse::Stale {
                field: "flow.link-credit",
            });
        }
        (self.count, self.credit) = (count, credit);
        self.flags.remove(Flags::FLOW_OWED);
        if credit == 0 {
            self.flags.remove(Flags::DRAIN_OWED);
        }
        if flow.echo {
            self.flags.remove(Flags::ECHO_WANTED);
        }
        Ok(())
    }

    /// Our transfer frame went out. A delivery uses its credit at its first frame, even if it is
    /// resumed, pre-settled or later aborted.
    ///
    /// # Errors
    /// The link is blocked, or the frame breaks a rule of section 2.7.5.
    #[inline]
    pub fn sent_transfer(&mut self, transfer: &Transfer<'_>) -> Result<Part, SendError> {
        self.check_transfer(transfer)
            .inspect(|part| self.count_transfer(transfer, part))
    }

    /// Like [`sent_transfer`](Self::sent_transfer), for a library whose links spend their credit
    /// in one task, and whose session assigns delivery-ids later in another. The frame's
    /// `delivery_id` is not read. Pass the result along with the frame, and in the same order as
    /// the link's flows.
    ///
    /// ```
    /// # use amqp10_flow::*;
    /// # let (handle, zero) = (Handle(0), Serial::new(0));
    /// # let (mut link, mut session) = (Sender::new(), Session::new(zero, SessionWindow::MAX));
    /// # session.sent_begin(&Begin::default())?;
    /// # session.on_begin(&Begin::new(SessionWindow::MAX))?;
    /// # link.sent_attach(&Attach::sender("orders", handle, zero))?;
    /// # link.on_attach(&Attach::receiver("orders", handle))?;
    /// # link.on_flow(&LinkFlow { link_credit: Some(LinkCredit::from_wire(1)), ..LinkFlow::default() })?;
    /// # let mut unsettled = Unsettled::<Fixed<1>>::new();
    /// // In the link's task:
    /// let mut transfer = Transfer { delivery_id: None, ..Transfer::new(handle, zero, b"tag") };
    /// let unnumbered = link.sent_unnumbered(&transfer)?;
    /// assert_eq!(link.allowance(), 0);
    ///
    /// // In the session's task, once its window has room:
    /// let id = session.next_delivery_id();
    /// transfer.delivery_id = Some(id);
    /// session.sent_transfer(&transfer)?;
    /// unsettled.record(unnumbered.number(id))?;
    /// assert_eq!((link.outstanding(), unsettled.outstanding()), (1, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for `sent_transfer`.
    pub fn sent_unnumbered(&mut self, transfer: &Transfer<'_>) -> Result<Unnumbered, SendError> {
        let delivery_id = (!self.is_mid_delivery()).then_some(self.count);
        let part = self.sent_transfer(&Transfer {
            delivery_id,
            ..*transfer
        })?;
        self.deliveries.forget_id();
        Ok(Unnumbered(part))
    }

    /// Our `detach` went out. If it closes the link or has an error, nothing stays outstanding.
    ///
    /// # Errors
    /// The handle is not attached.
    pub fn sent_detach(&mut self, detach: &Detach<'_>) -> Result<(), Misuse> {
        self.attachment.sent_detach(detach)?;
        self.detached(detach);
        Ok(())
    }

    /// A disposition settled one of the link's deliveries. That gives no credit back.
    ///
    /// # Errors
    /// None is outstanding. The link does not know its deliveries' ids, so it cannot refuse a
    /// wrong one, as a [`Connection`](crate::Connection) does.
    #[inline]
    pub fn release(&mut self, delivery_id: Serial) -> Result<(), Misuse> {
        self.deliveries.release(delivery_id)
    }

    /// Whether every delivery is to be sent settled.
    pub(crate) const fn presettles(&self) -> bool {
        self.deliveries.are_presettled()
    }

    /// Whether the next frame may start a delivery that has to be tracked.
    pub(crate) const fn needs_storage(&self) -> bool {
        !self.is_mid_delivery() && !self.presettles()
    }

    #[inline]
    pub(crate) fn check_transfer(&self, transfer: &Transfer<'_>) -> Result<Part, SendError> {
        self.can_send()?;
        self.attachment.check_handle(transfer.handle)?;
        let id = self.deliveries.id_of(transfer).map_err(Misuse::from)?;
        let part = self.deliveries.part(transfer, id);
        match self.deliveries.fault(transfer, &part) {
            Some(kind) => Err(Misuse::from(kind).into()),
            None => Ok(part),
        }
    }

    #[inline]
    pub(crate) fn count_transfer(&mut self, transfer: &Transfer<'_>, part: &Part) {
        self.deliveries.count(transfer, part);
        if part.is_first() {
            self.count = self.count.plus(1);
            self.credit = self.credit.saturating_sub(1);
            self.available = self.available.saturating_sub(1);
        }
    }

    fn detached(&mut self, detach: &Detach<'_>) {
        if destroys(detach) {
            self.deliveries.release_all();
        }
    }

    /// Credit does not outlive an attachment.
    fn restart(&mut self) {
        *self = Self {
            attachment: self.attachment,
            deliveries: self.deliveries.reattached(),
            available: self.available,
            ..Self::new()
        };
    }
}

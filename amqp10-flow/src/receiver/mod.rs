//! The receiving end of a link (sections 2.6.7 to 2.6.10).

mod ledger;
mod policy;

pub(crate) use ledger::Ledger;
pub use policy::{Policy, Threshold};
use policy::{Refill, Wishes, grantable};

use crate::counter::Counter;
use crate::link::{Attachment, countless, destroys, initial_count};
use crate::violation::verdict;
use crate::{
    Attach, Detach, LinkCredit, LinkFlow, Misuse, Part, Role, Serial, Transfer, Violation,
    ViolationKind as Kind,
};

/// The receiving end of a link: it grants credit, and holds the sender to it.
///
/// Give it the link's `attach`, `flow`, `transfer` and `detach` frames, in both directions, and
/// [`release`](Self::release) each delivery as it is settled. After any of those, or any command,
/// ask [`flow_due`](Self::flow_due). A caller that builds its own flows need never ask. A
/// [`Connection`](crate::Connection) makes these calls for you.
///
/// ```
/// use amqp10_flow::{Attach, Handle, LinkCredit, Policy, Receiver, Serial, Transfer};
///
/// let mut receiver = Receiver::new(Policy::OnSettlement, LinkCredit::from_wire(1));
/// receiver.sent_attach(&Attach::receiver("orders", Handle(0)))?;
/// receiver.on_attach(&Attach::sender("orders", Handle(5), Serial::new(1000)))?;
/// let grant = receiver.flow_due().unwrap();
/// receiver.sent_flow(&grant)?;
///
/// let part = receiver.on_transfer(&Transfer::new(Handle(5), Serial::new(0), b"tag"))?;
/// assert_eq!(receiver.flow_due(), None);
///
/// receiver.release(part.delivery().id())?;
/// assert_eq!(receiver.flow_due().unwrap().delivery_count, Some(Serial::new(1001)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receiver {
    attachment: Attachment,
    ledger: Ledger,
    refill: Refill,
}

impl Receiver {
    /// A link that is not attached. Its handle comes from our `attach`. A `window` above
    /// [`LinkCredit::MAX_GRANT`] is taken as that.
    #[must_use]
    pub const fn new(policy: Policy, window: LinkCredit) -> Self {
        Self {
            attachment: Attachment::NEW,
            ledger: Ledger::NEW,
            refill: Refill::new(policy, window),
        }
    }

    /// The policy in use.
    #[must_use]
    pub const fn policy(&self) -> Policy {
        self.refill.policy
    }

    /// The policy's window. Under `Manual` and `OnDemand`, what is left of it.
    #[must_use]
    pub const fn window(&self) -> LinkCredit {
        LinkCredit::from_wire(self.refill.window)
    }

    /// The sender's count as far as we know it, once its `attach` has arrived.
    #[inline]
    #[must_use]
    pub fn delivery_count(&self) -> Option<Serial> {
        self.attachment
            .peer_attached()
            .then_some(self.ledger.count())
    }

    /// What is left of our latest grant.
    #[must_use]
    pub const fn credit(&self) -> LinkCredit {
        LinkCredit::from_wire(self.ledger.grant.latest())
    }

    /// How many more deliveries would be no overrun. After a grant is lowered this stays above
    /// [`credit`](Self::credit) until a flow from the sender confirms the lower one.
    #[must_use]
    pub const fn allowance(&self) -> u32 {
        self.ledger.grant.highest()
    }

    /// How many deliveries arrived unsettled and have not been [released](Self::release).
    #[must_use]
    pub const fn outstanding(&self) -> u32 {
        self.ledger.deliveries.outstanding()
    }

    /// How many messages the sender last said were waiting, less those that have arrived since.
    #[must_use]
    pub const fn available(&self) -> u32 {
        self.ledger.available
    }

    /// Whether a drain is wanted or under way. It is over when the credit reaches 0.
    #[must_use]
    pub fn is_draining(&self) -> bool {
        self.refill.drains(&self.ledger)
    }

    /// Whether [`pause`](Self::pause) is in force.
    #[must_use]
    pub const fn is_paused(&self) -> bool {
        self.refill.wishes.contains(Wishes::PAUSE)
    }

    /// Whether the link is quiet: no delivery is under way, and the sender has used all its credit
    /// or has reported having none (section 2.6.10); or the sender has detached.
    #[must_use]
    pub const fn is_stopped(&self) -> bool {
        self.ledger.is_stopped() || self.attachment.is_over()
    }

    /// Changes the policy and its window.
    pub fn set_policy(&mut self, policy: Policy, window: LinkCredit) {
        self.refill.policy = policy;
        self.set_window(window);
    }

    /// Resizes the window, up to [`LinkCredit::MAX_GRANT`]. The next flow does not wait for the
    /// threshold.
    pub fn set_window(&mut self, window: LinkCredit) {
        self.refill.window = grantable(window);
        self.refill.wishes.insert(Wishes::REFILL);
    }

    /// Widens the window by `more`: under `Manual` and `OnDemand`, asks for that many more messages.
    pub fn request(&mut self, more: LinkCredit) {
        self.set_window(LinkCredit::from_wire(
            self.refill.window.saturating_add(more.to_wire()),
        ));
    }

    /// Sets how far credit falls before `OnArrival` and `OnSettlement` refill it.
    pub const fn set_threshold(&mut self, threshold: Threshold) {
        self.refill.threshold = threshold;
    }

    /// Takes all credit back, and grants none until [`resume`](Self::resume). Deliveries in flight
    /// still arrive, until [`is_stopped`](Self::is_stopped). A drain ends with the credit.
    pub fn pause(&mut self) {
        self.refill.wishes.insert(Wishes::PAUSE);
    }

    /// Grants by the policy again.
    pub fn resume(&mut self) {
        self.refill.wishes.remove(Wishes::PAUSE);
        self.refill.wishes.insert(Wishes::REFILL);
    }

    /// Asks the sender to use the window now, or give it up. A policy that refills waits for the
    /// drain to finish, and then goes on.
    pub fn drain(&mut self) {
        self.refill.wishes.remove(Wishes::ABANDON_DRAIN);
        self.refill.wishes.insert(Wishes::DRAIN);
    }

    /// Stops waiting for a drain, as some senders never answer. `Manual` and `OnDemand` take back
    /// the rest of their window. A late answer does no harm.
    pub fn abandon_drain(&mut self) {
        if self.is_draining() {
            self.refill.spend(u32::MAX);
            self.refill.wishes.remove(Wishes::DRAIN);
            self.refill.wishes.insert(Wishes::ABANDON_DRAIN);
        }
    }

    /// Makes a flow due that asks for the sender's state. Many peers never answer.
    pub fn request_echo(&mut self) {
        self.refill.wishes.insert(Wishes::ECHO);
    }

    /// The link half of the flow to send now, if any. One that lowers the credit asks for an echo,
    /// so that the sender confirms it.
    #[must_use]
    pub fn flow_due(&self) -> Option<LinkFlow> {
        let handle = self.attachment.handle()?;
        self.is_flow_due().then(|| {
            let credit = self.refill.target(&self.ledger);
            LinkFlow {
                handle,
                delivery_count: self.delivery_count(),
                link_credit: Some(LinkCredit::from_wire(credit)),
                available: Some(self.available()).filter(|messages| *messages > 0),
                drain: self.is_draining(),
                echo: self.refill.wishes.contains(Wishes::ECHO)
                    || credit < self.ledger.grant.latest(),
            }
        })
    }

    /// The sender's `attach` arrived, with the count that the link starts from.
    ///
    /// # Errors
    /// It is not a sender's, or the sender is attached already; or it has no count, and was
    /// applied with a count of 0.
    pub fn on_attach(&mut self, attach: &Attach<'_>) -> Result<(), Violation> {
        if attach.role != Role::Sender {
            return Err(Kind::WrongRole.ignored());
        }
        let again = self.attachment.is_over();
        self.attachment.on_attach().map_err(Kind::ignored)?;
        if again {
            self.restart();
        }
        self.ledger.deliveries.attached(attach);
        let count = attach.initial_delivery_count;
        self.ledger.grant.start_at(count.unwrap_or_default());
        match count {
            Some(_) => Ok(()),
            None => Err(countless(attach, self.attachment.we_attached())),
        }
    }

    /// The sender's flow arrived.
    ///
    /// # Errors
    /// The sender is not attached; or the flow has no count or matches no grant, and was applied.
    pub fn on_flow(&mut self, flow: &LinkFlow) -> Result<(), Violation> {
        self.attachment.admit().map_err(Kind::ignored)?;
        let (before, draining) = (
            self.ledger.grant.latest(),
            self.refill.awaits_drain(&self.ledger),
        );
        let fault = self.ledger.on_flow(flow);
        // Credit that the sender gave up unasked is still wanted, and is granted again.
        if draining {
            self.refill
                .spend(before.saturating_sub(self.ledger.grant.latest()));
        }
        if flow.echo {
            self.refill.wishes.insert(Wishes::ANSWER_ECHO);
        }
        verdict(fault)
    }

    /// A transfer frame arrived. A delivery uses its credit at its first frame, even if it is
    /// resumed, pre-settled or later aborted.
    ///
    /// # Errors
    /// The sender is not attached, or the frame belongs to no delivery; or it overran the credit
    /// or broke a rule of section 2.7.5, and was counted: see [`Violation::part`].
    #[inline]
    pub fn on_transfer(&mut self, transfer: &Transfer<'_>) -> Result<Part, Violation> {
        let id = self.admit_transfer(transfer).map_err(Kind::ignored)?;
        let part = self.part(transfer, id);
        match self.count_transfer(transfer, &part) {
            Some(kind) => Err(kind.counted(&part)),
            None => Ok(part),
        }
    }

    /// The sender's `detach` arrived. If it closes the link or has an error, nothing stays
    /// outstanding.
    ///
    /// # Errors
    /// The sender is not attached.
    pub fn on_detach(&mut self, detach: &Detach<'_>) -> Result<(), Violation> {
        self.attachment.on_detach().map_err(Kind::ignored)?;
        self.detached(detach);
        Ok(())
    }

    /// Our `attach` went out, for the first time or after both ends have detached.
    ///
    /// # Errors
    /// It is not a receiver's, or the link is attached or still detaching.
    pub fn sent_attach(&mut self, attach: &Attach<'_>) -> Result<(), Misuse> {
        initial_count(attach, Role::Receiver)?;
        if self.attachment.sent_attach(attach.handle)? {
            self.restart();
        }
        self.ledger.deliveries.attached(attach);
        Ok(())
    }

    /// Our flow went out. Deliveries that arrived after it was built count against it.
    ///
    /// # Errors
    /// The handle is not ours, the credit is too large, or the count is wrong (section 2.7.4).
    pub fn sent_flow(&mut self, flow: &LinkFlow) -> Result<(), Misuse> {
        self.attachment.check_handle(flow.handle)?;
        if let Some(credit) = flow.link_credit.filter(|credit| !credit.is_grantable()) {
            return Err(Misuse::GrantTooLarge { credit });
        }
        let amount = flow.link_credit.map_or(0, LinkCredit::to_wire);
        let reading = Counter::stepping(self.delivery_count(), self.ledger.count(), true)
            .read(flow.delivery_count, amount);
        reading.link_verdict().map_err(|fault| fault.kind())?;
        self.ledger
            .granted(flow, flow.link_credit.and(Some(reading.left)));
        self.refill.sent(flow, &self.ledger);
        Ok(())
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

    /// A disposition settled one of the link's deliveries, which makes room under `OnSettlement`.
    ///
    /// # Errors
    /// None is outstanding. The link does not know its deliveries' ids, so it cannot refuse a
    /// wrong one, as a [`Connection`](crate::Connection) does.
    #[inline]
    pub fn release(&mut self, delivery_id: Serial) -> Result<(), Misuse> {
        self.ledger.deliveries.release(delivery_id)
    }

    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn is_flow_due(&self) -> bool {
        self.refill.is_due(&self.ledger) && self.attachment.handle().is_some()
    }

    /// The id of a frame's delivery, if the frame can be counted.
    #[inline]
    pub(crate) fn admit_transfer(&self, transfer: &Transfer<'_>) -> Result<Serial, Kind> {
        self.attachment.admit()?;
        self.ledger.deliveries.id_of(transfer)
    }

    #[inline]
    pub(crate) fn part(&self, transfer: &Transfer<'_>, id: Serial) -> Part {
        self.ledger.deliveries.part(transfer, id)
    }

    /// Counts a frame, and gives any rule that it broke.
    #[inline]
    pub(crate) fn count_transfer(&mut self, transfer: &Transfer<'_>, part: &Part) -> Option<Kind> {
        self.refill.spend(part.is_first().into());
        self.ledger.count_transfer(transfer, part)
    }

    /// Whether a drain has gone out, and its answer is still wanted.
    pub(crate) const fn awaits_drain(&self) -> bool {
        self.refill.awaits_drain(&self.ledger)
    }

    fn detached(&mut self, detach: &Detach<'_>) {
        if destroys(detach) {
            self.ledger.deliveries.release_all();
        }
    }

    /// Credit does not outlive an attachment. The policy does, and a drain is asked for again.
    fn restart(&mut self) {
        if self.refill.awaits_drain(&self.ledger) {
            self.drain();
        }
        let deliveries = self.ledger.deliveries.reattached();
        self.ledger = Ledger::NEW;
        self.ledger.deliveries = deliveries;
        self.refill
            .wishes
            .remove(Wishes::ANSWER_ECHO | Wishes::ABANDON_DRAIN);
    }
}

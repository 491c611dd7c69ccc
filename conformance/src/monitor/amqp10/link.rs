//! Reports one link's frames to its observer, and takes its readings.

use alloc::{boxed::Box, format, string::String};

use amqp10_flow::{
    Attach, Blocked, Growable, Handle, LinkCredit, LinkFlow, LinkObserver, Role, Serial, Transfer,
    Unsettled, Violation,
};

use super::judge::judge;
use crate::monitor::{
    journal::Journal,
    lane::{Gate, Limit},
    meter::{Meter, Room},
    options::{PerSide, Side},
    recorder::Fate,
    text::clip,
    timeline::Level,
};

/// What the links of a session share.
#[derive(Clone, Debug)]
pub(super) struct Shared {
    /// The side that was seen first, and its channel.
    pub opener: Side,
    pub channel: u16,
    /// By sender.
    pub unsettled: PerSide<Unsettled<Growable>>,
}

impl Shared {
    /// The journal's number for the session window that holds this sender back.
    pub fn window(&self, sender: Side) -> u32 {
        let [high, low] = self.channel.to_be_bytes();
        let is_client = |side| u8::from(side == Side::Client);
        u32::from_be_bytes([is_client(self.opener), is_client(sender), high, low])
    }

    pub fn reopen(&self, journal: &mut Journal) {
        for sender in [Side::Client, Side::Server] {
            journal.set_shared(Gate::SessionWindow, self.window(sender), false);
        }
    }

    fn meter(&self, name: String, sender: Side, journal: &mut Journal) -> Box<Meter> {
        let mut meter = Box::new(Meter::new(name, sender, journal));
        meter.share(Gate::SessionWindow, self.window(sender), journal);
        meter
    }
}

#[derive(Clone, Debug)]
pub(super) struct Link {
    observer: LinkObserver,
    name: Option<String>,
    /// `None` until a frame shows which way the deliveries go.
    pub meter: Option<Box<Meter>>,
    /// Until then, each side's latest flow, since a flow does not say its author's role.
    early: PerSide<Option<LinkFlow>>,
    /// Both attaches were seen, so the two handles surely name one link.
    paired: bool,
    /// Every frame since its first attach has been seen.
    whole: bool,
}

impl Link {
    pub fn named(name: &str, sender: Side, shared: &Shared, journal: &mut Journal) -> Self {
        Self {
            observer: LinkObserver::new(),
            name: Some(name.into()),
            meter: Some(shared.meter(format!("link \"{}\"", clip(name)), sender, journal)),
            whole: true,
            ..Self::unnamed()
        }
    }

    pub fn unnamed() -> Self {
        Self {
            observer: LinkObserver::mid_stream(),
            name: None,
            meter: None,
            early: PerSide::default(),
            paired: false,
            whole: false,
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }

    /// Its sender and its name, which together tell it from other links (section 2.6.1).
    pub fn identity(&self) -> Option<(Side, &str)> {
        self.sender().zip(self.name.as_deref())
    }

    pub fn holds_deliveries_from(&self, side: Side) -> bool {
        self.sender() == Some(side) && self.observer.outstanding() > 0
    }

    fn sender(&self) -> Option<Side> {
        self.meter.as_ref().map(|meter| meter.lane.sender)
    }

    pub fn attach(
        &mut self,
        from: Side,
        attach: &Attach<'_>,
        answers: bool,
        journal: &mut Journal,
    ) {
        self.paired = answers;
        if let Some(meter) = &mut self.meter {
            let node = match meter.lane.sender {
                Side::Server => attach.source,
                Side::Client => attach.target,
            };
            if let Some(address) = node.and_then(|node| node.address()) {
                meter.lane.address.get_or_insert_with(|| clip(address));
            }
        }
        // A grant that went unread between the attaches would make the first count look certain.
        if self.whole {
            if let Err(violation) = self.observer.on_attach(attach) {
                self.judge(&violation, from, journal);
            }
        }
        self.observe(journal);
    }

    pub fn flow(&mut self, from: Side, flow: &LinkFlow, journal: &mut Journal) {
        let Some(meter) = &mut self.meter else {
            *self.early.of_mut(from) = Some(*flow);
            return;
        };
        let role = if from == meter.lane.sender {
            Role::Sender
        } else {
            Role::Receiver
        };
        let verdict = self.observer.on_flow(role, flow);
        // Where overruns cannot be seen, a huge grant may be negative credit.
        let judged = self.observer.allowance().is_some();
        let granted = self
            .observer
            .granted()
            .filter(|credit| judged || credit.is_grantable());
        if let Some(credit) = granted.map(LinkCredit::to_wire) {
            if role == Role::Receiver {
                meter.grant(credit, flow.drain, journal);
            }
            if credit >= LinkCredit::MAX_GRANT.to_wire() {
                meter.note_unlimited(
                    journal,
                    format_args!("a credit of {credit} holds nothing back"),
                );
            }
        }
        if let Err(violation) = verdict {
            self.judge(&violation, from, journal);
        }
        self.observe(journal);
    }

    pub fn transfer(
        &mut self,
        from: Side,
        transfer: &Transfer<'_>,
        shared: &mut Shared,
        journal: &mut Journal,
    ) {
        if self.sender() != Some(from) {
            self.turn(from, transfer.handle, shared, journal);
        }
        let part = self
            .observer
            .on_transfer(transfer)
            .unwrap_or_else(|violation| {
                self.judge(&violation, from, journal);
                violation.part()
            });
        if let (Some(part), Some(meter)) = (part, &mut self.meter) {
            if part.is_first() {
                meter.count_delivery(journal);
            }
            let id = part.delivery().id().get().into();
            if part.is_last() && !part.is_settled() && !part.is_aborted() {
                meter.hold(id, None, journal);
            }
            if shared.unsettled.of_mut(from).record(part).is_err() {
                // No disposition will find it.
                meter.settle(id, Fate::Void, journal);
                _ = self.observer.release(part.delivery().id());
            }
        }
        self.observe(journal);
    }

    /// A transfer shows who the sender is, where that was unknown or wrongly paired.
    fn turn(&mut self, sender: Side, handle: Handle, shared: &Shared, journal: &mut Journal) {
        let early = self.early;
        core::mem::replace(self, Self::unnamed()).retire(journal);
        let name = format!("link with handle {handle} on channel {}", shared.channel);
        self.meter = Some(shared.meter(name, sender, journal));
        // Which came first is not kept, and it is the receiver's that holds the grant.
        for side in [sender, sender.peer()] {
            if let Some(flow) = early.of(side) {
                self.flow(side, flow, journal);
            }
        }
    }

    pub fn answer(&mut self, id: Serial, journal: &Journal) {
        if let Some(meter) = &mut self.meter {
            meter.pass_turn(id.get().into(), meter.lane.sender, journal);
        }
    }

    pub fn release(&mut self, id: Serial, fate: Fate, journal: &mut Journal) {
        if self.observer.release(id).is_ok() {
            let level = self.level();
            if let Some(meter) = &mut self.meter {
                meter.settle(id.get().into(), fate, journal);
                meter.gauge(level, journal);
            }
        }
    }

    fn judge(&self, violation: &Violation, by: Side, journal: &mut Journal) {
        if let (Some(meter), true) = (&self.meter, self.paired || journal.complete) {
            judge(
                violation,
                by,
                Some(meter.lane.id),
                &meter.lane.name,
                journal,
            );
        }
    }

    fn level(&self) -> Level {
        let in_flight = self.observer.outstanding();
        let credit = self.observer.credit();
        Level {
            in_flight,
            limit: credit.map(|credit| credit.to_wire().saturating_add(in_flight)),
        }
    }

    fn observe(&mut self, journal: &mut Journal) {
        let level = self.level();
        let Some(meter) = &mut self.meter else { return };
        let credit = self.observer.credit().map(LinkCredit::to_wire);
        let room = match (self.observer.can_send(), credit) {
            (Err(Blocked::LinkCredit), _) => Room::Shut(Gate::LinkCredit),
            (Err(_), _) => Room::Unknown,
            (_, Some(credit)) => Room::Open(Limit::Count(credit)),
            (_, None) => Room::Unknown,
        };
        meter.lane.in_force = credit.map_or(Limit::Unknown, Limit::Count);
        meter.observe(level, room, journal);
    }

    /// A handle whose `attach` went unseen is taken to be this link's.
    pub fn pair_by_guess(&mut self, journal: &mut Journal) {
        self.paired = false;
        if self.whole {
            self.lose(true, journal);
        }
    }

    pub fn lose(&mut self, unpaired: bool, journal: &mut Journal) {
        if let Some(meter) = &mut self.meter {
            meter.lose(journal);
            meter.lane.in_force = Limit::Unknown;
        }
        self.paired &= !unpaired;
        (self.observer, self.whole) = (LinkObserver::mid_stream(), false);
        self.early = PerSide::default();
    }

    pub fn stop(&mut self, journal: &Journal) {
        if let Some(meter) = &mut self.meter {
            meter.stop(journal);
        }
    }

    pub fn retire(self, journal: &mut Journal) {
        if let Some(meter) = self.meter {
            meter.retire(journal);
        }
    }
}

//! Takes one link's readings.

use alloc::{boxed::Box, string::String};

use amqp10_flow::{Attach, Blocked, LinkCredit, LinkObserver, SessionId};

use super::judge::Suspended;
use crate::monitor::{
    journal::Journal,
    lane::{Gate, Limit},
    meter::{Meter, Room},
    options::Side,
    text::clip,
    timeline::Level,
};

/// The journal's number for the session window that holds this sender back.
pub(super) fn window_number(session: SessionId, sender: Side) -> u32 {
    let index = u32::try_from(session.index()).unwrap_or(u32::MAX);
    (index << 1) | u32::from(sender == Side::Client)
}

/// A link whose direction is known.
#[derive(Clone, Debug)]
pub(super) struct Link {
    pub meter: Meter,
    pub early_count: Suspended,
}

impl Link {
    pub fn new(name: String, sender: Side, session: SessionId, journal: &mut Journal) -> Box<Self> {
        let mut meter = Meter::new(name, sender, journal);
        meter.share(Gate::SessionWindow, window_number(session, sender), journal);
        Box::new(Self {
            meter,
            early_count: Suspended::default(),
        })
    }

    /// Notes the address of the link's node at the server.
    pub fn locate(&mut self, attach: &Attach<'_>) {
        let lane = &mut self.meter.lane;
        let node = match lane.sender {
            Side::Server => attach.source,
            Side::Client => attach.target,
        };
        if let Some(address) = node.and_then(|node| node.address()) {
            lane.address.get_or_insert_with(|| clip(address));
        }
    }

    /// Notes the receiver's latest grant.
    pub fn grant(&mut self, ledger: &LinkObserver, drain: bool, journal: &mut Journal) {
        // Where overruns cannot be seen, a huge grant may be negative credit.
        let judged = ledger.allowance().is_some();
        let granted = (ledger.granted()).filter(|credit| judged || credit.is_grantable());
        let Some(credit) = granted.map(LinkCredit::to_wire) else {
            return;
        };
        self.meter.grant(credit, drain, journal);
        if credit >= LinkCredit::MAX_GRANT.to_wire() {
            self.meter.note_unlimited(
                journal,
                format_args!("a credit of {credit} holds nothing back"),
            );
        }
    }

    pub fn observe(&mut self, ledger: &LinkObserver, journal: &mut Journal) {
        let credit = ledger.credit().map(LinkCredit::to_wire);
        let room = match (ledger.can_send(), credit) {
            (Err(Blocked::LinkCredit), _) => Room::Shut(Gate::LinkCredit),
            (Ok(()), Some(credit)) => Room::Open(Limit::Count(credit)),
            _ => Room::Unknown,
        };
        self.meter.lane.in_force = credit.map_or(Limit::Unknown, Limit::Count);
        self.meter.observe(level(ledger), room, journal);
    }

    pub fn lose(&mut self, journal: &mut Journal) {
        self.meter.lose(journal);
        self.meter.lane.in_force = Limit::Unknown;
    }

    pub fn retire(mut self, journal: &mut Journal) {
        let lane = &self.meter.lane;
        self.early_count
            .resolve(None, Some(lane.id), &lane.name, journal);
        self.meter.retire(journal);
    }
}

pub(super) fn level(ledger: &LinkObserver) -> Level {
    let in_flight = ledger.outstanding();
    Level {
        in_flight,
        limit: (ledger.credit()).map(|credit| credit.to_wire().saturating_add(in_flight)),
    }
}

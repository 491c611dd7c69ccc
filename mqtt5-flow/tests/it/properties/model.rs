//! The specification as plain lists, with every count worked out afresh. `None` is a refusal, and
//! changes nothing.

use mqtt5_flow::{
    Ack, AckKind, Delivery, PacketId, Progress, QoS, ReasonCode, ReceiveMaximum, Resend, Session,
};

/// The packet that an exchange waits for.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    /// PUBACK or PUBREC, with its code once the application has chosen one.
    Answer(Option<ReasonCode>),
    Pubrel,
    Pubcomp,
}

#[derive(Clone, Copy)]
struct Exchange {
    id: PacketId,
    delivery: Delivery,
    next: Next,
    /// Whether it has crossed this connection: for a sender its last packet, and for a receiver its
    /// PUBLISH.
    current: bool,
}

impl Exchange {
    fn new(delivery: Delivery) -> Self {
        let id = delivery.packet_id().unwrap();
        Self {
            id,
            delivery,
            next: Next::Answer(None),
            current: true,
        }
    }

    fn answer(&self) -> AckKind {
        if self.delivery.qos() == QoS::AtLeastOnce {
            AckKind::Puback
        } else {
            AckKind::Pubrec
        }
    }

    fn is_published(&self) -> bool {
        matches!(self.next, Next::Answer(_))
    }
}

fn position(list: &[Exchange], id: PacketId) -> Option<usize> {
    list.iter().position(|exchange| exchange.id == id)
}

fn move_to_back(list: &mut Vec<Exchange>, at: usize, next: Next, current: bool) {
    let exchange = list.remove(at);
    list.push(Exchange {
        next,
        current,
        ..exchange
    });
}

fn count<T>(items: impl Iterator<Item = T>) -> u16 {
    items.count().try_into().unwrap()
}

fn remove_where(list: &mut Vec<Exchange>, gone: impl Fn(&Exchange) -> bool) -> Vec<PacketId> {
    let ids = list.iter().filter(|it| gone(it)).map(|it| it.id).collect();
    list.retain(|it| !gone(it));
    ids
}

#[derive(Default)]
pub struct Sender {
    pub slots: usize,
    pub cap: Option<ReceiveMaximum>,
    pub limit: Option<ReceiveMaximum>,
    early: bool,
    list: Vec<Exchange>,
    /// Each with whether it takes a slot.
    requests: Vec<(PacketId, bool)>,
}

impl Sender {
    pub fn new(slots: usize) -> Self {
        Self {
            slots,
            ..Self::default()
        }
    }

    pub fn outstanding(&self) -> u16 {
        count(self.list.iter())
    }

    pub fn allowance(&self) -> u16 {
        let limit = match self.limit {
            Some(limit) => limit.min(self.cap.unwrap_or(limit)).to_wire(),
            None => self.early.into(),
        };
        limit.saturating_sub(count(
            self.list
                .iter()
                .filter(|it| it.current || !it.is_published()),
        ))
    }

    pub fn oldest(&self) -> Option<PacketId> {
        self.list.first().map(|it| it.id)
    }

    pub fn in_use(&self, id: PacketId) -> bool {
        position(&self.list, id).is_some() || self.requests.iter().any(|it| it.0 == id)
    }

    fn has_room(&self) -> bool {
        self.list.len() + self.requests.iter().filter(|it| it.1).count() < self.slots
    }

    fn next_resend(&self) -> Option<usize> {
        self.list
            .iter()
            .position(|it| !it.current && it.is_published())
    }

    pub fn can_send(&self) -> bool {
        self.allowance() > 0 && self.next_resend().is_none() && self.has_room()
    }

    pub fn resend_due(&self) -> Option<Delivery> {
        self.next_resend()
            .filter(|_| self.allowance() > 0)
            .map(|at| self.list[at].delivery)
    }

    pub fn pubrel_due(&self) -> Option<PacketId> {
        self.limit?;
        self.list
            .iter()
            .find(|it| it.next == Next::Pubrel)
            .map(|it| it.id)
    }

    pub fn resend_plan(&self) -> impl Iterator<Item = Resend> {
        let resend = |it: &Exchange| match it.is_published() {
            true => Resend::Publish(it.delivery),
            false => Resend::Pubrel(it.id),
        };
        self.list.iter().filter(|it| !it.current).map(resend)
    }

    pub fn sent_publish(&mut self, delivery: Delivery) -> Option<()> {
        if self.resend_due() == Some(delivery) {
            let at = self.next_resend()?;
            self.list[at].current = true;
        } else if let Some(id) = delivery.packet_id() {
            (self.can_send() && !self.in_use(id))
                .then(|| self.list.push(Exchange::new(delivery)))?;
        }
        Some(())
    }

    pub fn skip_resend(&mut self, id: PacketId) -> Option<()> {
        self.list
            .remove(self.next_resend().filter(|&at| self.list[at].id == id)?);
        Some(())
    }

    pub fn sent_pubrel(&mut self, id: PacketId) -> Option<()> {
        self.limit?;
        let it = self
            .list
            .iter_mut()
            .find(|it| it.id == id && it.next == Next::Pubrel)?;
        (it.next, it.current) = (Next::Pubcomp, true);
        Some(())
    }

    pub fn on_ack(&mut self, ack: &Ack) -> Option<Progress> {
        self.limit?;
        let at = position(&self.list, ack.packet_id).filter(|&at| self.list[at].current)?;
        let progress = match (self.list[at].next, ack.kind) {
            (Next::Pubcomp, AckKind::Pubcomp) => Progress::Completed,
            (Next::Answer(_), kind) if kind == self.list[at].answer() => {
                if ack.reason_code.to_wire() >= 0x80 {
                    Progress::Refused(ack.reason_code)
                } else if kind == AckKind::Puback {
                    Progress::Completed
                } else {
                    move_to_back(&mut self.list, at, Next::Pubrel, true);
                    return Some(Progress::Received);
                }
            }
            _ => return None,
        };
        self.list.remove(at);
        Some(progress)
    }

    pub fn sent_request(&mut self, id: PacketId) -> Option<()> {
        let takes_slot = self.requests.iter().any(|it| !it.1);
        (!self.in_use(id) && (!takes_slot || self.has_room()))
            .then(|| self.requests.push((id, takes_slot)))
    }

    pub fn on_request_ack(&mut self, id: PacketId) -> Option<()> {
        self.requests
            .remove(self.requests.iter().position(|it| it.0 == id)?);
        Some(())
    }

    pub fn sent_connect(&mut self) {
        self.early |= self.list.is_empty();
    }

    pub fn open(&mut self, limit: ReceiveMaximum, session: Session) -> Option<Vec<PacketId>> {
        self.limit.is_none().then(|| self.limit = Some(limit))?;
        Some(remove_where(&mut self.list, |it| {
            session == Session::New && !it.current
        }))
    }

    pub fn disconnect(&mut self) {
        (self.limit, self.early, self.requests) = (None, false, Vec::new());
        for it in &mut self.list {
            it.current = false;
            if it.next == Next::Pubcomp {
                it.next = Next::Pubrel;
            }
        }
    }
}

/// What a receiver makes of a PUBLISH.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    New,
    Redelivered,
    Repeat,
    Untracked,
}

#[derive(Default)]
pub struct Receiver {
    pub slots: usize,
    pub paused: bool,
    limit: Option<ReceiveMaximum>,
    list: Vec<Exchange>,
    /// The exchanges that have had a successful PUBREC.
    received: Vec<PacketId>,
    /// The packets on this connection that no exchange expected, and that nothing has answered.
    repeats: usize,
    /// The exchanges whose PUBREC is due because their PUBLISH came again.
    asked_again: Vec<PacketId>,
}

impl Receiver {
    pub fn new(slots: usize) -> Self {
        Self {
            slots,
            ..Self::default()
        }
    }

    pub fn outstanding(&self) -> u16 {
        count(self.list.iter().filter(|it| it.current))
    }

    pub fn allowance(&self) -> u16 {
        self.limit
            .map_or(65_535, ReceiveMaximum::to_wire)
            .saturating_sub(self.outstanding())
    }

    pub fn oldest(&self) -> Option<PacketId> {
        self.list.iter().find(|it| it.current).map(|it| it.id)
    }

    pub fn holds(&self, id: PacketId) -> bool {
        self.list
            .iter()
            .any(|it| it.id == id && it.current && it.next == Next::Answer(None))
    }

    pub fn ack_due(&self) -> Option<Ack<'static>> {
        self.limit.filter(|_| !self.paused)?;
        if let Some(it) = self.list.iter().find(|it| it.next == Next::Pubcomp) {
            return Some(Ack::new(AckKind::Pubcomp, it.id));
        }
        let it = self
            .list
            .iter()
            .find(|it| it.current && it.is_published())?;
        match it.next {
            Next::Answer(Some(code)) => Some(Ack::new(it.answer(), it.id).with_reason(code)),
            _ => None,
        }
    }

    /// The verdict on a PUBLISH of QoS 1 or 2, and whether it is an overrun.
    pub fn on_publish(&mut self, delivery: Delivery) -> Option<(Verdict, bool)> {
        let (new, no_quota) = (Exchange::new(delivery), self.allowance() == 0);
        let Some(at) = position(&self.list, new.id) else {
            if self.list.len() == self.slots {
                return Some((Verdict::Untracked, no_quota));
            }
            self.received.retain(|&id| id != new.id);
            self.asked_again.retain(|&id| id != new.id);
            self.list.push(new);
            return Some((Verdict::New, no_quota));
        };
        let old = self.list[at];
        let is_resend = !old.current && old.delivery == delivery && old.next != Next::Pubcomp;
        self.repeats += usize::from(!is_resend);
        if old.delivery == delivery && old.next == Next::Pubrel {
            self.asked_again.push(old.id);
        }
        let (next, verdict) = match old.next {
            _ if old.delivery != delivery || delivery.qos() != QoS::ExactlyOnce => return None,
            Next::Pubcomp => return None,
            Next::Answer(_) if old.current => return Some((Verdict::Repeat, false)),
            Next::Answer(_) => (Next::Answer(None), Verdict::Redelivered),
            Next::Pubrel => (Next::Answer(Some(ReasonCode::SUCCESS)), Verdict::Repeat),
        };
        move_to_back(&mut self.list, at, next, true);
        Some((verdict, no_quota && !old.current))
    }

    /// Whether the identifier is known.
    pub fn on_pubrel(&mut self, id: PacketId) -> Option<bool> {
        let Some(at) = position(&self.list, id) else {
            return Some(false);
        };
        let Exchange { next, current, .. } = self.list[at];
        if !self.received.contains(&id) || next == Next::Pubcomp {
            self.repeats += 1;
            return None;
        }
        move_to_back(&mut self.list, at, Next::Pubcomp, current);
        Some(true)
    }

    pub fn acknowledge(&mut self, id: PacketId, code: ReasonCode) -> Option<()> {
        let at = position(&self.list, id).filter(|_| self.holds(id))?;
        self.list[at].next = Next::Answer(Some(code));
        Some(())
    }

    /// Whatever does not move an exchange may be the answer to a repeat.
    pub fn sent_ack(&mut self, ack: &Ack) -> Option<()> {
        if self.move_exchange(ack).is_some() {
            return Some(());
        }
        if self.repeats > 0 && ack.kind != AckKind::Pubrel {
            self.repeats -= 1;
            return Some(());
        }
        let it = self.list[position(&self.list, ack.packet_id)?];
        let was_received = it.current && !it.is_published();
        (was_received && ack.kind == AckKind::Pubrec && !ack.returns_quota()).then_some(())
    }

    fn move_exchange(&mut self, ack: &Ack) -> Option<()> {
        let at = position(&self.list, ack.packet_id)?;
        let it = self.list[at];
        let goes_on = ack.kind == AckKind::Pubrec && ack.reason_code.to_wire() < 0x80;
        match it.next {
            Next::Pubcomp if ack.kind == AckKind::Pubcomp => drop(self.list.remove(at)),
            _ if !it.current || ack.kind != it.answer() => return None,
            Next::Answer(_) if goes_on => {
                self.list[at].next = Next::Pubrel;
                self.received.push(it.id);
                if self.asked_again.contains(&it.id) {
                    self.repeats = self.repeats.saturating_sub(1);
                }
            }
            Next::Answer(_) => drop(self.list.remove(at)),
            _ => return None,
        }
        Some(())
    }

    pub fn open(&mut self, limit: ReceiveMaximum, session: Session) -> Option<Vec<PacketId>> {
        let fits = usize::from(limit.to_wire()) <= self.slots;
        (self.limit.is_none() && fits).then(|| self.limit = Some(limit))?;
        Some(remove_where(&mut self.list, |it| {
            session == Session::New && !it.current
        }))
    }

    pub fn disconnect(&mut self) -> Vec<PacketId> {
        (self.limit, self.repeats) = (None, 0);
        let refused =
            |it: &Exchange| matches!(it.next, Next::Answer(Some(code)) if code.to_wire() >= 0x80);
        let discarded = remove_where(&mut self.list, |it| {
            it.answer() == AckKind::Puback || refused(it)
        });
        for it in &mut self.list {
            it.current = false;
            if it.next != Next::Answer(None) {
                it.next = Next::Pubrel;
                self.received.push(it.id);
            }
        }
        discarded
    }

    /// The process ends after a disconnect, and with it what the application held.
    pub fn restart(&mut self) {
        self.paused = false;
        self.list.retain(|it| it.next == Next::Pubrel);
    }
}

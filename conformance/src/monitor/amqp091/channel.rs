//! Reports one channel's methods to its ledger.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, VecDeque},
    string::String,
    vec::Vec,
};

use amqp091_qos::{
    AckMode, BodySize, Consume, ConsumerId, Deliver, Delivery, LimitScope, Misuse, Outcome,
    Prefetch, Qos, QueueKind, Violation, ViolationKind, wire::Method,
};

use super::{
    confirms::Confirms,
    consumer::{Consumer, Knowledge, Ledger, limit_of},
    remarks::{self, REPLY_QUEUE},
    shared::Shared,
};
use crate::monitor::{
    finding::Kind, journal::Journal, lane::Limit, options::Side, recorder::Fate, report::Scope,
};

/// A consumer of unknown mode that holds more than any prefetch allows, on a channel with no
/// acknowledgements, is taken for no-ack. Otherwise its deliveries would pile up for ever.
const PRESUME_NO_ACK: u32 = 1 << 16;

#[derive(Clone, Debug)]
pub(super) struct Channel {
    number: u16,
    ledger: Ledger,
    /// Every method since `channel.open` has been seen.
    whole: bool,
    phase: Phase,
    consumers: BTreeMap<ConsumerId, Box<Consumer>>,
    tags: BTreeMap<String, ConsumerId>,
    free_ids: Vec<ConsumerId>,
    /// Consumers whose tag the broker has yet to choose.
    unnamed: VecDeque<ConsumerId>,
    /// The consumer of the delivery whose content header is next.
    delivering: Option<ConsumerId>,
    /// The mode of the `basic.get` that awaits its reply.
    getting: AckMode,
    confirms: Option<Box<Confirms>>,
    /// The channel's limit, if a later `basic.qos` erased it.
    erased_limit: Option<u32>,
    has_shared_limit: bool,
    has_acks: bool,
    /// The ledger may be stricter than the broker, so its overruns prove nothing.
    unsure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Opening,
    Running,
    Closed,
}

impl Channel {
    pub fn opened(number: u16, shared: &Shared) -> Self {
        Self {
            ledger: Ledger::new(shared.ledger_dialect()),
            whole: true,
            phase: Phase::Opening,
            ..Self::joined(number, shared)
        }
    }

    pub fn joined(number: u16, shared: &Shared) -> Self {
        Self {
            number,
            ledger: Ledger::mid_stream(shared.ledger_dialect()),
            whole: false,
            phase: Phase::Running,
            consumers: BTreeMap::new(),
            tags: BTreeMap::new(),
            free_ids: Vec::new(),
            unnamed: VecDeque::new(),
            delivering: None,
            getting: AckMode::NoAck,
            confirms: None,
            erased_limit: None,
            has_shared_limit: false,
            has_acks: false,
            unsure: false,
        }
    }

    /// Takes a `channel.open-ok`. False if none was due.
    pub fn confirm_open(&mut self) -> bool {
        core::mem::replace(&mut self.phase, Phase::Running) == Phase::Opening
    }

    pub fn method(
        &mut self,
        from: Side,
        method: &Method<'_>,
        shared: &mut Shared,
        journal: &mut Journal,
    ) {
        match (from, *method) {
            (Side::Server, Method::Deliver(_)) if self.phase == Phase::Closed => {
                journal.count_delivery(from);
            }
            _ if self.phase == Phase::Closed => {}
            (_, Method::ChannelClose(close)) => {
                remarks::close(from, Scope::Channel(self.number), &close, journal);
                self.close(shared, journal);
            }
            (Side::Client, Method::ConfirmSelect { .. }) if self.whole => {
                let number = self.number;
                self.confirms
                    .get_or_insert_with(|| Box::new(Confirms::new(number, journal)));
            }
            (Side::Server, Method::Ack(ack)) => {
                if let Some(confirms) = &mut self.confirms {
                    confirms.confirm(ack.delivery_tag, ack.multiple, Fate::Accepted, journal);
                }
            }
            (Side::Server, Method::Nack(nack)) => {
                if let Some(confirms) = &mut self.confirms {
                    confirms.confirm(nack.delivery_tag, nack.multiple, Fate::Refused, journal);
                }
            }
            (Side::Server, Method::Deliver(deliver)) => self.deliver(&deliver, shared, journal),
            (Side::Client, Method::Qos(qos)) => self.qos(qos, shared, journal),
            (Side::Client, Method::Consume(consume)) => self.consume(&consume, shared, journal),
            (Side::Server, Method::ConsumeOk { consumer_tag }) => {
                self.confirm_consume(consumer_tag.as_str(), journal);
            }
            (Side::Client, Method::Cancel(cancel)) => {
                let id = self.tags.get(cancel.consumer_tag.as_str());
                if let Some(consumer) = id.and_then(|id| self.consumers.get_mut(id)) {
                    // It can fail only on a closed channel.
                    _ = self.ledger.sent_cancel(consumer.id);
                    consumer.meter.close(from, None, journal);
                }
            }
            (Side::Server, Method::CancelOk { consumer_tag }) => {
                self.retire(consumer_tag.as_str(), journal);
            }
            (Side::Server, Method::Cancel(cancel)) => {
                let id = self.tags.get(cancel.consumer_tag.as_str());
                if let Some(consumer) = id.and_then(|id| self.consumers.get_mut(id)) {
                    consumer.meter.close(from, None, journal);
                }
                self.retire(cancel.consumer_tag.as_str(), journal);
            }
            _ => self.relay(from, method, shared, journal),
        }
    }

    pub fn publish(&mut self, journal: &mut Journal) {
        match &mut self.confirms {
            Some(confirms) => confirms.publish(journal),
            None => journal.count_delivery(Side::Client),
        }
    }

    /// Passes on a method that names no consumer.
    fn relay(
        &mut self,
        from: Side,
        method: &Method<'_>,
        shared: &mut Shared,
        journal: &mut Journal,
    ) {
        let mut released = Vec::new();
        let release = |delivery: Delivery, outcome: Outcome| {
            if let Some(consumer) = delivery.consumer.and_then(|id| self.consumers.get_mut(&id)) {
                let fate = match outcome {
                    Outcome::Acked => Fate::Accepted,
                    Outcome::Requeued => Fate::Returned,
                    Outcome::Discarded => Fate::Refused,
                };
                consumer.meter.settle(delivery.tag.to_wire(), fate, journal);
                released.push(consumer.id);
            }
        };
        let result = self.ledger.within(&mut shared.budget, |ledger| match from {
            Side::Client => sent(ledger, method, release),
            Side::Server => received(ledger, method, self.getting, release),
        });
        match (from, *method) {
            (Side::Client, Method::Get(get)) => self.getting = get.ack_mode(),
            (Side::Client, Method::Ack(_) | Method::Nack(_) | Method::Reject(_)) => {
                self.has_acks = true;
            }
            _ => {}
        }
        if let Err(Misuse::WouldViolate(violation)) = result {
            self.judge(&violation, None, journal);
        }
        released.dedup();
        for id in released {
            if let Some(consumer) = self.consumers.get_mut(&id) {
                consumer.observe(&self.ledger, journal);
            }
        }
        if self.has_shared_limit
            || matches!(method, Method::QosOk | Method::Flow(_) | Method::FlowOk(_))
        {
            self.observe_all(shared, journal);
        }
    }

    fn qos(&mut self, qos: Qos, shared: &mut Shared, journal: &mut Journal) {
        let scope = shared.ledger_dialect().scope_of(qos);
        self.has_shared_limit |= scope != LimitScope::Consumer;
        // Dialects agree only on a limit without `global` that precedes its consumers.
        self.unsure |= shared.dialect.is_none() && (qos.global || !self.consumers.is_empty());
        let earlier = self.ledger.last_qos().filter(|earlier| earlier.global);
        let sent = (self.ledger).within(&mut shared.budget, |ledger| ledger.sent_qos(qos));
        for consumer in self.consumers.values_mut() {
            consumer.meter.lane.asked = limit_of(qos.prefetch_count);
        }
        let Ok(mut caveats) = sent else { return };
        self.erased_limit = (earlier.filter(|_| caveats.erases_channel_limit))
            .and_then(|earlier| limit_of(earlier.prefetch_count).count());
        caveats.may_miss_running_consumers = false;
        // After a gap, a running consumer may have this very limit already.
        if !caveats.is_empty() && shared.dialect.is_some() && self.whole {
            let (number, count) = (self.number, qos.prefetch_count);
            let global = if qos.global { " with global" } else { "" };
            let at = journal.now;
            if let Some(note) = journal.note(
                Kind::IneffectiveLimit,
                Side::Client,
                None,
                at,
                format_args!(
                    "basic.qos {count}{global} on channel {number} falls short: {caveats}"
                ),
            ) {
                note.section = Some("AMQP 0-9-1 basic.qos global".into());
            }
        }
        self.observe_all(shared, journal);
    }

    fn consume(&mut self, consume: &Consume<'_>, shared: &mut Shared, journal: &mut Journal) {
        let tag = consume.consumer_tag.as_str();
        self.retire(tag, journal);
        let Some(id) = self.add(tag, journal) else {
            return;
        };
        let (mode, queue) = (consume.ack_mode(), consume.queue.as_str());
        let declared = shared.queues.get(queue);
        let kind = declared.map_or(QueueKind::Unknown, |declared| declared.kind);
        let exclusive =
            queue == REPLY_QUEUE || declared.is_some_and(|declared| declared.single_active);
        let caveats = self.ledger.within(&mut shared.budget, |ledger| {
            // The ledger may foresee a refusal that this broker, as configured, does not make.
            (ledger.sent_consume(id, mode, kind))
                .or_else(|_| ledger.sent_consume(id, mode, QueueKind::Unknown))
        });
        let Some(consumer) = self.consumers.get_mut(&id) else {
            return;
        };
        consumer.mode = Some(mode);
        consumer.meter.lane.exclusive = exclusive;
        consumer.awaits_consume_ok = !consume.no_wait;
        consumer.capped = caveats.is_ok_and(|caveats| caveats.caps_unlimited);
        consumer.knowledge = if self.whole {
            Knowledge::Full
        } else {
            Knowledge::Bound
        };
        consumer.meter.lane.address = (!queue.is_empty()).then(|| queue.into());
        consumer.meter.lane.asked = match self
            .ledger
            .last_qos()
            .map(|qos| limit_of(qos.prefetch_count))
        {
            Some(asked @ Limit::Count(_)) => asked,
            _ if self.whole => Limit::Unlimited,
            _ => Limit::Unknown,
        };
        consumer.observe(&self.ledger, journal);
    }

    fn confirm_consume(&mut self, tag: &str, journal: &mut Journal) {
        let consumer = self.find(tag).and_then(|id| self.consumers.get_mut(&id));
        if consumer.is_some_and(|consumer| !core::mem::take(&mut consumer.awaits_consume_ok)) {
            // It answers a `basic.consume` that went unread, so the tag has a new owner.
            self.retire(tag, journal);
        }
    }

    fn deliver(&mut self, deliver: &Deliver<'_>, shared: &mut Shared, journal: &mut Journal) {
        let tag = deliver.consumer_tag.as_str();
        self.delivering = self.find(tag).or_else(|| self.add(tag, journal));
        let Some(consumer) = self.delivering.and_then(|id| self.consumers.get_mut(&id)) else {
            return journal.count_delivery(Side::Server);
        };
        let id = consumer.id;
        let result = self.ledger.within(&mut shared.budget, |ledger| {
            if consumer.mode.is_none()
                && !self.has_acks
                && ledger.outstanding_for(id) >= PRESUME_NO_ACK
            {
                ledger.on_cancel(id);
                consumer.meter.lose(journal);
                let restarted = ledger.sent_consume(id, AckMode::NoAck, QueueKind::Unknown);
                consumer.mode = restarted.ok().map(|_| AckMode::NoAck);
            }
            ledger.on_deliver(id, deliver.delivery_tag)
        });
        consumer.meter.count_delivery(journal);
        if consumer.mode != Some(AckMode::NoAck) {
            let tag = deliver.delivery_tag.to_wire();
            consumer.meter.hold(tag, Some(deliver.redelivered), journal);
            consumer
                .meter
                .doubt_acks(consumer.mode.is_none() && !self.has_acks);
        }
        if let Some(erased) = self.erased_limit {
            consumer
                .meter
                .compare(erased, self.ledger.outstanding(), journal);
        }
        consumer.observe(&self.ledger, journal);
        consumer.note_if_unlimited(journal);
        if let Err(violation) = result {
            self.judge(&violation, Some(id), journal);
        }
        if self.has_shared_limit {
            self.observe_all(shared, journal);
        }
    }

    pub fn content(&mut self, size: BodySize, shared: &mut Shared, journal: &mut Journal) {
        let Some(id) = self.delivering.take() else {
            return;
        };
        let result =
            (self.ledger).within(&mut shared.budget, |ledger| ledger.on_content_header(size));
        if let Err(violation) = result {
            self.judge(&violation, Some(id), journal);
        }
        if self.has_shared_limit {
            self.observe_all(shared, journal);
        }
    }

    fn judge(&self, violation: &Violation, consumer: Option<ConsumerId>, journal: &mut Journal) {
        use ViolationKind as V;
        let consumer = consumer.and_then(|id| self.consumers.get(&id));
        let (kind, by) = match violation.kind() {
            V::Overrun { .. } | V::SizeOverrun { .. }
                if self.unsure || consumer.is_some_and(|consumer| consumer.capped) =>
            {
                return;
            }
            V::Overrun { .. } | V::SizeOverrun { .. } | V::Paused | V::NotConsuming(_) => {
                (Kind::Overrun, Side::Server)
            }
            V::UnknownTag(_) | V::ZeroTag => (Kind::BadAck, Side::Client),
            V::TagNotRising { .. } if self.whole => (Kind::IllegalValue, Side::Server),
            _ => return,
        };
        match consumer.map(|consumer| &consumer.meter.lane) {
            Some(lane) => {
                journal.accuse(
                    kind,
                    by,
                    Some(lane.id),
                    format_args!("AMQP 0-9-1 {}", violation.section()),
                    format_args!("{}: {violation}", lane.name),
                );
            }
            None => {
                journal.accuse(
                    kind,
                    by,
                    None,
                    format_args!("AMQP 0-9-1 {}", violation.section()),
                    format_args!("channel {}: {violation}", self.number),
                );
            }
        }
    }

    pub fn observe_all(&mut self, shared: &mut Shared, journal: &mut Journal) {
        self.ledger.within(&mut shared.budget, |ledger| {
            for consumer in self.consumers.values_mut() {
                consumer.observe(ledger, journal);
            }
        });
    }

    /// The consumer with this tag. A new tag goes to the first that left the choice to the broker.
    fn find(&mut self, tag: &str) -> Option<ConsumerId> {
        self.tags.get(tag).copied().or_else(|| {
            let id = self.unnamed.pop_front()?;
            self.consumers.get_mut(&id)?.rename(tag, self.number);
            self.tags.insert(tag.into(), id);
            Some(id)
        })
    }

    fn add(&mut self, tag: &str, journal: &mut Journal) -> Option<ConsumerId> {
        let fresh = || self.consumers.len().try_into().ok().map(ConsumerId);
        let id = self.free_ids.pop().or_else(fresh)?;
        (self.consumers).insert(id, Box::new(Consumer::new(id, tag, self.number, journal)));
        if tag.is_empty() {
            self.unnamed.push_back(id);
        } else {
            self.tags.insert(tag.into(), id);
        }
        Some(id)
    }

    fn retire(&mut self, tag: &str, journal: &mut Journal) {
        if let Some(consumer) = (self.tags.remove(tag)).and_then(|id| self.consumers.remove(&id)) {
            self.free_ids.push(consumer.id);
            self.ledger.on_cancel(consumer.id);
            consumer.retire(journal);
        }
    }

    pub fn close(&mut self, shared: &mut Shared, journal: &mut Journal) {
        self.phase = Phase::Closed;
        while let Some((_, consumer)) = self.consumers.pop_first() {
            consumer.retire(journal);
        }
        if let Some(confirms) = self.confirms.take() {
            confirms.meter.retire(journal);
        }
        (self.ledger).within(&mut shared.budget, |ledger| ledger.on_close(|_, _| {}));
    }

    /// Starts a new ledger. It inherits only the limits that nothing in a gap could have changed.
    pub fn lose(&mut self, shared: &Shared, journal: &mut Journal) {
        // The numbering of publishes is lost for good.
        if let Some(mut confirms) = self.confirms.take() {
            confirms.meter.lose(journal);
            confirms.meter.retire(journal);
        }
        // A consumer could be replaced unnoticed only if both the request and the reply were lost.
        let fixed = shared
            .dialect
            .is_some_and(|dialect| dialect.fixed_at_consume)
            && !(shared.lost.client && shared.lost.server);
        let mut ledger = Ledger::mid_stream(shared.ledger_dialect());
        for (&id, consumer) in &mut self.consumers {
            consumer.meter.lose(journal);
            let own = self
                .ledger
                .limit(id, LimitScope::Consumer)
                .filter(|_| fixed);
            let count = own.map_or(Prefetch::Unlimited, |limit| limit.count);
            let inherits = consumer.mode.is_some_and(|mode| {
                set_prefetch(&mut ledger, count)
                    && ledger.sent_consume(id, mode, QueueKind::Unknown).is_ok()
            });
            consumer.knowledge = if inherits {
                Knowledge::Bound
            } else {
                Knowledge::None
            };
        }
        self.unsure |= !set_prefetch(&mut ledger, Prefetch::Unlimited);
        // Which of them a later tag belongs to can no longer be told.
        while let Some(consumer) =
            (self.unnamed.pop_front()).and_then(|id| self.consumers.remove(&id))
        {
            self.free_ids.push(consumer.id);
            ledger.on_cancel(consumer.id);
        }
        (self.ledger, self.whole, self.delivering) = (ledger, false, None);
    }
}

fn set_prefetch(ledger: &mut Ledger, count: Prefetch) -> bool {
    let sent = ledger.sent_qos(Qos::new(count));
    ledger.on_qos_ok();
    sent.is_ok()
}

fn sent(
    ledger: &mut Ledger,
    method: &Method<'_>,
    release: impl FnMut(Delivery, Outcome),
) -> Result<(), Misuse> {
    match *method {
        Method::Ack(ack) => ledger.sent_ack(ack, release),
        Method::Nack(nack) => ledger.sent_nack(nack, release),
        Method::Reject(reject) => ledger.sent_reject(reject, release),
        Method::Recover(recover) => ledger.sent_recover(recover, release),
        Method::RecoverAsync(recover) => ledger.sent_recover_async(recover, release),
        Method::Flow(flow) => ledger.sent_flow(flow),
        Method::TxSelect => ledger.sent_tx_select(),
        Method::TxCommit => ledger.sent_tx_commit(release),
        Method::TxRollback => ledger.sent_tx_rollback(),
        _ => Ok(()),
    }
}

fn received(
    ledger: &mut Ledger,
    method: &Method<'_>,
    getting: AckMode,
    release: impl FnMut(Delivery, Outcome),
) -> Result<(), Misuse> {
    match *method {
        Method::GetOk(get_ok) => ledger.on_get_ok(get_ok.delivery_tag, getting)?,
        Method::QosOk => ledger.on_qos_ok(),
        Method::RecoverOk => ledger.on_recover_ok(release),
        Method::FlowOk(flow) => ledger.on_flow_ok(flow),
        _ => {}
    }
    Ok(())
}

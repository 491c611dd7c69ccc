//! A client and a broker with two channels, joined by queues that delay frames, beside a model.

#[path = "model.rs"]
mod model;

use std::collections::{BTreeMap, VecDeque};

use amqp091_qos::{
    Ack, AckMode, BodySize, ConnectionBudget, ConsumerId, Delivery, DeliveryTag, Fixed, Flow,
    Growable, LimitScope, Misuse, Nack, Outcome, Prefetch, PrefetchSize, Qos, QueueKind, Receiver,
    Recover, Sender, Step, Storage, Violation,
};
use arbitrary::{Result, Unstructured};
use model::{Model, Product, Released};

/// The broker does as the model does. The client never accuses it, never sends what it would
/// refuse, and agrees with it whenever nothing is in flight.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let product = u.arbitrary()?;
    if u.arbitrary()? {
        World::<Fixed<5>>::new(product).run(u)
    } else {
        World::<Growable>::new(product).run(u)
    }
}

#[derive(Clone, Copy, Debug)]
enum Request {
    Qos(Qos),
    Consume(ConsumerId, AckMode, QueueKind),
    Cancel(ConsumerId),
    Ack(Ack),
    Nack(Nack),
    Recover,
    Flow(Flow),
    Select,
    Commit,
    Rollback,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Reply(Request),
    Deliver(ConsumerId, DeliveryTag, BodySize),
    GetOk(DeliveryTag),
}

/// The client's own notes on a delivery.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    Started,
    Finished,
    Settled,
}

struct Channel<S: Storage> {
    sender: Sender<S, Fixed<3>>,
    receiver: Receiver<S, Fixed<3>>,
    work: BTreeMap<DeliveryTag, Work>,
    /// Tag 0 has gone out, after which an overrun may pass unreported.
    lenient: bool,
}

struct World<S: Storage> {
    product: Product,
    model: Model,
    channels: [Channel<S>; 2],
    broker_budget: ConnectionBudget,
    client_budget: ConnectionBudget,
    requests: VecDeque<(usize, Request)>,
    events: VecDeque<(usize, Event)>,
}

const CONSUMERS: [ConsumerId; 3] = [ConsumerId(0), ConsumerId(1), ConsumerId(2)];

impl<S: Storage> World<S> {
    fn new(product: Product) -> Self {
        let channel = |_| Channel {
            sender: Sender::new(product.dialect()),
            receiver: Receiver::new(product.dialect()),
            work: BTreeMap::new(),
            lenient: false,
        };
        Self {
            product,
            model: Model::new(product),
            channels: std::array::from_fn(channel),
            broker_budget: ConnectionBudget::new(),
            client_budget: ConnectionBudget::new(),
            requests: VecDeque::new(),
            events: VecDeque::new(),
        }
    }

    fn run(mut self, u: &mut Unstructured) -> Result<()> {
        while !u.is_empty() {
            let at = usize::from(u.ratio(1, 4)?);
            let (id, size) = (*u.choose(&CONSUMERS)?, BodySize(u.int_in_range(0..=6)?));
            match u.int_in_range(0..=63)? {
                0..=17 => {
                    let request = self.pick_request(u, at, id)?;
                    self.request(at, request);
                }
                18..=35 => self.deliver(at, id, size),
                36 => self.get(at),
                37..=42 => self.finish(u, at)?,
                43..=49 => self.broker_reads(),
                50..=58 => self.client_reads(),
                59..=62 => self.compare_when_quiet(at, id, size),
                _ => self.reopen(at),
            }
            for channel in &self.channels {
                let started = channel
                    .work
                    .iter()
                    .take_while(|(_, work)| **work != Work::Started);
                let safe = started.filter(|(_, work)| **work == Work::Finished).last();
                assert_eq!(
                    channel.receiver.ack_due(),
                    safe.map(|(tag, _)| Ack::up_to(*tag))
                );
            }
        }
        Ok(())
    }

    fn pick_request(&self, u: &mut Unstructured, at: usize, id: ConsumerId) -> Result<Request> {
        let tags: Vec<_> = self.channels[at].work.keys().copied().collect();
        let delivery_tag = match u.choose(&tags) {
            Ok(&tag) if u.ratio(7, 8)? => Some(tag),
            _ => DeliveryTag::from_wire(u.int_in_range(0..=3)?),
        };
        let multiple = u.ratio(1, 4)?;
        Ok(match u.int_in_range(0..=31)? {
            0..=4 => Request::Qos(Qos {
                prefetch_size: PrefetchSize::from_wire(*u.choose(&[0, 0, 0, 5, 9])?),
                prefetch_count: Prefetch::from_wire(u.int_in_range(0..=4)?),
                global: u.arbitrary()?,
            }),
            5..=12 => {
                let mode = if u.ratio(1, 6)? {
                    AckMode::NoAck
                } else {
                    AckMode::Manual
                };
                Request::Consume(
                    id,
                    mode,
                    *u.choose(&[
                        QueueKind::Classic,
                        QueueKind::Classic,
                        QueueKind::Quorum,
                        QueueKind::Stream,
                    ])?,
                )
            }
            13 => Request::Cancel(id),
            14..=21 => Request::Ack(Ack {
                delivery_tag,
                multiple,
            }),
            22..=24 => Request::Nack(Nack {
                delivery_tag,
                multiple,
                requeue: u.arbitrary()?,
            }),
            25 => Request::Recover,
            26 => Request::Flow(Flow {
                active: u.ratio(2, 3)?,
            }),
            27 => Request::Select,
            28..=29 => Request::Commit,
            _ => Request::Rollback,
        })
    }

    fn request(&mut self, at: usize, request: Request) {
        // An id is not reused before its `cancel-ok`.
        let reuse =
            matches!(request, Request::Consume(..) | Request::Cancel(_)) && self.cancel_in_flight();
        // No client can know which deliveries cross tag 0, so here none does.
        let blanket = matches!(
            request,
            Request::Ack(Ack {
                delivery_tag: None,
                ..
            }) | Request::Nack(Nack {
                delivery_tag: None,
                ..
            })
        );
        if reuse || blanket {
            self.drain();
        }
        match self.client_sends(at, request) {
            Ok(()) => self.requests.push_back((at, request)),
            Err(Misuse::WouldViolate(violation))
                if self.requests.is_empty() && self.events.is_empty() =>
            {
                assert_eq!(self.broker_handles(at, request), Err(violation));
            }
            Err(_) => {}
        }
        if blanket {
            self.channels[at].lenient = true;
            self.drain();
        }
    }

    fn cancel_in_flight(&self) -> bool {
        self.requests
            .iter()
            .any(|(_, request)| matches!(request, Request::Cancel(_)))
            || self
                .events
                .iter()
                .any(|(_, event)| matches!(event, Event::Reply(Request::Cancel(_))))
    }

    fn client_sends(&mut self, at: usize, request: Request) -> Result<(), Misuse> {
        let Channel { receiver, work, .. } = &mut self.channels[at];
        let released = |delivery: Delivery, _| assert!(work.remove(&delivery.tag).is_some());
        receiver.within(&mut self.client_budget, |receiver| match request {
            Request::Qos(qos) => receiver.sent_qos(qos).map(drop),
            Request::Consume(id, mode, queue) => receiver.sent_consume(id, mode, queue).map(drop),
            Request::Cancel(id) => receiver.sent_cancel(id),
            Request::Ack(ack) => receiver.sent_ack(ack, released),
            Request::Nack(nack) => receiver.sent_nack(nack, released),
            Request::Recover => receiver.sent_recover(Recover { requeue: true }, released),
            Request::Flow(flow) => receiver.sent_flow(flow),
            Request::Select => receiver.sent_tx_select(),
            Request::Commit => receiver.sent_tx_commit(released),
            Request::Rollback => receiver.sent_tx_rollback(),
        })?;
        for (&tag, work) in work {
            match request {
                Request::Ack(Ack {
                    delivery_tag,
                    multiple,
                })
                | Request::Nack(Nack {
                    delivery_tag,
                    multiple,
                    ..
                }) if delivery_tag
                    .is_none_or(|named| tag == named || (multiple && tag < named)) =>
                {
                    *work = Work::Settled;
                }
                Request::Rollback if *work == Work::Settled => *work = Work::Started,
                _ => {}
            }
        }
        Ok(())
    }

    fn finish(&mut self, u: &mut Unstructured, at: usize) -> Result<()> {
        let Channel { receiver, work, .. } = &mut self.channels[at];
        if let Ok((&tag, work)) = u.choose_iter(work.iter_mut()) {
            match receiver
                .ticket(tag)
                .map(|ticket| receiver.acknowledge(ticket))
            {
                Some(Ok(())) => assert!(std::mem::replace(work, Work::Finished) != Work::Settled),
                refusal => {
                    assert!(*work == Work::Settled || refusal == Some(Err(Misuse::Recovering)));
                }
            }
        }
        Ok(())
    }

    fn broker_reads(&mut self) {
        if let Some((at, request)) = self.requests.pop_front() {
            assert_eq!(self.broker_handles(at, request), Ok(()), "{request:?}");
            self.events.push_back((at, Event::Reply(request)));
        }
    }

    fn broker_handles(&mut self, at: usize, request: Request) -> Result<(), Violation> {
        let mut all = Released::new();
        let released = |delivery: Delivery, outcome| all.push((delivery.tag.to_wire(), outcome));
        let result = self.channels[at]
            .sender
            .within(&mut self.broker_budget, |sender| {
                match request {
                    Request::Qos(qos) => sender.on_qos(qos).map(drop)?,
                    Request::Consume(id, mode, queue) => {
                        sender.on_consume(id, mode, queue).map(drop)?;
                    }
                    Request::Cancel(id) => sender.on_cancel(id),
                    Request::Ack(ack) => sender.on_ack(ack, released)?,
                    Request::Nack(nack) => sender.on_nack(nack, released)?,
                    Request::Recover => sender.on_recover(Recover { requeue: true }, released)?,
                    Request::Flow(flow) => sender.on_flow(flow)?,
                    Request::Select => sender.on_tx_select(),
                    Request::Commit => sender.on_tx_commit(released)?,
                    Request::Rollback => sender.on_tx_rollback()?,
                }
                Ok(())
            });
        all.sort_by_key(|&(tag, _)| tag);
        let got = result
            .map(|()| all)
            .map_err(|violation: Violation| violation.code().to_wire());
        assert_eq!(got, self.model_handles(at, request), "{request:?}");
        result
    }

    fn model_handles(&mut self, at: usize, request: Request) -> Result<Released, u16> {
        let wire = |tag: Option<DeliveryTag>| tag.map_or(0, DeliveryTag::to_wire);
        let rabbitmq = matches!(self.product, Product::RabbitMq | Product::RabbitMq43);
        let channel = &mut self.model.channels[at];
        match request {
            Request::Qos(qos) => self.model.qos(at, qos)?,
            Request::Consume(id, mode, queue) => {
                self.model.consume(at, id.0.into(), mode, queue)?;
            }
            Request::Cancel(id) => channel.cancel(id.0.into()),
            Request::Ack(ack) => {
                return channel.settle(wire(ack.delivery_tag), ack.multiple, Outcome::Acked);
            }
            Request::Nack(nack) => {
                let outcome = if nack.requeue {
                    Outcome::Requeued
                } else {
                    Outcome::Discarded
                };
                return channel.settle(wire(nack.delivery_tag), nack.multiple, outcome);
            }
            Request::Recover => return Ok(channel.recover()),
            Request::Flow(Flow { active: false }) if rabbitmq => return Err(540),
            Request::Flow(flow) => channel.paused = !flow.active,
            Request::Select => channel.transactional = true,
            Request::Commit | Request::Rollback if !channel.transactional => return Err(406),
            Request::Commit => return Ok(channel.commit()),
            Request::Rollback => channel.rollback(),
        }
        Ok(vec![])
    }

    fn deliver(&mut self, at: usize, id: ConsumerId, size: BodySize) {
        let (index, model) = (id.0.into(), &self.model.channels[at]);
        let has_room = !model.needs_acks(index) || model.unacked.len() < S::CAPACITY;
        let expected = has_room && self.model.admits(at, index, size.0);
        self.channels[at]
            .sender
            .within(&mut self.broker_budget, |sender| {
                assert_eq!(sender.allowance(id), self.model.allowance(at, index));
                assert_eq!(sender.can_send(id, size).is_ok(), expected);
                let (tag, before) = (sender.next_tag(), sender.clone());
                assert_eq!(
                    sender.sent_deliver(id, tag, size),
                    before.can_send(id, size).map_err(Into::into)
                );
                if expected {
                    self.model.channels[at].deliver(Some(index), size.0);
                    self.events.push_back((at, Event::Deliver(id, tag, size)));
                } else {
                    assert_eq!(*sender, before);
                }
            });
    }

    fn get(&mut self, at: usize) {
        let (sender, model) = (&mut self.channels[at].sender, &mut self.model.channels[at]);
        let (tag, has_room) = (sender.next_tag(), model.unacked.len() < S::CAPACITY);
        assert_eq!(sender.sent_get_ok(tag, AckMode::Manual).is_ok(), has_room);
        if has_room {
            model.deliver(None, 0);
            self.events.push_back((at, Event::GetOk(tag)));
        }
    }

    fn client_reads(&mut self) {
        let Some((at, event)) = self.events.pop_front() else {
            return;
        };
        let Channel { receiver, work, .. } = &mut self.channels[at];
        receiver.within(&mut self.client_budget, |receiver| match event {
            Event::Deliver(id, tag, size) => {
                assert_eq!(receiver.on_deliver(id, tag), Ok(()));
                assert_eq!(receiver.on_content_header(size), Ok(()));
            }
            Event::GetOk(tag) => assert_eq!(receiver.on_get_ok(tag, AckMode::Manual), Ok(())),
            Event::Reply(Request::Qos(_)) => receiver.on_qos_ok(),
            Event::Reply(Request::Cancel(id)) => receiver.on_cancel_ok(id),
            Event::Reply(Request::Flow(flow)) => receiver.on_flow_ok(flow),
            Event::Reply(Request::Recover) => {
                receiver.on_recover_ok(|delivery, _| assert!(work.remove(&delivery.tag).is_some()));
            }
            Event::Reply(_) => {}
        });
        for delivery in receiver.deliveries() {
            work.entry(delivery.tag).or_insert(Work::Started);
        }
    }

    fn drain(&mut self) {
        while !self.requests.is_empty() || !self.events.is_empty() {
            self.broker_reads();
            self.client_reads();
        }
    }

    fn compare_when_quiet(&mut self, at: usize, id: ConsumerId, size: BodySize) {
        self.drain();
        let (
            Channel {
                sender,
                receiver,
                lenient,
                ..
            },
            index,
        ) = (&mut self.channels[at], id.0.into());
        let model = &self.model.channels[at];
        assert!(
            sender
                .deliveries()
                .map(|delivery| delivery.tag.to_wire())
                .eq(model.unacked.iter().map(|delivery| delivery.tag))
        );
        assert!(receiver.deliveries().eq(sender.deliveries()));
        assert_eq!(
            sender.outstanding(),
            u32::try_from(model.unacked.len()).unwrap()
        );
        assert_eq!(
            (receiver.outstanding(), receiver.outstanding_for(id)),
            (sender.outstanding(), sender.outstanding_for(id))
        );

        // One more delivery, to a copy, is a violation just when the model would have held it back.
        receiver
            .clone()
            .within(&mut self.client_budget.clone(), |receiver| {
                assert_eq!(receiver.allowance(id), self.model.allowance(at, index));
                if model.needs_acks(index) && model.unacked.len() < S::CAPACITY {
                    let verdict = receiver
                        .on_deliver(id, sender.next_tag())
                        .and(receiver.on_content_header(size));
                    assert!(
                        verdict.is_ok() == self.model.admits(at, index, size.0)
                            || (verdict.is_ok() && *lenient)
                    );
                }
            });
    }

    /// Replaces a channel, and rebuilds its limits on the new one.
    fn reopen(&mut self, at: usize) {
        self.drain();
        let before = self.limits(at);
        let Channel {
            sender,
            receiver,
            work,
            lenient,
        } = &mut self.channels[at];
        *lenient = false;
        let mut requeued = Released::new();
        sender.within(&mut self.broker_budget, |sender| {
            sender.on_close(|delivery, outcome| requeued.push((delivery.tag.to_wire(), outcome)));
        });
        assert_eq!(requeued, self.model.channels[at].close());
        receiver.within(&mut self.client_budget, |receiver| {
            receiver.sent_close(|delivery, _| assert!(work.remove(&delivery.tag).is_some()));
        });
        assert!(work.is_empty());

        let steps: Vec<_> = receiver.rebuild().collect();
        (*sender, *receiver) = (Sender::new(self.product.dialect()), receiver.successor());
        for step in steps {
            let request = match step {
                Step::TxSelect => Request::Select,
                Step::Flow(flow) => Request::Flow(flow),
                Step::Qos(qos) => Request::Qos(qos),
                Step::Consume(id, mode, queue) => Request::Consume(id, mode, queue),
            };
            // A stream's consumer can be updated to "unlimited", but cannot start that way.
            let result = self.client_sends(at, request);
            if result.is_err()
                && self.product == Product::Custom
                && matches!(step, Step::Consume(_, _, QueueKind::Stream))
            {
                return;
            }
            assert_eq!(result, Ok(()), "{step:?}");
            self.requests.push_back((at, request));
        }
        self.drain();
        assert_eq!(self.limits(at), before);
    }

    fn limits(&mut self, at: usize) -> impl PartialEq + std::fmt::Debug + use<S> {
        let scopes = [
            LimitScope::Consumer,
            LimitScope::Channel,
            LimitScope::Connection,
        ];
        self.channels[at]
            .receiver
            .within(&mut self.client_budget, |receiver| {
                CONSUMERS.map(|id| scopes.map(|scope| receiver.limit(id, scope)))
            })
    }
}

//! A broker written the plain way: lists, linear searches, and a branch for each product.

use amqp091_qos::{AckMode, Allowance, Dialect, Outcome, Prefetch, Qos, QueueKind, Support};

#[derive(Clone, Copy, Debug, PartialEq, arbitrary::Arbitrary)]
pub enum Product {
    Specification,
    RabbitMq,
    RabbitMq43,
    /// A user's own dialect, with a default and limits that reach running consumers.
    Custom,
}

impl Product {
    pub fn dialect(self) -> Dialect {
        match self {
            Self::Specification => Dialect::SPECIFICATION,
            Self::RabbitMq => Dialect::RABBITMQ,
            Self::RabbitMq43 => Dialect::RABBITMQ_4_3,
            Self::Custom => {
                let mut dialect = Dialect::RABBITMQ;
                dialect.default_prefetch = Prefetch::from_wire(2);
                dialect.fixed_at_consume = false;
                dialect.consumer_limit_erases_channel_limit = false;
                dialect.full_channel_holds_no_ack = false;
                dialect.pause = Support::Supported;
                dialect
            }
        }
    }
}

/// A count and a size, as on the wire.
type Limit = (u16, u32);

#[derive(Clone, Copy)]
struct Consumer {
    serial: u32,
    no_ack: bool,
    queue: QueueKind,
    count: u16,
}

pub struct Unacked {
    pub tag: u64,
    size: u64,
    /// The consumer's serial, or 0 for a get.
    serial: u32,
    shared: bool,
    held: Option<Outcome>,
}

#[derive(Default)]
pub struct Channel {
    consumers: [Option<Consumer>; 3],
    next_count: Option<u16>,
    limit: Limit,
    pub unacked: Vec<Unacked>,
    pub last_tag: u64,
    pub transactional: bool,
    pub paused: bool,
}

pub struct Model {
    product: Product,
    limit: Limit,
    serial: u32,
    pub channels: [Channel; 2],
}

pub type Released = Vec<(u64, Outcome)>;

impl Model {
    pub fn new(product: Product) -> Self {
        Self {
            product,
            limit: (0, 0),
            serial: 0,
            channels: Default::default(),
        }
    }

    fn queue(&self, queue: QueueKind) -> QueueKind {
        if self.product == Product::Specification {
            QueueKind::Classic
        } else {
            queue
        }
    }

    pub fn qos(&mut self, channel: usize, qos: Qos) -> Result<(), u16> {
        let limit = (qos.prefetch_count.to_wire(), qos.prefetch_size.to_wire());
        let channel = &mut self.channels[channel];
        match (self.product, qos.global) {
            (Product::Specification, false) => channel.limit = limit,
            (Product::Specification, true) => self.limit = limit,
            _ if limit.1 != 0 => return Err(540),
            (Product::RabbitMq | Product::Custom, true) => channel.limit = limit,
            (Product::RabbitMq | Product::RabbitMq43, _) => {
                (channel.next_count, channel.limit) = (Some(limit.0), (0, 0));
            }
            (Product::Custom, false) => {
                channel.next_count = Some(limit.0);
                for consumer in channel.consumers.iter_mut().flatten() {
                    consumer.count = limit.0;
                }
            }
        }
        Ok(())
    }

    pub fn consume(
        &mut self,
        channel: usize,
        id: usize,
        mode: AckMode,
        queue: QueueKind,
    ) -> Result<(), u16> {
        let (queue, no_ack) = (self.queue(queue), mode == AckMode::NoAck);
        let channel = &mut self.channels[channel];
        let count = channel
            .next_count
            .unwrap_or(if self.product == Product::Custom {
                2
            } else {
                0
            });
        match queue {
            _ if channel.consumers[id].is_some() => return Err(530),
            QueueKind::Stream if count == 0 => return Err(406),
            QueueKind::Stream if no_ack => return Err(540),
            QueueKind::Stream | QueueKind::Quorum if channel.limit.0 != 0 => return Err(540),
            _ => self.serial += 1,
        }
        channel.consumers[id] = Some(Consumer {
            serial: self.serial,
            no_ack,
            queue,
            count,
        });
        Ok(())
    }

    /// Each limit on a consumer, with the sizes of the deliveries that it counts.
    fn windows(&self, channel: usize, consumer: Consumer) -> Vec<(Limit, Vec<u64>)> {
        let channel = &self.channels[channel];
        let shared = |channel: &Channel| -> Vec<u64> {
            channel
                .unacked
                .iter()
                .filter(|d| d.shared)
                .map(|d| d.size)
                .collect()
        };
        let own = channel
            .unacked
            .iter()
            .filter(|d| d.serial == consumer.serial)
            .map(|d| d.size)
            .collect();
        match (consumer.no_ack, consumer.queue, consumer.count) {
            (true, QueueKind::Classic, _) if self.product == Product::RabbitMq => {
                vec![(channel.limit, shared(channel))]
            }
            (true, ..) => vec![],
            (false, QueueKind::Classic, count) => {
                vec![
                    ((count, 0), own),
                    (channel.limit, shared(channel)),
                    (self.limit, self.channels.iter().flat_map(shared).collect()),
                ]
            }
            (false, QueueKind::Quorum, 0) => vec![((2000, 0), own)],
            (false, _, count) => vec![((count, 0), own)],
        }
    }

    pub fn admits(&self, channel: usize, id: usize, size: u64) -> bool {
        let fits = |((count, octets), sizes): (Limit, Vec<u64>)| {
            (count == 0 || sizes.len() < count.into())
                && (octets == 0
                    || sizes.is_empty()
                    || sizes.iter().sum::<u64>() + size <= octets.into())
        };
        !self.channels[channel].paused
            && self.channels[channel].consumers[id]
                .is_some_and(|consumer| self.windows(channel, consumer).into_iter().all(fits))
    }

    pub fn allowance(&self, channel: usize, id: usize) -> Allowance {
        let Some(consumer) =
            self.channels[channel].consumers[id].filter(|_| self.admits(channel, id, 1))
        else {
            return Allowance::Limited(0);
        };
        let windows = self.windows(channel, consumer).into_iter();
        let limited = windows.filter(|((count, _), _)| *count != 0 && !consumer.no_ack);
        let room = limited.map(|((count, _), sizes)| count - u16::try_from(sizes.len()).unwrap());
        room.min().map_or(Allowance::Unlimited, Allowance::Limited)
    }
}

impl Channel {
    pub fn cancel(&mut self, id: usize) {
        self.consumers[id] = None;
    }

    pub fn needs_acks(&self, id: usize) -> bool {
        self.consumers[id].is_some_and(|consumer| !consumer.no_ack)
    }

    /// A delivery to a consumer, or for a get.
    pub fn deliver(&mut self, id: Option<usize>, size: u64) {
        self.last_tag += 1;
        let (serial, shared) = match id.and_then(|id| self.consumers[id]) {
            Some(consumer) if consumer.no_ack => return,
            Some(consumer) => (consumer.serial, consumer.queue == QueueKind::Classic),
            None => (0, false),
        };
        self.unacked.push(Unacked {
            tag: self.last_tag,
            size,
            serial,
            shared,
            held: None,
        });
    }

    pub fn settle(&mut self, tag: u64, multiple: bool, outcome: Outcome) -> Result<Released, u16> {
        let all = tag == 0 && multiple;
        if !all
            && !self
                .unacked
                .iter()
                .any(|d| d.tag == tag && d.held.is_none())
        {
            return Err(406);
        }
        for delivery in &mut self.unacked {
            if all || delivery.tag == tag || (multiple && delivery.tag < tag) {
                delivery.held.get_or_insert(outcome);
            }
        }
        Ok(if self.transactional {
            vec![]
        } else {
            self.commit()
        })
    }

    fn release(&mut self, outcome: impl Fn(&Unacked) -> Option<Outcome>) -> Released {
        let released = self
            .unacked
            .iter()
            .filter_map(|d| Some((d.tag, outcome(d)?)))
            .collect();
        self.unacked.retain(|d| outcome(d).is_none());
        released
    }

    pub fn commit(&mut self) -> Released {
        self.release(|d| d.held)
    }

    pub fn rollback(&mut self) {
        self.unacked.iter_mut().for_each(|d| d.held = None);
    }

    pub fn recover(&mut self) -> Released {
        self.release(|d| d.held.is_none().then_some(Outcome::Requeued))
    }

    pub fn close(&mut self) -> Released {
        std::mem::take(self).release(|_| Some(Outcome::Requeued))
    }
}

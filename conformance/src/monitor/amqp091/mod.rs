//! Follows an AMQP 0-9-1 connection, with a client's ledger for each channel.

mod channel;
mod consumer;

use alloc::{collections::BTreeMap, string::String};

use amqp091_qos::{
    BodySize, ConnectionBudget, Dialect, Limit as Limits, QueueKind, Support, Table,
    wire::{self, DecodeErrorKind, Decoded, FieldValue, Frame, MaxSize, Method, MethodId, Other},
};

use super::{
    Kind, PerSide, Protocol, Side,
    journal::Journal,
    search::{self, Probe},
    stream::{self, Step},
};
use channel::Channel;

/// How many declared queues are remembered. The kind of any other is unknown, which is safe.
const MAX_QUEUES: usize = 1000;

/// What the channels of a connection share.
#[derive(Debug)]
struct Shared {
    /// `None` until `connection.start` or the caller says.
    dialect: Option<Dialect>,
    budget: ConnectionBudget,
    queues: BTreeMap<String, QueueKind>,
    /// Which sides have had frames go unread.
    lost: PerSide<bool>,
}

impl Shared {
    /// The dialect for a ledger. It refuses no method, since a broker that does will be seen to
    /// close the channel.
    fn ledger_dialect(&self) -> Dialect {
        let mut dialect = self.dialect.unwrap_or(Dialect::RABBITMQ);
        dialect.prefetch_size = Support::Supported;
        dialect.pause = Support::Supported;
        dialect.recover_without_requeue = Support::Supported;
        dialect
    }
}

#[derive(Debug)]
pub(super) struct Follower {
    shared: Shared,
    channels: BTreeMap<u16, Channel>,
    closed: bool,
}

impl Follower {
    pub fn new(journal: &Journal) -> Self {
        Self {
            shared: Shared {
                dialect: journal.options.dialect,
                budget: ConnectionBudget::new(),
                queues: BTreeMap::new(),
                lost: PerSide::default(),
            },
            channels: BTreeMap::new(),
            closed: false,
        }
    }

    fn method(&mut self, from: Side, number: u16, method: &Method<'_>, journal: &mut Journal) {
        match (from, method) {
            (_, Method::Other(other)) => self.other(from, other, journal),
            (_, Method::ConnectionClose(_) | Method::ConnectionCloseOk) => {
                self.close(journal);
            }
            (_, Method::ChannelCloseOk) => self.replace(number, None, journal),
            (Side::Client, Method::ChannelOpen) => {
                let channel = Channel::opened(number, &self.shared);
                self.replace(number, Some(channel), journal);
            }
            // The channel's close and its reopening went unread.
            (Side::Server, Method::ChannelOpenOk)
                if !(self.channels.get_mut(&number)).is_some_and(Channel::confirm_open) =>
            {
                self.replace(number, None, journal);
            }
            (Side::Server, Method::Deliver(_)) if self.closed => journal.count_delivery(from),
            _ if self.closed => {}
            _ => (self.channels.entry(number))
                .or_insert_with(|| Channel::joined(number, &self.shared))
                .method(from, method, &mut self.shared, journal),
        }
        if self.shared.budget.in_force() != Limits::NONE {
            for channel in self.channels.values_mut() {
                channel.observe_all(&mut self.shared, journal);
            }
        }
    }

    fn other(&mut self, from: Side, other: &Other<'_>, journal: &mut Journal) {
        if other.id == MethodId::BASIC_PUBLISH {
            journal.count_delivery(from);
        } else if let Ok(Some(declared)) = other.declared_queue() {
            if declared.kind != QueueKind::Unknown && self.shared.queues.len() < MAX_QUEUES {
                (self.shared.queues).insert(declared.queue.as_str().into(), declared.kind);
            }
        } else if self.shared.dialect.is_none() {
            self.shared.dialect = announced_dialect(other);
        }
    }

    fn close(&mut self, journal: &mut Journal) {
        self.closed = true;
        while let Some((_, mut channel)) = self.channels.pop_first() {
            channel.close(&mut self.shared, journal);
        }
    }

    fn replace(&mut self, number: u16, with: Option<Channel>, journal: &mut Journal) {
        let old = match with {
            Some(channel) => self.channels.insert(number, channel),
            None => self.channels.remove(&number),
        };
        if let Some(mut old) = old {
            old.close(&mut self.shared, journal);
        }
    }
}

/// The dialect that a `connection.start` announces.
fn announced_dialect(method: &Other<'_>) -> Option<Dialect> {
    if !method.per_consumer_qos().ok()?? {
        return Some(Dialect::SPECIFICATION);
    }
    let properties = method.server_properties().ok()??;
    let mut dialect = Dialect::RABBITMQ;
    match text(properties, "product") {
        Some("LavinMQ") => {
            dialect.fixed_at_consume = false;
            dialect.consumer_limit_erases_channel_limit = false;
        }
        Some("RabbitMQ") if text(properties, "version").and_then(release) >= Some((4, 3)) => {
            dialect = Dialect::RABBITMQ_4_3;
        }
        _ => {}
    }
    Some(dialect)
}

fn text<'a>(table: Table<'a>, name: &str) -> Option<&'a str> {
    match table.get(name) {
        Ok(Some(FieldValue::LongStr(text))) => core::str::from_utf8(text).ok(),
        _ => None,
    }
}

fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

impl stream::Follower for Follower {
    const PROBE: Probe = search::amqp091;

    fn read(&mut self, from: Side, input: &[u8], journal: &mut Journal) -> Step {
        let (head, used) = match wire::decode_head(input, MaxSize::ANY) {
            Ok(Decoded::Complete { value, used }) => (value, used),
            Ok(Decoded::NeedMore(_)) => return Step::NeedMore,
            // 4.2.2: a server refuses a version by naming its own.
            Err(error) if matches!(error.kind(), DecodeErrorKind::UnsupportedVersion(_)) => {
                return Step::Frame(wire::PROTOCOL_HEADER.len());
            }
            Err(error) => {
                let section = "AMQP 0-9-1 section 4.2";
                journal.accuse(Kind::Malformed, from, None, section, error);
                return Step::Broken;
            }
        };
        match &head.frame {
            Frame::Method { channel, method } => self.method(from, *channel, method, journal),
            Frame::Header { channel, header } if from == Side::Server => {
                if let Some(channel) = self.channels.get_mut(channel) {
                    channel.content(BodySize(header.body_size), &mut self.shared, journal);
                }
            }
            _ => {}
        }
        Step::Frame(used.saturating_add(head.remaining))
    }

    fn protocol(&self) -> Protocol {
        Protocol::Amqp091
    }

    fn lose(&mut self, from: Side, journal: &mut Journal) {
        *self.shared.lost.of_mut(from) = true;
        self.shared.budget = ConnectionBudget::new();
        for channel in self.channels.values_mut() {
            channel.lose(&self.shared, journal);
        }
    }

    fn finish(mut self, journal: &mut Journal) {
        self.close(journal);
    }
}

//! Follows an AMQP 0-9-1 connection, with a client's ledger for each channel.

mod channel;
mod confirms;
mod consumer;
mod remarks;
mod shared;

use alloc::{boxed::Box, collections::BTreeMap};

use amqp091_qos::{
    BodySize, ConnectionBudget, Limit as Limits, QueueKind,
    wire::{self, DecodeErrorKind, Decoded, Frame, MaxSize, Method, MethodId, Other},
};

use super::{
    finding::Kind,
    journal::Journal,
    options::{PerSide, Protocol, Side},
    report::Scope,
    shape::{self, Probe},
    stream::{self, Step},
};
use channel::Channel;
use shared::{Declared, Shared};

/// How many declared queues are remembered. The kind of any other is unknown, which is safe.
const MAX_QUEUES: usize = 1000;

#[derive(Clone, Debug)]
pub(super) struct Follower {
    shared: Shared,
    channels: BTreeMap<u16, Box<Channel>>,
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
            (_, Method::Other(other)) => self.other(from, number, other, journal),
            (_, Method::ConnectionClose(close)) => {
                remarks::close(from, Scope::Connection, close, journal);
                self.close(journal);
            }
            (_, Method::ConnectionCloseOk) => {
                journal.close(from, Scope::Connection, None);
                self.close(journal);
            }
            (_, Method::ChannelCloseOk) => self.replace(number, None, journal),
            (Side::Client, Method::ChannelOpen) => {
                let channel = Channel::opened(number, &self.shared);
                self.replace(number, Some(channel), journal);
            }
            // The channel's close and its reopening went unread.
            (Side::Server, Method::ChannelOpenOk)
                if !(self.channels.get_mut(&number))
                    .is_some_and(|channel| channel.confirm_open()) =>
            {
                self.replace(number, None, journal);
            }
            (Side::Server, Method::Deliver(_)) if self.closed => journal.count_delivery(from),
            _ if self.closed => {}
            _ => (self.channels.entry(number))
                .or_insert_with(|| Box::new(Channel::joined(number, &self.shared)))
                .method(from, method, &mut self.shared, journal),
        }
        if self.shared.budget.in_force() != Limits::NONE {
            for channel in self.channels.values_mut() {
                channel.observe_all(&mut self.shared, journal);
            }
        }
    }

    fn other(&mut self, from: Side, number: u16, other: &Other<'_>, journal: &mut Journal) {
        remarks::blocking(other, journal);
        if other.id == MethodId::BASIC_PUBLISH {
            match self
                .channels
                .get_mut(&number)
                .filter(|_| from == Side::Client)
            {
                Some(channel) => channel.publish(journal),
                None => journal.count_delivery(from),
            }
        } else if let Ok(Some(declared)) = other.declared_queue() {
            let (queue, kind) = (declared.queue.as_str(), declared.kind);
            let single_active = remarks::is_single_active(other, queue);
            if (single_active || kind != QueueKind::Unknown)
                && self.shared.queues.len() < MAX_QUEUES
            {
                (self.shared.queues).insert(
                    queue.into(),
                    Declared {
                        kind,
                        single_active,
                    },
                );
            }
        } else if self.shared.dialect.is_none() {
            self.shared.dialect = other.dialect().ok().flatten();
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
            Some(channel) => self.channels.insert(number, Box::new(channel)),
            None => self.channels.remove(&number),
        };
        if let Some(mut old) = old {
            old.close(&mut self.shared, journal);
        }
    }
}

impl stream::Follower for Follower {
    const PROBE: Probe = shape::amqp091;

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

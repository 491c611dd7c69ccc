//! The methods that start and end consumers, deliveries and channels.

use crate::{AckMode, DeliveryTag, ReplyCode, ShortStr};

/// The entries of a field table as they are on the wire, without the length before them. They are
/// carried unchecked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Table<'a>(pub &'a [u8]);

/// `basic.consume`: starts a consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Consume<'a> {
    /// The queue to take from.
    pub queue: ShortStr<'a>,
    /// The consumer's name. If it is empty the server picks one.
    pub consumer_tag: ShortStr<'a>,
    /// Leaves out what this connection published.
    pub no_local: bool,
    /// Deliveries count as acknowledged when they are sent.
    pub no_ack: bool,
    /// Keeps other consumers off the queue.
    pub exclusive: bool,
    /// Asks for no `basic.consume-ok`.
    pub no_wait: bool,
    /// Options that the broker defines.
    pub arguments: Table<'a>,
}

impl Consume<'_> {
    /// `no_ack`, as the machines take it.
    #[must_use]
    pub const fn ack_mode(&self) -> AckMode {
        AckMode::from_no_ack(self.no_ack)
    }
}

/// `basic.cancel`: ends a consumer. What it was sent stays outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Cancel<'a> {
    /// The consumer's name.
    pub consumer_tag: ShortStr<'a>,
    /// Asks for no `basic.cancel-ok`.
    pub no_wait: bool,
}

/// `basic.deliver`: a message for a consumer. Its content follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Deliver<'a> {
    /// The consumer's name.
    pub consumer_tag: ShortStr<'a>,
    /// The number to acknowledge.
    pub delivery_tag: DeliveryTag,
    /// The message may have been delivered before.
    pub redelivered: bool,
    /// Where the message was published.
    pub exchange: ShortStr<'a>,
    /// The key that it was published with.
    pub routing_key: ShortStr<'a>,
}

/// `basic.get`: asks for one message, outside every window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Get<'a> {
    /// The queue to take from.
    pub queue: ShortStr<'a>,
    /// The message counts as acknowledged when it is sent.
    pub no_ack: bool,
}

impl Get<'_> {
    /// `no_ack`, as the machines take it.
    #[must_use]
    pub const fn ack_mode(&self) -> AckMode {
        AckMode::from_no_ack(self.no_ack)
    }
}

/// `basic.get-ok`: the message that [`Get`] asked for. Its content follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct GetOk<'a> {
    /// The number to acknowledge.
    pub delivery_tag: DeliveryTag,
    /// The message may have been delivered before.
    pub redelivered: bool,
    /// Where the message was published.
    pub exchange: ShortStr<'a>,
    /// The key that it was published with.
    pub routing_key: ShortStr<'a>,
    /// How many messages the queue still holds.
    pub message_count: u32,
}

/// `channel.flow` or `channel.flow-ok`: a switch on all of a channel's consumers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Flow {
    /// False pauses and true resumes.
    pub active: bool,
}

/// `channel.close` or `connection.close`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Close<'a> {
    /// Why, as a number.
    pub reply_code: ReplyCode,
    /// Why, in words.
    pub reply_text: ShortStr<'a>,
    /// The class of the method at fault, or 0.
    pub class_id: u16,
    /// The method at fault, or 0.
    pub method_id: u16,
}

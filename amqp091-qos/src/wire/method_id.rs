//! The numbers and names of methods.

use core::fmt;

pub(super) const CONNECTION_CLASS: u16 = 10;
pub(super) const BASIC_CLASS: u16 = 60;

/// Which method a frame holds. It displays as its name, or as its numbers if it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MethodId {
    /// The class, such as 60 for `basic`.
    pub class_id: u16,
    /// The method within the class.
    pub method_id: u16,
}

impl MethodId {
    /// `basic.publish`.
    pub const BASIC_PUBLISH: Self = Self::new(60, 40);
    /// `connection.start`.
    pub const CONNECTION_START: Self = Self::new(10, 10);
    pub(super) const CONNECTION_CLOSE: Self = Self::new(10, 50);
    pub(super) const CONNECTION_CLOSE_OK: Self = Self::new(10, 51);
    pub(super) const CHANNEL_OPEN: Self = Self::new(20, 10);
    pub(super) const CHANNEL_OPEN_OK: Self = Self::new(20, 11);
    pub(super) const CHANNEL_FLOW: Self = Self::new(20, 20);
    pub(super) const CHANNEL_FLOW_OK: Self = Self::new(20, 21);
    pub(super) const CHANNEL_CLOSE: Self = Self::new(20, 40);
    pub(super) const CHANNEL_CLOSE_OK: Self = Self::new(20, 41);
    pub(super) const QUEUE_DECLARE: Self = Self::new(50, 10);
    pub(super) const BASIC_QOS: Self = Self::new(60, 10);
    pub(super) const BASIC_QOS_OK: Self = Self::new(60, 11);
    pub(super) const BASIC_CONSUME: Self = Self::new(60, 20);
    pub(super) const BASIC_CONSUME_OK: Self = Self::new(60, 21);
    pub(super) const BASIC_CANCEL: Self = Self::new(60, 30);
    pub(super) const BASIC_CANCEL_OK: Self = Self::new(60, 31);
    pub(super) const BASIC_DELIVER: Self = Self::new(60, 60);
    pub(super) const BASIC_GET: Self = Self::new(60, 70);
    pub(super) const BASIC_GET_OK: Self = Self::new(60, 71);
    pub(super) const BASIC_GET_EMPTY: Self = Self::new(60, 72);
    pub(super) const BASIC_ACK: Self = Self::new(60, 80);
    pub(super) const BASIC_REJECT: Self = Self::new(60, 90);
    pub(super) const BASIC_RECOVER_ASYNC: Self = Self::new(60, 100);
    pub(super) const BASIC_RECOVER: Self = Self::new(60, 110);
    pub(super) const BASIC_RECOVER_OK: Self = Self::new(60, 111);
    pub(super) const BASIC_NACK: Self = Self::new(60, 120);
    pub(super) const CONFIRM_SELECT: Self = Self::new(85, 10);
    pub(super) const CONFIRM_SELECT_OK: Self = Self::new(85, 11);
    pub(super) const TX_SELECT: Self = Self::new(90, 10);
    pub(super) const TX_SELECT_OK: Self = Self::new(90, 11);
    pub(super) const TX_COMMIT: Self = Self::new(90, 20);
    pub(super) const TX_COMMIT_OK: Self = Self::new(90, 21);
    pub(super) const TX_ROLLBACK: Self = Self::new(90, 30);
    pub(super) const TX_ROLLBACK_OK: Self = Self::new(90, 31);

    /// The method with these numbers.
    #[must_use]
    pub const fn new(class_id: u16, method_id: u16) -> Self {
        Self {
            class_id,
            method_id,
        }
    }

    /// The name, such as `basic.publish`, of a method of the specification or RabbitMQ's extensions.
    #[must_use]
    pub const fn name(self) -> Option<&'static str> {
        Some(match (self.class_id, self.method_id) {
            (10, 10) => "connection.start",
            (10, 11) => "connection.start-ok",
            (10, 20) => "connection.secure",
            (10, 21) => "connection.secure-ok",
            (10, 30) => "connection.tune",
            (10, 31) => "connection.tune-ok",
            (10, 40) => "connection.open",
            (10, 41) => "connection.open-ok",
            (10, 50) => "connection.close",
            (10, 51) => "connection.close-ok",
            (10, 60) => "connection.blocked",
            (10, 61) => "connection.unblocked",
            (10, 70) => "connection.update-secret",
            (10, 71) => "connection.update-secret-ok",
            (20, 10) => "channel.open",
            (20, 11) => "channel.open-ok",
            (20, 20) => "channel.flow",
            (20, 21) => "channel.flow-ok",
            (20, 40) => "channel.close",
            (20, 41) => "channel.close-ok",
            (30, 10) => "access.request",
            (30, 11) => "access.request-ok",
            (40, 10) => "exchange.declare",
            (40, 11) => "exchange.declare-ok",
            (40, 20) => "exchange.delete",
            (40, 21) => "exchange.delete-ok",
            (40, 30) => "exchange.bind",
            (40, 31) => "exchange.bind-ok",
            (40, 40) => "exchange.unbind",
            (40, 51) => "exchange.unbind-ok",
            (50, 10) => "queue.declare",
            (50, 11) => "queue.declare-ok",
            (50, 20) => "queue.bind",
            (50, 21) => "queue.bind-ok",
            (50, 30) => "queue.purge",
            (50, 31) => "queue.purge-ok",
            (50, 40) => "queue.delete",
            (50, 41) => "queue.delete-ok",
            (50, 50) => "queue.unbind",
            (50, 51) => "queue.unbind-ok",
            (60, 10) => "basic.qos",
            (60, 11) => "basic.qos-ok",
            (60, 20) => "basic.consume",
            (60, 21) => "basic.consume-ok",
            (60, 30) => "basic.cancel",
            (60, 31) => "basic.cancel-ok",
            (60, 40) => "basic.publish",
            (60, 50) => "basic.return",
            (60, 60) => "basic.deliver",
            (60, 70) => "basic.get",
            (60, 71) => "basic.get-ok",
            (60, 72) => "basic.get-empty",
            (60, 80) => "basic.ack",
            (60, 90) => "basic.reject",
            (60, 100) => "basic.recover-async",
            (60, 110) => "basic.recover",
            (60, 111) => "basic.recover-ok",
            (60, 120) => "basic.nack",
            (85, 10) => "confirm.select",
            (85, 11) => "confirm.select-ok",
            (90, 10) => "tx.select",
            (90, 11) => "tx.select-ok",
            (90, 20) => "tx.commit",
            (90, 21) => "tx.commit-ok",
            (90, 30) => "tx.rollback",
            (90, 31) => "tx.rollback-ok",
            _ => return None,
        })
    }

    /// Channel 0 carries the connection class and no other (section 4.2.3).
    #[inline]
    pub(super) const fn belongs_on(self, channel: u16) -> bool {
        (self.class_id == CONNECTION_CLASS) == (channel == 0)
    }
}

impl fmt::Display for MethodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => write!(f, "{}.{}", self.class_id, self.method_id),
        }
    }
}

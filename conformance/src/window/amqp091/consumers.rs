//! A client's end of several consumers on one connection.

use core::num::NonZeroU32;
use core::ops::Range;

use amqp091_qos::{Dialect, Frame, Method, Violation};

use super::consumer::{Client, Consumer, client};
use crate::storage::Storage;
use crate::window::group::{Arrival, Group, Receivers};
use crate::window::row::{List, Plain};
use crate::window::traits::{
    Delivery, DeliveryId, Event, LegState, Means, NotDue, Outcome, SettleError,
};
use crate::window::width::Window;

/// `N` consumers on one connection, as a [`Group`] for [`Sources`](crate::window::Sources).
///
/// Leg 0 consumes on channel 1, leg 1 on channel 2, and so on. A broker refuses a consumer by closing
/// its channel, so this keeps one missing queue from taking the others with it.
///
/// Its frames are the connection's, content included, and a message arrives with its last frame.
/// It opens its channels, and you name the queue in each `basic.consume`. The connection's handshake
/// and its `close-ok` are yours, and so are all other channels, whose frames it ignores. `S` is each
/// consumer's storage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Consumers<S: Storage, const N: usize> {
    client: Client<S::Amqp091, N>,
    dialect: Dialect,
    consumers: [Consumer; N],
    /// For each, whether `channel.open-ok` has come.
    is_open: [bool; N],
}

impl<S: Storage, const N: usize> Consumers<S, N> {
    /// A connection that has just opened, to a broker of this dialect.
    #[must_use]
    pub fn new(dialect: Dialect) -> Self {
        const { assert!(N < 1 << 16, "a connection has at most 65,535 channels") };
        let mut channels = 1..=u16::MAX;
        Self {
            client: client(dialect),
            dialect,
            consumers: [(); N].map(|()| Consumer::new(channels.next().unwrap_or(0), dialect)),
            is_open: [false; N],
        }
    }

    /// Follows a frame on channel 0. Gives the legs' state if it has closed the connection.
    fn govern(&mut self, event: amqp091_qos::Event) -> Option<LegState> {
        let ended = self
            .consumers
            .iter_mut()
            .map(|consumer| consumer.follow(event));
        ended.fold(None, Option::or)
    }
}

fn leg_of(frame: &Frame<'_>) -> Option<usize> {
    frame.channel().checked_sub(1).map(usize::from)
}

impl<S: Storage, const N: usize> Group for Consumers<S, N> {
    type Frame<'a> = Frame<'a>;
    type Violation = Violation;
    type Row<T: Plain> = List<[T; N]>;

    fn row<T: Plain>(&self, value: T) -> Self::Row<T> {
        List::filled(value)
    }

    fn size(&self) -> usize {
        N
    }

    fn span(&self, _: usize) -> Range<usize> {
        0..N
    }

    fn state_of(&self, leg: usize) -> LegState {
        self.consumers
            .get(leg)
            .map_or(LegState::Closed, |consumer| consumer.state)
    }

    fn due_on(&self, leg: usize) -> Option<Frame<'static>> {
        let consumer = self.consumers.get(leg)?;
        let request = match self.client.channel(consumer.channel) {
            None => (!consumer.state.has_ended()).then_some(Method::ChannelOpen),
            Some(_) if *self.is_open.get(leg)? => consumer.request_due(&self.client),
            Some(_) => None,
        };
        let method = request.or_else(|| consumer.answer_due(&self.client))?;
        Some(method.on_channel(consumer.channel))
    }

    fn sent_on(&mut self, frame: &Frame<'_>) -> Result<Option<(usize, Delivery)>, NotDue> {
        let Some(leg) = leg_of(frame) else {
            let event = self.client.sent_frame(*frame, |_| {}).map_err(|_| NotDue)?;
            self.govern(event);
            return Ok(None);
        };
        if let Some(consumer) = self.consumers.get_mut(leg) {
            consumer.sent(&mut self.client, frame)?;
        }
        Ok(None)
    }

    fn disconnect(&mut self, _: usize) {
        (self.client, self.is_open) = (client(self.dialect), [false; N]);
        self.consumers
            .iter_mut()
            .for_each(|consumer| consumer.disconnected(self.dialect));
    }
}

impl<S: Storage, const N: usize> Receivers for Consumers<S, N> {
    fn receive(&mut self, frame: &Frame<'_>) -> Arrival<Violation> {
        let Some(leg) = leg_of(frame) else {
            let event = self.client.on_frame(*frame, |_| {}).strict()?;
            return Ok(self.govern(event).map(|state| (0, Event::Ended(state))));
        };
        let Some((consumer, is_open)) = self.consumers.get_mut(leg).zip(self.is_open.get_mut(leg))
        else {
            return Ok(None);
        };
        *is_open |= matches!(
            frame,
            Frame::Method {
                method: Method::ChannelOpenOk,
                ..
            }
        );
        Ok(consumer
            .on_frame(&mut self.client, frame)?
            .map(|event| (leg, event)))
    }

    fn set_window_of(&mut self, leg: usize, window: Window) -> Means {
        let consumer = self.consumers.get_mut(leg);
        consumer.map_or(Means::NotPossible, |consumer| {
            consumer.set_window::<S, N>(&self.client, window)
        })
    }

    fn set_ceiling_of(&mut self, leg: usize, ceiling: NonZeroU32) -> bool {
        let consumer = self.consumers.get_mut(leg);
        consumer
            .map(|consumer| consumer.set_ceiling::<S>(ceiling))
            .is_some()
    }

    fn settle_on(
        &mut self,
        leg: usize,
        id: DeliveryId,
        outcome: Outcome,
    ) -> Result<(), SettleError> {
        let consumer = self.consumers.get(leg).ok_or(SettleError::NotOpen)?;
        consumer.settle(&mut self.client, id, outcome)
    }

    fn withheld_on(&self, leg: usize) -> usize {
        self.consumers
            .get(leg)
            .map_or(0, |consumer| consumer.withheld(&self.client))
    }

    fn release_on(&mut self, leg: usize) {
        if let Some(consumer) = self.consumers.get_mut(leg) {
            consumer.release_withheld(&self.client);
        }
    }
}

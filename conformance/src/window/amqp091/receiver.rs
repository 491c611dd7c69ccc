//! The client's end of one consumer.

use core::num::NonZeroU32;

use amqp091_qos::{Dialect, Method, Violation};

use super::consumer::{Client, Consumer, client};
use super::lone::{self, CHANNEL, NO_CONTENT};
use crate::storage::Storage;
use crate::window::traits::{
    self, Delivery, DeliveryId, Endpoint, Event, LegState, Means, NotDue, Outcome, SettleError,
};
use crate::window::width::Window;

/// A client with one consumer. It does not consume until its window is open, and always sends
/// `basic.qos` first, on a new channel too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receiver<S: Storage> {
    client: Client<S::Amqp091, 1>,
    dialect: Dialect,
    consumer: Consumer,
}

impl<S: Storage> Receiver<S> {
    /// A channel that has just opened, to a broker of this dialect. Its window is stopped.
    #[must_use]
    pub const fn new(dialect: Dialect) -> Self {
        Self {
            client: client(dialect),
            dialect,
            consumer: Consumer::new(CHANNEL, dialect),
        }
    }

    /// The caller has opened the channel, and a `const` constructor cannot tell the machine so.
    fn open(&mut self) {
        if self.consumer.state == LegState::Opening && self.client.channel(CHANNEL).is_none() {
            let _ = self
                .client
                .sent_frame(lone::frame(Method::ChannelOpen), |_| {});
        }
    }
}

impl<S: Storage> Endpoint for Receiver<S> {
    type Frame<'a> = Method<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Method<'static>> {
        self.consumer.request_due(&self.client).or_else(|| {
            // Closing the channel is the caller's, as opening it was.
            let answer = self.consumer.answer_due(&self.client);
            answer.filter(|method| *method != Method::ChannelCloseOk)
        })
    }

    fn sent(&mut self, method: &Method<'_>) -> Result<Option<Delivery>, NotDue> {
        use Method::{Ack, Cancel, CancelOk, ChannelClose, Consume, Nack, Qos, Reject};
        let is_open = !matches!(self.consumer.state, LegState::Refused | LegState::Closed);
        let is_ours = matches!(
            method,
            Ack(_) | Nack(_) | Reject(_) | Qos(_) | Consume(_) | Cancel(_)
        );
        if is_ours || (is_open && matches!(method, ChannelClose(_) | CancelOk { .. })) {
            self.open();
            self.consumer
                .sent(&mut self.client, &lone::frame(*method))?;
        }
        Ok(None)
    }

    fn disconnected(&mut self) {
        self.client = client(self.dialect);
        self.consumer.disconnected(self.dialect);
    }

    fn leg_state(&self, _: usize) -> LegState {
        self.consumer.state
    }
}

impl<S: Storage> traits::Receiver for Receiver<S> {
    const GRANTS_CREDIT: bool = false;

    fn set_window(&mut self, window: Window) -> Means {
        self.consumer.set_window::<S, 1>(&self.client, window)
    }

    fn on_frame(&mut self, method: &Method<'_>) -> Result<Option<Event<Violation>>, Violation> {
        use Method::{Cancel, CancelOk, ChannelClose, ConsumeOk, Deliver, QosOk};
        // The rest are about publishing, or about the channel.
        if !matches!(
            method,
            Deliver(_) | QosOk | ConsumeOk { .. } | CancelOk { .. } | Cancel(_) | ChannelClose(_)
        ) {
            return Ok(None);
        }
        self.open();
        let event = self
            .consumer
            .on_frame(&mut self.client, &lone::frame(*method));
        if !matches!(method, Deliver(_)) {
            return event;
        }
        event.and(self.consumer.on_frame(&mut self.client, &NO_CONTENT))
    }

    fn settle(&mut self, id: DeliveryId, outcome: Outcome) -> Result<(), SettleError> {
        self.consumer.settle(&mut self.client, id, outcome)
    }

    fn set_ceiling(&mut self, ceiling: NonZeroU32) -> bool {
        self.consumer.set_ceiling::<S>(ceiling);
        true
    }

    fn withheld(&self) -> usize {
        self.consumer.withheld(&self.client)
    }

    fn release_withheld(&mut self) {
        self.consumer.release_withheld(&self.client);
    }

    fn owes_acknowledgement(&self) -> bool {
        self.withheld() > 0 && self.frame_due().is_some()
    }
}

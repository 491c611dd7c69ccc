//! The end that spends credit, on one link.

use amqp10_flow::{Performative, Serial, Violation};

use super::sending::SendingLinks;
use super::session::{lone_frame, lone_performative};
use crate::storage::Storage;
use crate::window::group::{Group, Senders};
use crate::window::traits::{self, Delivery, DeliveryId, Endpoint, LegState, NotDue, Outcome};
use crate::window::width::Window;

/// Sends unsettled, unless the caller sets `settled` on a delivery's first frame before reporting
/// it as sent. A delivery may be split over several frames, but not aborted or settled midway.
///
/// A delivery that ends as `modified`, or with no outcome, counts as [`Outcome::Released`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sender<S: Storage> {
    links: SendingLinks<S, 1>,
}

impl<S: Storage> Sender<S> {
    /// An end with no session yet, whose counters start at 0.
    #[must_use]
    pub const fn new() -> Self {
        Self::starting_at(Serial::new(0))
    }

    /// The same, with the transfer-id and the delivery-count starting at `start`.
    #[must_use]
    pub const fn starting_at(start: Serial) -> Self {
        Self {
            links: SendingLinks::starting_at(start),
        }
    }
}

impl<S: Storage> Default for Sender<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage> Endpoint for Sender<S> {
    type Frame<'a> = Performative<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Performative<'static>> {
        self.links.due_on(0).and_then(lone_performative)
    }

    fn sent(&mut self, frame: &Performative<'_>) -> Result<Option<Delivery>, NotDue> {
        Ok(self
            .links
            .sent_on(&lone_frame(*frame))?
            .map(|(_, delivery)| delivery))
    }

    fn disconnected(&mut self) {
        self.links.disconnect(0);
    }

    fn leg_state(&self, _: usize) -> LegState {
        self.links.state_of(0)
    }
}

impl<S: Storage> traits::Sender for Sender<S> {
    fn allowance(&self) -> Window {
        self.links.allowance_of(0)
    }

    fn delivery_due(&self, earlier: Option<DeliveryId>) -> Option<Performative<'static>> {
        self.links
            .delivery_on(0, earlier)
            .and_then(lone_performative)
    }

    fn on_frame(
        &mut self,
        frame: &Performative<'_>,
        mut settled: impl FnMut(DeliveryId, Outcome),
    ) -> Result<(), Violation> {
        self.on_frame_with(frame, |id, outcome| {
            settled(id, outcome.unwrap_or(Outcome::Released));
        })
    }

    fn on_frame_with(
        &mut self,
        frame: &Performative<'_>,
        mut ended: impl FnMut(DeliveryId, Option<Outcome>),
    ) -> Result<(), Violation> {
        if matches!(frame, Performative::Transfer(_)) {
            return Ok(());
        }
        self.links
            .answer(&lone_frame(*frame), |_, id, outcome| ended(id, outcome))
    }

    /// False while the session window is shut, so that it is not taken for an empty queue.
    fn is_draining(&self) -> bool {
        self.links.drains_on(0)
    }

    fn finish_drain(&mut self) {
        self.links.finish_drain_on(0);
    }
}

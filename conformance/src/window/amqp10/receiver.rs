//! The end that grants credit, on one link.

use amqp10_flow::{self as amqp, Performative, Violation};

use super::receiving::ReceivingLinks;
use super::session::{lone_frame, lone_performative};
use crate::storage::Storage;
use crate::window::group::{Group, Receivers};
use crate::window::traits::{
    self, Delivery, DeliveryId, Endpoint, Event, LegState, Means, NotDue, Outcome, SettleError,
};
use crate::window::width::Window;

/// Keeps credit plus unsettled deliveries at the window, granting again as soon as there is room.
///
/// Under [`Window::OnDemand`], each [`drain`](traits::Receiver::drain) asks for one message.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Receiver<S: Storage> {
    links: ReceivingLinks<S, 1>,
    /// One message was asked for before the link was attached.
    has_demand: bool,
    window: Window,
}

impl<S: Storage> Receiver<S> {
    /// An end with no session yet. Its window is stopped.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            links: ReceivingLinks::new(),
            has_demand: false,
            window: Window::Stopped,
        }
    }

    fn link(&self) -> Option<amqp::LinkId> {
        self.links.session.legs.link(0)
    }
}

impl<S: Storage> Default for Receiver<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage> Endpoint for Receiver<S> {
    type Frame<'a> = Performative<'a>;
    type Violation = Violation;

    fn frame_due(&self) -> Option<Performative<'static>> {
        lone_performative(self.links.due_on(0)?)
    }

    fn sent(&mut self, frame: &Performative<'_>) -> Result<Option<Delivery>, NotDue> {
        if matches!(frame, Performative::Transfer(_)) {
            return Ok(None);
        }
        self.links.sent_on(&lone_frame(*frame))?;
        if let (Performative::Attach(_), Some(link)) = (frame, self.link()) {
            // No other link can be harmed by a refusal, so the round trip is saved.
            let _ = self.links.session.machine.grant_early(link);
            if core::mem::take(&mut self.has_demand) {
                self.links.drain(0);
            }
        }
        Ok(None)
    }

    fn disconnected(&mut self) {
        self.links.disconnect(0);
        self.has_demand = false;
    }

    fn leg_state(&self, _: usize) -> LegState {
        self.links.state_of(0)
    }
}

impl<S: Storage> traits::Receiver for Receiver<S> {
    const GRANTS_CREDIT: bool = true;

    fn set_window(&mut self, window: Window) -> Means {
        self.window = window;
        self.has_demand &= window == Window::OnDemand;
        self.links.set_window_of(0, window)
    }

    /// A sender's disposition is ignored: the delivery keeps its place until it is settled here.
    fn on_frame(
        &mut self,
        frame: &Performative<'_>,
    ) -> Result<Option<Event<Violation>>, Violation> {
        Ok(self
            .links
            .receive(&lone_frame(*frame))?
            .map(|(_, event)| event))
    }

    fn settle(&mut self, id: DeliveryId, outcome: Outcome) -> Result<(), SettleError> {
        self.links.settle_on(0, id, outcome)
    }

    fn drain(&mut self) -> bool {
        self.has_demand = self.link().is_none() && self.window == Window::OnDemand;
        self.links.drain(0).unwrap_or(self.has_demand)
    }

    fn is_draining(&self) -> bool {
        let ledger = self
            .link()
            .and_then(|link| self.links.session.machine.receiver(link));
        ledger.is_some_and(amqp::Receiver::is_draining)
    }

    fn abandon_drain(&mut self) {
        if let Some(link) = self.link().filter(|_| self.is_draining()) {
            let _ = self.links.session.machine.abandon_drain(link);
        }
    }

    fn withheld(&self) -> usize {
        self.links.withheld_on(0)
    }

    fn owes_acknowledgement(&self) -> bool {
        self.withheld() > 0 && self.frame_due().is_some()
    }
}

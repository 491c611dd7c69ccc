//! One AMQP 1.0 link, alone on its session. Its frames are the session's performatives.
//!
//! An end attaches once. When the link or the session has ended, call
//! [`disconnected`](super::Endpoint::disconnected) and begin a new session.

mod receiver;
mod sender;

pub use receiver::Receiver;
pub use sender::Sender;

use amqp10_flow::wire::Performative;
use amqp10_flow::{
    Attach, Delivery, Endpoint, Handle, Link, Misuse, Serial, Session, SessionWindow, Storage,
    Violation,
};

const HANDLE: Handle = Handle(0);

/// What the two ends share: the handshake, and every frame but a transfer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct End<L: Link, S: Storage> {
    machine: Endpoint<L, S>,
    sent_attach: bool,
}

impl<L: Link, S: Storage> End<L, S> {
    /// Credit is the only limit, so the session window is as wide as it can be.
    const fn new(start: Serial, link: L) -> Self {
        Self {
            machine: Endpoint::new(Session::new(start, SessionWindow::MAX), link),
            sent_attach: false,
        }
    }

    fn handshake_due(&self, attach: Attach<'static>) -> Option<Performative<'static>> {
        let attach = (!self.sent_attach).then_some(Performative::Attach(attach));
        self.machine.begin_due().map(Performative::Begin).or(attach)
    }

    /// With `link_waits`, only a flow that the session needs.
    fn flow_due(&self, link_waits: bool) -> Option<Performative<'static>> {
        let flow = if link_waits {
            self.machine.session().flow_due()
        } else {
            self.machine.flow_due()
        };
        flow.map(Performative::Flow)
    }

    fn sent(
        &mut self,
        frame: &Performative<'_>,
        released: impl FnMut(Delivery),
    ) -> Result<(), Misuse> {
        match frame {
            Performative::Begin(begin) => self.machine.sent_begin(begin),
            Performative::Attach(attach) => self
                .machine
                .sent_attach(attach)
                .map(|()| self.sent_attach = true),
            Performative::Flow(flow) => self.machine.sent_flow(flow),
            Performative::Disposition(disposition) => {
                self.machine.sent_disposition(disposition, released)
            }
            Performative::Detach(detach) => self.machine.sent_detach(detach, released),
            Performative::End(end) => self.machine.sent_end(end),
            _ => Ok(()),
        }
    }

    /// `lost` is called for each delivery that ends with its link. Dispositions are left to the role.
    fn on_frame(
        &mut self,
        frame: &Performative<'_>,
        lost: impl FnMut(Delivery),
    ) -> Result<(), Violation> {
        match frame {
            Performative::Begin(begin) => self.machine.on_begin(begin),
            Performative::Attach(attach) => self.machine.on_attach(attach),
            Performative::Flow(flow) => self.machine.on_flow(flow),
            Performative::Detach(detach) => self.machine.on_detach(detach, lost),
            Performative::End(_) => self.machine.on_end(lost),
            _ => Ok(()),
        }
    }
}

//! What an [`Endpoint`](crate::Endpoint) needs from its link, in either role.

use crate::{Attach, Detach, LinkFlow, Misuse, Receiver, Role, Sender, Serial, Violation};

/// Either end of a link. Sealed: use [`Sender`] or [`Receiver`].
pub trait Link: sealed::End {}

impl Link for Sender {}
impl Link for Receiver {}

mod sealed {
    use super::{Attach, Detach, LinkFlow, Misuse, Role, Serial, Violation};

    pub trait End {
        const ROLE: Role;

        fn flow_due(&self) -> Option<LinkFlow>;
        fn on_attach(&mut self, attach: &Attach<'_>) -> Result<(), Violation>;
        fn on_flow(&mut self, flow: &LinkFlow) -> Result<(), Violation>;
        fn on_detach(&mut self, detach: &Detach<'_>) -> Result<(), Violation>;
        fn sent_attach(&mut self, attach: &Attach<'_>) -> Result<(), Misuse>;
        fn sent_flow(&mut self, flow: &LinkFlow) -> Result<(), Misuse>;
        fn sent_detach(&mut self, detach: &Detach<'_>) -> Result<(), Misuse>;
        fn release(&mut self, delivery_id: Serial) -> Result<(), Misuse>;
    }
}

impl sealed::End for Sender {
    const ROLE: Role = Role::Sender;

    #[inline]
    fn flow_due(&self) -> Option<LinkFlow> {
        self.flow_due()
    }

    fn on_attach(&mut self, attach: &Attach<'_>) -> Result<(), Violation> {
        self.on_attach(attach)
    }

    #[inline]
    fn on_flow(&mut self, flow: &LinkFlow) -> Result<(), Violation> {
        self.on_flow(flow)
    }

    fn on_detach(&mut self, detach: &Detach<'_>) -> Result<(), Violation> {
        self.on_detach(detach)
    }

    fn sent_attach(&mut self, attach: &Attach<'_>) -> Result<(), Misuse> {
        self.sent_attach(attach)
    }

    #[inline]
    fn sent_flow(&mut self, flow: &LinkFlow) -> Result<(), Misuse> {
        self.sent_flow(flow)
    }

    fn sent_detach(&mut self, detach: &Detach<'_>) -> Result<(), Misuse> {
        self.sent_detach(detach)
    }

    #[inline]
    fn release(&mut self, delivery_id: Serial) -> Result<(), Misuse> {
        self.release(delivery_id)
    }
}

impl sealed::End for Receiver {
    const ROLE: Role = Role::Receiver;

    #[inline]
    fn flow_due(&self) -> Option<LinkFlow> {
        self.flow_due()
    }

    fn on_attach(&mut self, attach: &Attach<'_>) -> Result<(), Violation> {
        self.on_attach(attach)
    }

    #[inline]
    fn on_flow(&mut self, flow: &LinkFlow) -> Result<(), Violation> {
        self.on_flow(flow)
    }

    fn on_detach(&mut self, detach: &Detach<'_>) -> Result<(), Violation> {
        self.on_detach(detach)
    }

    fn sent_attach(&mut self, attach: &Attach<'_>) -> Result<(), Misuse> {
        self.sent_attach(attach)
    }

    #[inline]
    fn sent_flow(&mut self, flow: &LinkFlow) -> Result<(), Misuse> {
        self.sent_flow(flow)
    }

    fn sent_detach(&mut self, detach: &Detach<'_>) -> Result<(), Misuse> {
        self.sent_detach(detach)
    }

    #[inline]
    fn release(&mut self, delivery_id: Serial) -> Result<(), Misuse> {
        self.release(delivery_id)
    }
}

use std::collections::BTreeMap;

use amqp10_flow::{
    Attach, Handle, LinkCredit, Policy, Receiver, Serial, Session, SessionWindow, Violation,
};
use flow_conformance::scenario::Stop;
use flow_conformance::scenario::amqp10::{self as kit, Begin, Flow, Frame, Transfer};

use super::Fault;

pub struct Ours {
    fault: Fault,
    session: Session,
    links: BTreeMap<u32, Receiver>,
    /// What a fault adds to each delivery-count that is written.
    skew: u32,
    settled: u32,
}

impl Ours {
    pub fn new(fault: Fault) -> Self {
        let session = Session::new(Serial::new(0), SessionWindow::MAX);
        Self {
            fault,
            session,
            links: BTreeMap::new(),
            skew: 0,
            settled: 0,
        }
    }

    fn link(&mut self, handle: u32) -> &mut Receiver {
        self.links.get_mut(&handle).unwrap()
    }

    fn miswrite(&self, mut flow: Flow) -> Option<Frame> {
        let holds_one = self.links.values().any(|link| link.outstanding() > 0);
        let is_refill = flow.handle.is_none();
        let id = &mut flow.next_incoming_id;
        flow.delivery_count = flow
            .delivery_count
            .map(|count| count.wrapping_add(self.skew));
        match self.fault {
            "early-flow-has-no-counters" => *id = id.or(Some(0)),
            "transfer-id-wraps" if *id == Some(0) => *id = Some(u32::MAX),
            "delivery-count-wraps" => flow.delivery_count = Some(u32::MAX),
            "one-held-message-takes-one-slot" if holds_one => flow.incoming_window -= (*id)?,
            "refill-comes-by-the-last-message" if self.settled > 0 => return None,
            "session-refills-by-itself" if is_refill => return None,
            "outgoing-window-does-not-underflow" if self.session.remote_outgoing_window() == 0 => {
                return None;
            }
            _ => {}
        }
        Some(Frame::Flow(flow))
    }

    /// Closes on a violation, unless the fault is to overlook it.
    fn enforce<T>(&self, overlooked_by: Fault, result: Result<T, Violation>) -> Result<(), Stop> {
        match result {
            Err(violation) if self.fault != overlooked_by => {
                Err(Stop::closed(violation.code().as_str()))
            }
            _ => Ok(()),
        }
    }
}

impl kit::Receiver for Ours {
    fn begin(&mut self, incoming_window: u32) -> Result<(), Stop> {
        self.session
            .set_window(SessionWindow::frames(incoming_window));
        Ok(())
    }

    fn attach(&mut self, handle: u32, window: u32) -> Result<(), Stop> {
        let (policy, window) = match self.fault {
            "window-bounds-unsettled" | "count-and-credit-are-of-one-moment" => {
                (Policy::OnArrival, window)
            }
            "zero-is-not-unset" if window == 0 => (Policy::OnSettlement, 200),
            _ => (Policy::OnSettlement, window),
        };
        let mut link = Receiver::new(policy, LinkCredit::from_wire(window));
        link.sent_attach(&Attach::receiver("", Handle(handle)))?;
        self.links.insert(handle, link);
        Ok(())
    }

    fn on_begin(&mut self, begin: Begin) -> Result<(), Stop> {
        if self.fault == "outgoing-window-is-not-copied" {
            self.session
                .set_window(SessionWindow::frames(begin.outgoing_window));
        }
        Ok(self.session.on_begin(&begin.into())?)
    }

    fn on_attach(&mut self, handle: u32, mut count: u32) -> Result<(), Stop> {
        if self.fault == "count-starts-where-the-sender-says" {
            self.link(handle).request_echo();
            count = 0;
        }
        Ok(self
            .link(handle)
            .on_attach(&Attach::sender("", Handle(handle), Serial::new(count)))?)
    }

    fn on_refusal(&mut self, handle: u32) -> Result<(), Stop> {
        let refusal = Attach {
            initial_delivery_count: None,
            ..Attach::sender("", Handle(handle), Serial::new(0))
        };
        let is_strict = self.fault == "refusal-without-a-count-spares-the-session";
        match self.link(handle).on_attach(&refusal) {
            Err(violation) if is_strict || !violation.is_harmless() => {
                return Err(Stop::closed(violation.code().as_str()));
            }
            _ => {}
        }
        let detach = amqp10_flow::Detach {
            handle: Handle(handle),
            closed: true,
            error: None,
        };
        Ok(self.link(handle).on_detach(&detach)?)
    }

    fn on_transfer(&mut self, transfer: Transfer) -> Result<(), Stop> {
        let Transfer {
            handle,
            delivery_id,
            settled,
            more,
            ..
        } = transfer;
        let no_credit = self.link(handle).credit() == LinkCredit::STOP;
        match self.fault {
            "credit-counts-messages" if more => self.skew += 1,
            "presettled-takes-credit" if settled => self.skew = self.skew.wrapping_sub(1),
            "lowered-credit-lets-in-flight-land" if no_credit => {
                return Err(Stop::closed("no credit"));
            }
            _ => {}
        }
        let counted = self.session.on_transfer();
        self.enforce("window-overrun-ends-the-session", counted)?;
        let counted = self.link(handle).on_transfer(&amqp10_flow::Transfer {
            settled: Some(settled),
            more,
            ..amqp10_flow::Transfer::new(Handle(handle), Serial::new(delivery_id), b"t")
        });
        self.enforce("overrun-detaches", counted)
    }

    fn on_flow(&mut self, mut flow: Flow) -> Result<(), Stop> {
        match self.fault {
            "echo-is-answered" => flow.echo = false,
            "sender-does-not-set-credit" => self.set_window(0, flow.link_credit.unwrap())?,
            "drained-credit-is-written-off" => {
                let received = self.link(0).delivery_count().unwrap().get();
                self.skew = received.wrapping_sub(flow.delivery_count.unwrap());
            }
            _ => {}
        }
        let flow = flow.into();
        self.session.on_flow(&flow)?;
        if let Some(half) = flow.link() {
            self.link(half.handle.0).on_flow(&half)?;
        }
        Ok(())
    }

    fn settle(&mut self, handle: u32, delivery_id: u32) -> Result<(), Stop> {
        self.settled += 1;
        Ok(self.link(handle).release(Serial::new(delivery_id))?)
    }

    fn set_window(&mut self, handle: u32, mut window: u32) -> Result<(), Stop> {
        if self.fault == "resizing-loses-no-credit" {
            window -= self.settled;
        }
        self.link(handle).set_window(LinkCredit::from_wire(window));
        Ok(())
    }

    fn drain(&mut self, handle: u32) -> Result<(), Stop> {
        self.link(handle).drain();
        Ok(())
    }

    fn written(&mut self) -> Result<Vec<Frame>, Stop> {
        let mut frames = Vec::new();
        if let Some(begin) = self.session.begin_due() {
            self.session.sent_begin(&begin)?;
            frames.push(Frame::Begin(begin.into()));
        }
        loop {
            let half = self.links.values().find_map(Receiver::flow_due);
            let flow = half.map(|half| self.session.flow().with_link(half));
            let Some(flow) = flow.or(self.session.flow_due()) else {
                return Ok(frames);
            };
            self.session.sent_flow(&flow)?;
            if let Some(half) = half {
                self.link(half.handle.0).sent_flow(&half)?;
            }
            frames.extend(self.miswrite(flow.into()));
        }
    }
}

use std::collections::{BTreeMap, VecDeque};

use amqp10_flow::{Attach, Handle, LinkCredit, Sender, Serial, Session, SessionWindow, Transfer};
use flow_conformance::scenario::Stop;
use flow_conformance::scenario::amqp10::{self as kit, Begin, Flow, Frame};

use super::Fault;

pub struct Ours {
    fault: Fault,
    session: Session,
    links: BTreeMap<u32, Link>,
    written: Vec<Frame>,
}

struct Link {
    sender: Sender,
    /// How many frames each message has left.
    waiting: VecDeque<u32>,
}

impl Ours {
    pub fn new(fault: Fault) -> Self {
        let session = Session::new(Serial::new(0), SessionWindow::MAX);
        Self {
            fault,
            session,
            links: BTreeMap::new(),
            written: Vec::new(),
        }
    }

    fn misread(&self, mut flow: Flow) -> Flow {
        let next = self.session.next_outgoing_id().get();
        let id = flow.next_incoming_id.unwrap_or(next);
        let window = &mut flow.incoming_window;
        match self.fault {
            "window-counts-frames" => *window *= 3,
            "negative-window-is-shut" if next - id > *window => *window = u32::MAX,
            "absent-id-is-the-initial-one" => flow.next_incoming_id = Some(id),
            "transfer-id-wraps" => *window = id.saturating_add(*window) - id,
            "echo-is-answered" => flow.echo = false,
            "empty-drain-is-answered" => flow.drain = false,
            _ => {}
        }
        let (Some(handle), Some(credit)) = (flow.handle, &mut flow.link_credit) else {
            return flow;
        };
        let sender = &self.links[&handle].sender;
        let own = sender.delivery_count().get();
        let count = flow.delivery_count.unwrap_or(own);
        match self.fault {
            "zero-is-stop" if *credit == 0 => *credit = u32::MAX,
            "flows-do-not-add-up" => *credit += sender.allowance(),
            "in-flight-counts-against-credit" => flow.delivery_count = Some(own),
            "negative-credit-is-stop" if own - count > *credit => *credit = u32::MAX,
            "largest-credit-is-not-negative" if *credit >= 1 << 31 => *credit = 0,
            "absent-count-is-the-initial-one" => flow.delivery_count = Some(count),
            "delivery-count-wraps" => *credit = count.saturating_add(*credit) - count,
            _ => {}
        }
        flow
    }

    fn send_transfers(&mut self, handle: u32) -> Result<(), Stop> {
        let Link { sender, waiting } = self.links.get_mut(&handle).unwrap();
        while let Some(frames) = waiting.front_mut() {
            let starved = self.fault == "credit-counts-messages" && sender.allowance() == 0;
            if starved || self.session.can_send().is_err() || sender.can_send().is_err() {
                break;
            }
            *frames -= 1;
            let mut transfer = Transfer::new(Handle(handle), self.session.next_delivery_id(), b"t");
            transfer.more = *frames > 0;
            if sender.is_mid_delivery() {
                transfer.delivery_id = None;
            }
            self.session.sent_transfer(&transfer)?;
            sender.sent_transfer(&transfer)?;
            self.written.push(Frame::Transfer { handle });
            if !transfer.more {
                waiting.pop_front();
            }
        }
        let idle = self.fault == "drain-waits-for-the-window";
        sender.set_available(if idle { 0 } else { waiting.len().try_into()? });
        Ok(())
    }
}

impl kit::Sender for Ours {
    fn on_begin(&mut self, begin: Begin, next_outgoing_id: u32) -> Result<(), Stop> {
        self.session = Session::new(Serial::new(next_outgoing_id), SessionWindow::MAX);
        self.session.on_begin(&begin.into())?;
        let mut ours = self.session.begin_due().unwrap();
        self.session.sent_begin(&ours)?;
        if self.fault == "outgoing-window-is-announced" {
            ours.outgoing_window = 0;
        }
        self.written.push(Frame::Begin(ours.into()));
        Ok(())
    }

    fn on_attach(&mut self, handle: u32, count: u32) -> Result<(), Stop> {
        let mut sender = Sender::new();
        sender.on_attach(&Attach::receiver("", Handle(handle)))?;
        sender.sent_attach(&Attach::sender("", Handle(handle), Serial::new(count)))?;
        self.links.insert(
            handle,
            Link {
                sender,
                waiting: VecDeque::new(),
            },
        );
        Ok(())
    }

    fn on_flow(&mut self, flow: Flow) -> Result<(), Stop> {
        let flow = self.misread(flow).into();
        self.session.on_flow(&flow)?;
        if self.fault == "credit-is-kept-while-the-window-is-shut"
            && self.session.can_send().is_err()
        {
            return Ok(());
        }
        if let Some(half) = flow.link() {
            self.links
                .get_mut(&half.handle.0)
                .unwrap()
                .sender
                .on_flow(&half)?;
        }
        Ok(())
    }

    fn queue(&mut self, handle: u32, frames: u32) -> Result<(), Stop> {
        self.links
            .get_mut(&handle)
            .unwrap()
            .waiting
            .push_back(frames);
        Ok(())
    }

    fn on_disposition(&mut self, first: u32, last: u32) -> Result<(), Stop> {
        let sender = &mut self.links.get_mut(&0).unwrap().sender;
        (first..=last).try_for_each(|id| sender.release(Serial::new(id)))?;
        if self.fault == "settlement-returns-no-credit" {
            sender.on_flow(&amqp10_flow::LinkFlow {
                delivery_count: Some(sender.delivery_count()),
                link_credit: Some(LinkCredit::from_wire(last - first + 1)),
                ..Default::default()
            })?;
        }
        Ok(())
    }

    fn written(&mut self) -> Result<Vec<Frame>, Stop> {
        for handle in self.links.keys().copied().collect::<Vec<_>>() {
            self.send_transfers(handle)?;
            let sender = &mut self.links.get_mut(&handle).unwrap().sender;
            let before = sender.delivery_count();
            while let Some(half) = sender.flow_due() {
                let mut flow = self.session.flow().with_link(half);
                self.session.sent_flow(&flow)?;
                sender.sent_flow(&half)?;
                if self.fault == "drained-credit-is-spent" {
                    flow.delivery_count = Some(before);
                }
                self.written.push(Frame::Flow(flow.into()));
            }
        }
        Ok(std::mem::take(&mut self.written))
    }
}

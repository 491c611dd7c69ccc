//! The kit's AMQP 1.0 roles, over a socket.

mod broker;

use flow_conformance::scenario::Stop;
use flow_conformance::scenario::amqp10::{Begin, Flow, Frame, Receiver, Sender, Transfer};

use super::sitting::{FRAME_SIZE, Sitting};
pub use broker::Broker;
use broker::WIDE;

impl Sitting<Broker> {
    fn ask_to_begin(&mut self, window: Option<u32>, first_id: u32) -> Result<(), Stop> {
        self.part.expect_session(window, first_id);
        self.connect("connect")?;
        self.ask(format_args!("begin {} {first_id}", window.unwrap_or(WIDE)))?;
        self.require("the client began no session", |it| it.part.has_session())
    }

    fn answer_begin(&mut self, begin: Begin) -> Result<(), Stop> {
        let answer = self.part.answer_begin(begin);
        self.send(answer)
    }

    fn await_attach(&mut self, handle: u32) -> Result<(), Stop> {
        self.require("the client attached no link", |it| {
            it.part.is_attached(handle)
        })
    }

    fn answer_attach(&mut self, handle: u32, count: Option<u32>) -> Result<(), Stop> {
        self.await_attach(handle)?;
        let answer = self.part.answer_attach(handle, count);
        self.send(answer)
    }
}

impl Sender for Sitting<Broker> {
    fn on_begin(&mut self, begin: Begin, next_outgoing_id: u32) -> Result<(), Stop> {
        self.ask_to_begin(None, next_outgoing_id)?;
        self.answer_begin(begin)
    }

    fn on_attach(&mut self, handle: u32, first_count: u32) -> Result<(), Stop> {
        self.part.expect_link(handle, first_count);
        self.ask(format_args!("sender {handle} {first_count}"))?;
        self.answer_attach(handle, None)
    }

    fn on_flow(&mut self, flow: Flow) -> Result<(), Stop> {
        let flow = self.part.flow(flow);
        self.send(flow)
    }

    fn queue(&mut self, handle: u32, frames: u32) -> Result<(), Stop> {
        self.part.expect_frames(handle, frames);
        // Just too much for one frame fewer, which leaves the last frame's room for all the headers.
        let bytes = frames.saturating_sub(1) * FRAME_SIZE + 1;
        self.ask(format_args!("send {handle} {bytes}"))
    }

    fn on_disposition(&mut self, first: u32, last: u32) -> Result<(), Stop> {
        self.send(self.part.disposition(first, last))
    }

    fn written(&mut self) -> Result<Vec<Frame>, Stop> {
        Sitting::written(self)
    }

    fn wait_for_more(&mut self) -> bool {
        Sitting::wait_for_more(self)
    }
}

impl Receiver for Sitting<Broker> {
    fn begin(&mut self, incoming_window: u32) -> Result<(), Stop> {
        self.ask_to_begin(Some(incoming_window), 0)
    }

    fn attach(&mut self, handle: u32, window: u32) -> Result<(), Stop> {
        self.part.expect_link(handle, 0);
        self.ask(format_args!("receiver {handle} {window}"))?;
        // A client may hold its `attach` back until its `begin` has been answered.
        self.hope(|it| it.part.is_attached(handle)).map(drop)
    }

    fn on_begin(&mut self, begin: Begin) -> Result<(), Stop> {
        self.answer_begin(begin)
    }

    fn on_attach(&mut self, handle: u32, initial_delivery_count: u32) -> Result<(), Stop> {
        self.answer_attach(handle, Some(initial_delivery_count))
    }

    fn on_refusal(&mut self, handle: u32) -> Result<(), Stop> {
        self.await_attach(handle)?;
        let refusal = self.part.refuse(handle);
        self.send(refusal)
    }

    fn on_transfer(&mut self, frame: Transfer) -> Result<(), Stop> {
        let transfer = self.part.transfer(frame);
        self.send(transfer)
    }

    fn on_flow(&mut self, flow: Flow) -> Result<(), Stop> {
        let flow = self.part.flow(flow);
        self.send(flow)
    }

    fn settle(&mut self, _: u32, delivery_id: u32) -> Result<(), Stop> {
        self.await_message(delivery_id)?;
        self.ask(format_args!("ack {delivery_id}"))
    }

    fn set_window(&mut self, handle: u32, window: u32) -> Result<(), Stop> {
        self.ask(format_args!("window {handle} {window}"))
    }

    fn drain(&mut self, handle: u32) -> Result<(), Stop> {
        self.ask(format_args!("drain {handle}"))
    }

    fn written(&mut self) -> Result<Vec<Frame>, Stop> {
        Sitting::written(self)
    }

    fn wait_for_more(&mut self) -> bool {
        Sitting::wait_for_more(self)
    }
}

//! AMQP 1.0's codec, and a session with a link in each role.

#![no_std]
#![no_main]

use amqp10_flow::wire::{self, Frame};
use amqp10_flow::{Endpoint, Fixed, Link, Receiver, Sender};
use bare_metal::{any, entry, keep};

type Slots = Fixed<16>;

entry!(main);

fn main() {
    keep(wire::decode(any(), any()));
    keep(wire::decode_head(any(), any()));
    keep(any::<&Frame>().encoded_len());
    keep(any::<&Frame>().encode(any()));

    either_role::<Sender>();
    let sender = any::<&mut Endpoint<Sender, Slots>>;
    keep((sender().allowance(), sender().can_send()));
    keep(sender().sent_transfer(any()));

    either_role::<Receiver>();
    let receiver = any::<&mut Endpoint<Receiver, Slots>>;
    keep(receiver().on_transfer(any()));
    receiver().session_mut().set_window(any());
    receiver().link_mut().set_policy(any(), any());
    receiver().link_mut().request(any());
    receiver().link_mut().pause();
    receiver().link_mut().resume();
    receiver().link_mut().drain();
    receiver().link_mut().abandon_drain();
}

fn either_role<L: Link + 'static>() {
    let end = any::<&mut Endpoint<L, Slots>>;
    keep(end().begin_due());
    keep(end().flow_due());
    keep(end().on_begin(any()));
    keep(end().on_attach(any()));
    keep(end().on_flow(any()));
    keep(end().on_disposition(any(), keep));
    keep(end().on_detach(any(), keep));
    keep(end().on_end(keep));
    keep(end().sent_begin(any()));
    keep(end().sent_attach(any()));
    keep(end().sent_flow(any()));
    keep(end().sent_disposition(any(), keep));
    keep(end().sent_detach(any(), keep));
    keep(end().sent_end(any()));
}

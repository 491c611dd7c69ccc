//! The codec and the whole `Client`, for an AMQP 0-9-1 device that needs more than `amqp091-device` does.

#![no_std]
#![no_main]

use amqp091_qos::wire::{self, Frame};
use amqp091_qos::{Client, Ended, Fixed};
use bare_metal::{any, entry, keep};

entry!(main);

fn main() {
    let client = any::<&mut Client<Fixed<16>, Fixed<2>>>;
    let ended = keep::<Ended>;
    keep(wire::decode(any(), any()));
    keep(client().on_frame(any::<&Frame>(), ended));
    keep(client().sent_frame(any::<&Frame>(), ended));
    keep(client().settle(any(), any()));
    keep(client().frame_due().as_ref().map(|due| due.frame()));
    // A device has no use for the English in an `EncodeError`.
    keep(any::<&Frame>().encode(any()).ok());
    keep(client().set_confirm_window(any(), any()));
    keep(client().can_send(any()));
    client().disconnect(ended);
}

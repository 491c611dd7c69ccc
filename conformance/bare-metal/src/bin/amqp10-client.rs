//! The codec and a `Connection`, for an AMQP 1.0 device that needs more than `amqp10-device` does.

#![no_std]
#![no_main]

use amqp10_flow::{Connection, Fixed, Frame, wire};
use bare_metal::{any, entry, keep};

type Client = Connection<Fixed<16>, (), Fixed<2>, Fixed<2>>;

entry!(main);

fn main() {
    let client = any::<&mut Client>;
    keep(wire::decode(any(), any()));
    keep(any::<&Frame>().encode(any()));
    keep(client().on_frame(any(), keep));
    keep(client().sent_frame(any(), keep));
    keep(client().frame_due());
    keep(client().settle(any(), any()));
    keep(client().transfer(any(), any()));
}

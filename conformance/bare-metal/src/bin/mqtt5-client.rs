//! What a device links: an MQTT 5 client that consumes and publishes, with the codec.

#![no_std]
#![no_main]

use bare_metal::{any, entry, keep};
use mqtt5_flow::{Client, Fixed, Packet, wire};

entry!(main);

fn main() {
    let client = any::<&mut Client<Fixed<16>>>;
    keep(wire::decode(any(), any()));
    keep(client().on_frame(any(), keep).strict());
    keep(client().settle(any(), any()));
    keep(client().frame_due());
    keep(client().sender.next_id());
    keep(client().reserve(any()));
    client().give_back(any());
    keep(client().sent_reserved(any(), any()));
    keep(client().sent_frame(any(), keep));
    keep(any::<&Packet>().encode(any()));
    keep(client().refusal(any()));
    client().disconnect(keep);
}

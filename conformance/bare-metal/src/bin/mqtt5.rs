//! MQTT 5's codec and tracking machines, as client, server and observer.

#![no_std]
#![no_main]

use bare_metal::{any, entry, keep, walk};
use mqtt5_flow::wire::{self, Other, Packet};
use mqtt5_flow::{Client, Fixed, Observer, Receiver, Sender, Server};

type Slots = Fixed<16>;

entry!(main);

fn main() {
    keep(wire::decode(any(), any()));
    keep(wire::decode_head(any(), any()));
    keep(wire::decode_outline(any(), any()));
    keep(wire::salvage(any(), any()));
    keep((
        any::<&Other>().first_filter(any()),
        any::<&Other>().refusal(any()),
    ));
    keep(any::<&Packet>().encoded_len());
    keep(any::<&Packet>().encode(any()));

    let client = any::<&mut Client<Slots, Slots>>;
    keep(client().sent_connect(any()));
    keep(client().on_connack(any(), keep));
    keep(client().refusal(any()));
    client().disconnect(keep);

    let server = any::<&mut Server<Slots, Slots>>;
    keep(server().on_connect(any()));
    keep(server().sent_connack(any(), keep));
    keep(server().on_frame(any(), keep));
    keep(server().sent_frame(any(), keep));
    keep(server().frame_due());
    keep(server().settle(any(), any()));
    keep(server().reserve(any()));
    server().give_back(any());
    keep(server().sent_reserved(any(), any()));
    keep(server().refusal(any()));
    server().disconnect(keep);

    let observer = any::<&mut Observer<Slots>>;
    keep(observer().observe(any(), any(), keep));
    keep(observer().read(any(), any(), keep));
    observer().lose();

    let sender = any::<&mut Sender<Slots>>;
    keep((sender().allowance(), sender().oldest()));
    keep(sender().next_delivery(any()));
    keep(sender().sent_publish(any()));
    keep(sender().on_ack(any()));
    keep(sender().pubrel_due());
    keep(sender().sent_pubrel(any()));
    keep(sender().sent_request(any()));
    keep(sender().on_request_ack(any()));
    walk(sender().resend_plan());
    keep((sender().resend_due(), sender().next_due()));
    keep((sender().adopt(any()), sender().step(any())));
    keep(sender().skip_resend(any()));
    keep(sender().export_session(any()));
    keep(Sender::<Slots>::import_session(any()));

    let receiver = any::<&mut Receiver<Slots>>;
    keep((receiver().allowance(), receiver().oldest()));
    keep(receiver().on_publish(any()));
    keep(receiver().on_pubrel(any()));
    keep(receiver().ticket(any()));
    keep(receiver().acknowledge(any(), any()));
    keep((receiver().adopt(any()), receiver().step(any())));
    keep(receiver().ack_due());
    keep(receiver().sent_ack(any()));
    keep(receiver().export_session(any()));
    keep(Receiver::<Slots>::import_session(any()));
}

//! AMQP 0-9-1's codec and both of its machines, in any dialect.

#![no_std]
#![no_main]

use amqp091_qos::wire::{self, Frame};
use amqp091_qos::{Delivery, Fixed, Outcome, Receiver, Sender};
use bare_metal::{any, entry, keep, walk};

type Slots = Fixed<16>;

entry!(main);

fn released(delivery: Delivery, outcome: Outcome) {
    keep((delivery, outcome));
}

fn main() {
    keep(wire::decode(any(), any()));
    keep(wire::decode_head(any(), any()));
    keep(any::<&Frame>().encoded_len());
    keep(any::<&Frame>().encode(any()));

    let sender = any::<&mut Sender<Slots>>;
    keep(sender().can_send(any(), any()));
    keep((sender().allowance(any()), sender().next_tag()));
    keep(sender().within(any(), |sender| sender.sent_deliver(any(), any(), any())));
    keep(sender().sent_get_ok(any(), any()));
    sender().sent_cancel(any());
    keep(sender().on_qos(any()));
    keep(sender().on_consume(any(), any(), any()));
    sender().on_cancel(any());
    keep(sender().on_get(any()));
    keep(sender().on_ack(any(), released));
    keep(sender().on_nack(any(), released));
    keep(sender().on_reject(any(), released));
    keep(sender().on_recover(any(), released));
    keep(sender().on_flow(any()));
    keep(sender().on_tx_commit(released));
    keep(sender().on_tx_rollback());
    sender().on_close(released);

    let receiver = any::<&mut Receiver<Slots>>;
    keep(receiver().can_send(any()));
    keep((receiver().allowance(any()), receiver().prefetch(any())));
    keep(receiver().sent_qos(any()));
    keep(receiver().sent_consume(any(), any(), any()));
    keep(receiver().sent_cancel(any()));
    keep(receiver().sent_get(any()));
    keep(receiver().sent_ack(any(), released));
    keep(receiver().sent_nack(any(), released));
    keep(receiver().sent_reject(any(), released));
    keep(receiver().sent_recover(any(), released));
    keep(receiver().sent_flow(any()));
    keep(receiver().sent_tx_commit(released));
    keep(receiver().sent_tx_rollback());
    receiver().on_qos_ok();
    keep(receiver().on_deliver(any(), any()));
    keep(receiver().on_content_header(any()));
    keep(receiver().on_get_ok(any(), any()));
    receiver().on_cancel_ok(any());
    receiver().on_recover_ok(released);
    receiver().on_flow_ok(any());
    receiver().on_close(released);
    keep(receiver().acknowledge(any()));
    keep(receiver().ack_due());
    keep(receiver().successor());
    walk(receiver().rebuild());
}

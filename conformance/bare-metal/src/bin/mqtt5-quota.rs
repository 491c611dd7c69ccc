//! MQTT 5's counter-only quota, in both directions.

#![no_std]
#![no_main]

use bare_metal::{any, entry, keep};
use mqtt5_flow::{ReceiveMaximum, ReceiveQuota, SendQuota};

entry!(main);

fn main() {
    keep(ReceiveMaximum::from_wire(any()));
    keep((SendQuota::new(any()), ReceiveQuota::new(any())));

    let quota = any::<&mut SendQuota>;
    keep((quota().allowance(), quota().can_send(any())));
    quota().set_cap(any());
    quota().sent_connect();
    quota().open(any());
    quota().carry_over(any());
    keep(quota().sent_publish(any()));
    quota().on_ack(any());
    quota().disconnect();

    let quota = any::<&mut ReceiveQuota>;
    keep((quota().allowance(), quota().on_publish(any())));
    quota().sent_ack(any());
}

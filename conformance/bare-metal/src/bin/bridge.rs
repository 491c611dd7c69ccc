//! Everything above the protocol crates that needs no allocator, and AMQP 1.0's observers.

#![no_std]
#![no_main]

use amqp10_flow::{LinkObserver, SessionObserver};
use bare_metal::{any, entry, keep, walk};
use flow_conformance::governor::Governor;
use flow_conformance::relay::Relay;
use flow_conformance::window::{
    Destinations, Receiver, Sender, Sources, amqp10, amqp091, local, mqtt5,
};
use flow_conformance::{Fixed, mapping, sizing};

type Slots = Fixed<16>;

entry!(main);

fn main() {
    keep(mapping::translate(any(), any(), any()));
    keep(any::<&mut Governor>().observe(any(), any()));
    keep(sizing::workers(any(), any()));
    keep(sizing::smallest_window(any(), any(), any()));
    keep(sizing::largest_window(any(), any(), any()));

    relay::<amqp10::Receiver<Slots>, amqp10::Sender<Slots>>();
    relay::<mqtt5::Receiver<Slots>, amqp091::Sender<Slots>>();
    relay::<amqp091::Receiver<Slots>, mqtt5::Sender<Slots>>();
    relay::<mqtt5::Receiver<Slots>, local::Sender<Slots>>();

    fan();

    let (session, link) = (any::<&mut SessionObserver>, any::<&mut LinkObserver>);
    session().on_begin(any(), any());
    keep((
        session().on_flow(any(), any()),
        session().on_transfer(any()),
    ));
    keep((link().on_attach(any()), link().on_flow(any(), any())));
    keep((link().on_transfer(any()), link().allowance()));
}

fn relay<U: Receiver + 'static, D: Sender + 'static>() {
    keep(Relay::<U, D, Slots>::new(any(), any(), any()));
    let relay = any::<&mut Relay<U, D, Slots>>;
    keep(relay().on_upstream(any(), any()));
    keep(relay().on_downstream(any(), keep));
    keep(relay().upstream_due());
    keep(relay().downstream_due());
    keep(relay().sent_upstream(any()));
    keep(relay().sent_downstream(any(), keep));
    relay().upstream_disconnected(keep);
    relay().downstream_disconnected();

    keep(relay().on_downstream_with(any(), keep));
    keep(relay().sent_downstream_with(any(), keep));
    relay().upstream_disconnected_with(keep);
    keep(relay().finish(any(), any()));
    keep((relay().park(any()), relay().unpark(any())));
    keep(relay().set_window(any()));
    relay().pause();
    relay().resume();
    relay().release_withheld();
    relay().shut_down();
    relay().abandon_unsent(keep);
    keep((relay().counts(), relay().retries(any())));
    keep((relay().waits_for(), relay().is_shut_down()));
    walk(relay().parked());
    walk(relay().ended_legs());
}

fn fan() {
    type Shared = (
        amqp10::ReceivingLinks<Slots, 2>,
        amqp091::Consumers<Slots, 2>,
    );
    type In = Sources<([mqtt5::Receiver<Slots>; 2], Shared)>;
    type Out = Destinations<(amqp10::SendingLinks<Slots, 2>, [local::Sender<Slots>; 2]), Slots>;

    keep(amqp091::Consumers::<Slots, 2>::new(any()));
    keep((In::new(any()), Out::new(any(), any())));
    relay::<In, Out>();
    let relay = any::<&mut Relay<In, Out, Slots>>;
    relay().source_disconnected(any(), keep);
    relay().set_source_writable(any(), any());
    relay().destination_disconnected(any());
    relay().set_destination_writable(any(), any());
}

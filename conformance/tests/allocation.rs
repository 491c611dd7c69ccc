//! With the `alloc` features on, the codecs and the machines on fixed storage still allocate nothing.
//! This is a test program of its own because the counter replaces the allocator.

use std::hint::black_box;

use allocation_counter::measure;
use flow_conformance::window::{
    Delivery, Event, Outcome, Receiver, Sender, amqp10, amqp091, mqtt5,
};
use flow_conformance::{Fixed, Growable, Storage, Window};

macro_rules! recode {
    ($protocol:ident, $stream:expr) => {{
        use $protocol::wire::{Decoded, MaxSize, decode};

        let (mut rest, mut buffer) = (&include_bytes!($stream)[..], [0; 1024]);
        while let Decoded::Complete { value, used } = decode(rest, MaxSize::ANY).unwrap() {
            black_box(value.encode(&mut buffer).unwrap());
            rest = &rest[used..];
        }
        assert!(rest.is_empty());
    }};
}

#[test]
fn the_codecs_allocate_nothing() {
    let allocations = measure(|| {
        recode!(amqp10_flow, "../../amqp10-flow/examples/rabbitmq.bin");
        recode!(mqtt5_flow, "../../mqtt5-flow/examples/mosquitto.bin");
        recode!(amqp091_qos, "../../amqp091-qos/examples/two-consumers.bin");
    });
    assert_eq!(allocations.count_total, 0);
}

/// Passes messages over two connections.
fn exchange<S, R>(mut sender: S, mut receiver: R)
where
    S: Sender,
    R: Receiver<Frame<'static> = S::Frame<'static>>,
{
    let _ = receiver.set_window(Window::room_for(8));
    let mut settled = 0;
    for round in 0..200 {
        if round == 100 {
            sender.disconnected();
            receiver.disconnected();
        }
        while let Some(frame) = receiver.poll_frame() {
            sender.on_frame(&frame, |_, _| settled += 1).unwrap();
        }
        while let Some(frame) = sender.poll_frame().or_else(|| Some(sender.send()?.1)) {
            if let Some(Event::Arrived(Delivery::Unsettled(id))) =
                receiver.on_frame(&frame).unwrap()
            {
                receiver.settle(id, Outcome::Accepted).unwrap();
            }
            if receiver.frame_due().is_some() {
                break;
            }
        }
    }
    assert!(settled > 100);
}

fn allocations<S: Storage>() -> [u64; 3] {
    let dialect = amqp091_qos::Dialect::RABBITMQ;
    let (server, client) = (mqtt5::Role::Server, mqtt5::Role::Client);
    [
        measure(|| exchange(amqp10::Sender::<S>::new(), amqp10::Receiver::<S>::new())),
        measure(|| {
            exchange(
                mqtt5::Sender::<S>::new(server),
                mqtt5::Receiver::<S>::new(client),
            );
        }),
        measure(|| {
            exchange(
                amqp091::Sender::<S>::new(dialect),
                amqp091::Receiver::<S>::new(dialect),
            );
        }),
    ]
    .map(|allocations| allocations.count_total)
}

#[test]
fn machines_allocate_only_on_growable_storage() {
    assert_eq!(allocations::<Fixed<8>>(), [0; 3]);
    assert!(!allocations::<Growable>().contains(&0));
}

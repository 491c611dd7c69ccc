//! Legs whose receiver makes a well-known mistake.

use amqp10_flow::LinkCredit;
use amqp10_flow::wire::Performative;
use amqp091_qos::Prefetch;
use amqp091_qos::wire::Method;
use mqtt5_flow::wire::Packet;

use crate::relay::legs::{Amqp10, Amqp091, Leg, Mqtt5};

macro_rules! fault {
    ($name:ident, $sound:ty, $pattern:pat => $change:expr) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct $name;

        impl Leg for $name {
            type Frame = <$sound as Leg>::Frame;
            type Sender = <$sound as Leg>::Sender;
            type Receiver = <$sound as Leg>::Receiver;

            fn ends() -> (Self::Sender, Self::Receiver) {
                <$sound>::ends()
            }

            fn carry_back(mut frame: Self::Frame) -> Self::Frame {
                if let $pattern = &mut frame {
                    $change;
                }
                frame
            }
        }
    };
}

fault!(CreditIsOneOver, Amqp10, Performative::Flow(flow) => {
    flow.link_credit = flow.link_credit.map(|credit| LinkCredit::from_wire(credit.to_wire() + 1));
});
fault!(CreditIsOneShort, Amqp10, Performative::Flow(flow) => {
    flow.link_credit = flow.link_credit.map(|credit| LinkCredit::from_wire(credit.to_wire().saturating_sub(1)));
});
fault!(LimitIsDropped, Mqtt5, Packet::Connect(connect) => connect.receive_maximum = None);
fault!(PrefetchIsZero, Amqp091, Method::Qos(qos) => qos.prefetch_count = Prefetch::from_wire(0));
fault!(AcksEverything, Amqp091, Method::Ack(ack) => *ack = amqp091_qos::Ack::ALL);
fault!(AckIsLost, Amqp091, ack @ Method::Ack(_) => *ack = Method::ChannelOpenOk);

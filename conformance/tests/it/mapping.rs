//! The mappings, against the meanings that each specification or product gives its numbers.

use flow_conformance::System::{self, *};
use flow_conformance::Window::{self, OnDemand, Stopped, Unlimited};
use flow_conformance::mapping::Mapped::{Exact, Inexpressible, Narrowed};
use flow_conformance::mapping::Value::{Absent, Number};
use flow_conformance::mapping::{Remedy, ValueError, translate};

const SERIAL_MAX: i64 = (1 << 31) - 1;

#[test]
fn zero_and_absent_cross_the_three_protocols() {
    let stopped = [
        Exact(0),
        Inexpressible(Remedy::DoNotSubscribe),
        Inexpressible(Remedy::CancelConsumer),
    ];
    let unlimited = [Narrowed(SERIAL_MAX), Narrowed(65535), Exact(0)];
    let cases = [
        // AMQP 1.0, 2.6.7
        (Amqp10, Number(0), stopped),
        (Amqp10, Absent, stopped),
        (Amqp10, Number(65535), [Exact(65535); 3]),
        (
            Amqp10,
            Number(65536),
            [Exact(65536), Narrowed(65535), Narrowed(65535)],
        ),
        (
            Amqp10,
            Number(SERIAL_MAX),
            [Exact(SERIAL_MAX), Narrowed(65535), Narrowed(65535)],
        ),
        (
            Amqp10,
            Number(1 << 31),
            [Narrowed(SERIAL_MAX), Narrowed(65535), Narrowed(65535)],
        ),
        // MQTT 5.0, 3.1.2.11.3
        (Mqtt5, Absent, [Exact(65535); 3]),
        (Mqtt5, Number(1), [Exact(1); 3]),
        // AMQP 0-9-1, basic.qos
        (Amqp091, Number(0), unlimited),
        (Amqp091, Absent, unlimited),
    ];
    for (from, value, expected) in cases {
        let mapped = System::PROTOCOLS.map(|to| translate(from, value, to).unwrap());
        assert_eq!(mapped, expected, "{from} {value}");
    }
}

#[test]
fn on_demand_exists_only_in_amqp10() {
    let mapped = System::PROTOCOLS.map(|to| to.write(OnDemand));
    let expected = [
        Exact(0),
        Inexpressible(Remedy::AllowOneAhead),
        Inexpressible(Remedy::BasicGet),
    ];
    assert_eq!(mapped, expected);
}

#[test]
fn a_number_that_does_not_fit_its_field_is_refused() {
    assert_eq!(Mqtt5.read(Number(0)), Err(ValueError::ProtocolError));
    for (system, number) in [
        (Mqtt5, 65536),
        (Amqp091, 65536),
        (Amqp10, 1 << 32),
        (Amqp10, -1),
        (Amqp091, -1),
    ] {
        assert_eq!(
            system.read(Number(number)),
            Err(ValueError::OutOfRange),
            "{system} {number}"
        );
    }
}

#[test]
fn products_read_absent_zero_and_negative_their_own_way() {
    let n = |count| Ok(Window::room_for(count));
    let (refused, unknown) = (Err(ValueError::OutOfRange), Err(ValueError::Unconfirmed));
    let cases = [
        (Kafka, [n(500), refused, refused]),
        (Pulsar, [n(1000), Ok(OnDemand), refused]),
        (Sqs, [n(1), refused, refused]),
        (SpringAmqp, [n(250), n(1), n(1)]),
        (SpringAmqpDirect, [n(250), Ok(Unlimited), Ok(Unlimited)]),
        (QpidJms, [n(1000), Ok(OnDemand), unknown]),
        (ActiveMq, [n(1000), Ok(OnDemand), unknown]),
        (ServiceBus, [Ok(OnDemand), Ok(OnDemand), refused]),
        (Nats, [n(1000), n(1000), Ok(Unlimited)]),
        (Mosquitto, [n(20), Ok(Unlimited), Ok(Unlimited)]),
        (RabbitMqQuorum, [n(2000), n(2000), refused]),
        (
            RabbitMqStream,
            [Err(ValueError::Required), refused, refused],
        ),
        (ShovelAmqp091, [n(1000), Ok(Unlimited), refused]),
        (ShovelAmqp10, [n(1000), Err(ValueError::Crashes), unknown]),
    ];
    for (system, expected) in cases {
        assert_eq!(
            [Absent, Number(0), Number(-1)].map(|value| system.read(value)),
            expected,
            "{system}"
        );
    }
    assert_eq!(
        [10, 11].map(|number| Sqs.read(Number(number))),
        [n(10), refused]
    );
    assert_eq!(
        [32767, 32768].map(|number| QpidJms.read(Number(number))),
        [n(32767); 2]
    );
    let top = [65534, 65535, 65536].map(|number| Mosquitto.read(Number(number)));
    assert_eq!(top, [n(65534), Ok(Unlimited), refused]);
    assert_eq!(SpringAmqp.read(Number(65536)), unknown);
    assert_eq!(Nats.read(Number(-(1 << 40))), refused);
}

#[test]
fn products_get_their_own_spelling() {
    assert_eq!(Nats.write(Unlimited), Exact(-1));
    assert_eq!(Mosquitto.write(Unlimited), Exact(0));
    assert_eq!(Mosquitto.write(Window::room_for(65535)), Narrowed(65534));
    assert_eq!(RabbitMqQuorum.write(Unlimited), Narrowed(65535));
    assert_eq!(Sqs.write(Window::room_for(11)), Narrowed(10));
    assert_eq!(ServiceBus.write(OnDemand), Exact(0));
    assert_eq!(Kafka.write(OnDemand), Inexpressible(Remedy::AllowOneAhead));
    assert_eq!(Pulsar.write(Stopped), Inexpressible(Remedy::StopReceiving));
}

#[test]
fn what_is_written_reads_back_no_wider() {
    let counts = [
        1,
        10,
        11,
        2000,
        32767,
        32768,
        65534,
        65535,
        65536,
        (1 << 31) - 1,
        1 << 31,
        u32::MAX,
    ];
    for system in System::ALL {
        for window in counts
            .map(Window::room_for)
            .into_iter()
            .chain([Stopped, Unlimited])
        {
            let read = |number| system.read(Number(number)).unwrap();
            match system.write(window) {
                Exact(number) => assert_eq!(read(number), window, "{system}"),
                Narrowed(number) => {
                    assert!(OnDemand < read(number) && read(number) < window, "{system}");
                }
                Inexpressible(_) => assert_eq!(window, Stopped, "{system}"),
            }
        }
    }
}

#[test]
fn names_are_read_as_people_write_them() {
    for system in System::ALL {
        assert_eq!(system.name().to_uppercase().parse(), Ok(*system));
    }
    for (name, system) in [
        ("AMQP 1.0", Amqp10),
        ("mqtt", Mqtt5),
        ("MQTT v5", Mqtt5),
        ("amqp-0-9-1", Amqp091),
    ] {
        assert_eq!(name.parse(), Ok(system));
    }
    for (name, advice) in [
        ("AMQP", "which AMQP"),
        ("MQTT 3.1.1", "before version 5"),
        ("AMQP 0-10", "amqp10, mqtt5"),
    ] {
        let message = name.parse::<System>().unwrap_err().to_string();
        assert!(message.contains(advice), "{message}");
    }
}

#[test]
fn the_three_protocols_are_told_from_the_products_and_name_their_settings() {
    let protocols = System::ALL.iter().filter(|system| system.is_protocol());
    let settings: Vec<_> = protocols.map(|system| system.setting()).collect();
    assert_eq!(
        settings,
        [
            "AMQP 1.0 link-credit",
            "MQTT 5 Receive Maximum",
            "AMQP 0-9-1 prefetch-count"
        ]
    );
}

//! A runner in another language may use a step's bytes or its arguments, so they say the same.

use flow_conformance::System;
use flow_conformance::scenario::Value::{Flag, Number};
use flow_conformance::scenario::{Kit, Role, Step};

fn steps(protocol: System) -> impl Iterator<Item = (Role, Step)> {
    let scenarios = Kit::new().scenarios().into_iter();
    scenarios
        .filter(move |s| s.protocol == protocol)
        .flat_map(|s| s.steps.into_iter().map(move |step| (s.role, step)))
}

/// An argument that is a number or a flag. One that is absent is 0.
fn number(step: &Step, name: &str) -> u32 {
    match step.arguments.iter().find(|argument| argument.0 == name) {
        Some((_, Number(number))) => u32::try_from(*number).unwrap(),
        Some((_, Flag(flag))) => u32::from(*flag),
        _ => 0,
    }
}

/// MQTT 5 sections 3.1 to 3.7.
#[test]
fn an_mqtt_steps_bytes_say_what_its_arguments_say() {
    for (role, step) in steps(System::Mqtt5) {
        let byte = |name| u8::try_from(number(&step, name)).unwrap();
        match step.action {
            "connect" | "reconnect" => {
                let (resumed, connect) = (
                    byte("session_present"),
                    step.wire_to_server.as_ref().unwrap(),
                );
                assert_eq!(
                    (step.wire[2], connect[9] >> 1),
                    (resumed, 1 - resumed),
                    "{step}"
                );
                // A session can be resumed only if it has a name and an expiry interval.
                let (properties, name) = connect[13..].split_at(connect[12].into());
                assert!(properties.contains(&0x11) && name.len() > 2, "{step}");
                // A receiver's limit is its own, and is not in the peer's packet.
                let limit = step.arguments.iter().find(|it| it.0 == "receive_maximum");
                if let (Role::Sender, Some((_, Number(limit)))) = (role, limit) {
                    let [high, low] = u16::try_from(*limit).unwrap().to_be_bytes();
                    assert_eq!(step.wire, [0x20, 6, resumed, 0, 3, 0x21, high, low]);
                    assert!(properties.windows(3).any(|it| it == [0x21, high, low]));
                }
            }
            "on_publish" => {
                assert_eq!(step.wire[0], 0x30 | (byte("dup") << 3) | (byte("qos") << 1));
            }
            "on_pubrel" => assert_eq!(step.wire, [0x62, 2, 0, byte("packet_id")]),
            _ => {}
        }
    }
}

/// AMQP 1.0 sections 2.7.2 to 2.7.6.
#[test]
fn an_amqp10_steps_bytes_say_what_its_arguments_say() {
    use amqp10_flow::wire::{self, Frame, MaxSize, Performative};
    for (_, step) in steps(System::Amqp10).filter(|(_, step)| !step.wire.is_empty()) {
        let decoded = wire::decode(&step.wire, MaxSize::ANY).unwrap();
        let Some(Frame::Performative { performative, .. }) = decoded.complete() else {
            panic!("{step}")
        };
        let says = |name, field: u32| assert_eq!(number(&step, name), field, "{name} in {step}");
        match performative {
            Performative::Begin(begin) => {
                says("incoming_window", begin.incoming_window);
                says("outgoing_window", begin.outgoing_window);
            }
            // An answer that leaves a terminus out is a refusal (section 2.6.3).
            Performative::Attach(attach) => {
                let termini = [attach.source.is_some(), attach.target.is_some()];
                assert_eq!(termini, [step.action == "on_attach"; 2], "{step}");
            }
            Performative::Transfer(transfer) => {
                says("settled", (transfer.settled == Some(true)).into());
                says("more", transfer.more.into());
                assert_eq!(transfer.payload.is_empty(), transfer.more, "{step}");
            }
            Performative::Disposition(disposition) => {
                says("first", disposition.first.get());
                says("last", disposition.last.unwrap_or(disposition.first).get());
            }
            _ => {}
        }
    }
}

/// AMQP 0-9-1 section 1.8.3.3. Consumer 0 has the tag `c0`, and so has its queue.
#[test]
fn a_consume_steps_bytes_say_what_its_arguments_say() {
    let consumes = steps(System::Amqp091).filter(|(_, step)| step.action == "on_consume");
    for (_, step) in consumes {
        let [consumer, no_ack] =
            ["consumer", "no_ack"].map(|it| u8::try_from(number(&step, it)).unwrap());
        let name = [2, b'c', b'0' + consumer];
        let arguments = [&[0, 60, 0, 20, 0, 0][..], &name, &name, &[no_ack << 1]].concat();
        assert!(step.wire[7..].starts_with(&arguments), "{step}");
    }
}

/// AMQP 1.0 sections 2.5.6 and 2.7.4. A peer that miscounted would have a sound receiver blamed.
#[test]
fn a_scripted_senders_flows_count_its_transfers() {
    let scenarios = Kit::new().scenarios().into_iter();
    for scenario in scenarios.filter(|s| (s.protocol, s.role) == (System::Amqp10, Role::Receiver)) {
        let mut next = 0;
        for step in &scenario.steps {
            let of = |name| number(step, name);
            match step.action {
                "on_begin" => next = of("next_outgoing_id"),
                "on_transfer" => next = next.wrapping_add(of("last") - of("first") + 1),
                "on_flow" => {
                    assert_eq!(of("next_outgoing_id"), next, "{}: {step}", scenario.name);
                    assert!(step.arguments.contains(&("next_incoming_id", Number(0))));
                }
                _ => {}
            }
        }
    }
}

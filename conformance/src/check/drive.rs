//! What a setting lets through, found by sending it to the protocol's sender.

use amqp10_flow::wire::Performative;
use amqp10_flow::{Attach, Begin, Flow, Handle, LinkFlow, Serial};
use amqp091_qos::wire::Method;
use amqp091_qos::{Consume, Dialect, Qos};
use mqtt5_flow::Connect;
use mqtt5_flow::wire::Packet;

use crate::mapping::{System, Value, ValueError};
use crate::window::{Sender, amqp10, amqp091, mqtt5};
use crate::{Fixed, Window};

/// A window up to this is sent in full. Of a wider one a single delivery is sent, and the sender's
/// allowance stands for the rest, which keeps a sweep to seconds in an unoptimised test.
const SENT_IN_FULL: Window = Window::room_for(64);
type Slots = Fixed<64>;

pub fn lets_through(system: System, value: Value) -> Result<Window, ValueError> {
    let window = match system {
        System::Amqp10 => amqp10_sender::<Slots>(value)?.map(exhaust),
        System::Mqtt5 => mqtt5_sender::<Slots>(value)?.map(exhaust),
        System::Amqp091 => amqp091_sender::<Slots>(value)?.map(exhaust),
        _ => return system.read(value),
    };
    window.ok_or(ValueError::ProtocolError)
}

/// What the sender lets through with a backlog and no acknowledgement.
fn exhaust(mut sender: impl Sender) -> Window {
    let mut sent = 0_u32;
    while sender.send().is_some() {
        sent = sent.saturating_add(1);
        if sender.allowance() >= SENT_IN_FULL {
            break;
        }
    }
    let rest = sender.allowance().ahead();
    rest.map_or(Window::Unlimited, |rest| {
        Window::room_for(rest.saturating_add(sent))
    })
}

/// Gives the sender a frame, after it has sent its own part of the handshake.
fn feed<S: Sender>(sender: &mut S, frame: &S::Frame<'_>) -> Option<()> {
    while sender.poll_frame().is_some() {}
    sender.on_frame(frame, |_, _| {}).ok()?;
    while sender.poll_frame().is_some() {}
    Some(())
}

// Each of these gives `None` if the codec or the machine refuses the value.

fn amqp10_sender<S: crate::Storage>(value: Value) -> Result<Option<amqp10::Sender<S>>, ValueError> {
    use amqp10_flow::wire::{Decoded, Frame, MaxSize, decode};

    let link_credit = value.link_credit()?;
    // The count starts just below the wrap, and the session window never binds.
    let (start, incoming_window) = (Serial::new(u32::MAX), u32::MAX);
    let link = LinkFlow {
        delivery_count: Some(start),
        link_credit,
        ..LinkFlow::default()
    };
    let flow = Flow {
        next_incoming_id: Some(start),
        incoming_window,
        ..Flow::default()
    }
    .with_link(link);
    let run = || {
        let mut sender = amqp10::Sender::starting_at(start);
        feed(
            &mut sender,
            &Performative::Begin(Begin {
                incoming_window,
                ..Begin::default()
            }),
        )?;
        feed(
            &mut sender,
            &Performative::Attach(Attach::receiver("", Handle(0))),
        )?;
        let mut bytes = [0; 64];
        Performative::Flow(flow)
            .on_channel(0)
            .encode(&mut bytes)
            .ok()?;
        match decode(&bytes, MaxSize::ANY).ok()? {
            Decoded::Complete {
                value: Frame::Performative { performative, .. },
                ..
            } => feed(&mut sender, &performative),
            _ => None,
        }?;
        Some(sender)
    };
    Ok(run())
}

fn mqtt5_sender<S: crate::Storage>(value: Value) -> Result<Option<mqtt5::Sender<S>>, ValueError> {
    use mqtt5_flow::wire::{Decoded, MaxSize, decode};

    /// Where the property's value lies in a CONNECT that has no other (section 3.1.2).
    const FIELD: core::ops::Range<usize> = 14..16;

    let number = value.field::<u16>()?;
    let run = || {
        let receive_maximum = number.map(|_| mqtt5_flow::ReceiveMaximum::MIN);
        let mut bytes = [0; 32];
        Packet::Connect(Connect {
            receive_maximum,
            ..Connect::default()
        })
        .encode(&mut bytes)
        .ok()?;
        // No encoder writes 0, and it is for the decoder to refuse it.
        if let Some(number) = number {
            *bytes.get_mut(FIELD)?.first_chunk_mut()? = number.to_be_bytes();
        }
        let mut sender = mqtt5::Sender::new(mqtt5::Role::Server);
        match decode(&bytes, MaxSize::ANY).ok()? {
            Decoded::Complete { value: connect, .. } => feed(&mut sender, &connect),
            Decoded::NeedMore(_) => None,
        }?;
        Some(sender)
    };
    Ok(run())
}

fn amqp091_sender<S: crate::Storage>(
    value: Value,
) -> Result<Option<amqp091::Sender<S>>, ValueError> {
    use amqp091_qos::wire::{Decoded, Frame, MaxSize, decode};

    let prefetch = value.prefetch()?;
    let run = || {
        let mut sender = amqp091::Sender::new(Dialect::SPECIFICATION);
        if let Some(prefetch) = prefetch {
            let mut bytes = [0; 32];
            Frame::Method {
                channel: 1,
                method: Method::Qos(Qos::new(prefetch)),
            }
            .encode(&mut bytes)
            .ok()?;
            match decode(&bytes, MaxSize::ANY).ok()? {
                Decoded::Complete {
                    value: Frame::Method { method, .. },
                    ..
                } => feed(&mut sender, &method),
                _ => None,
            }?;
        }
        feed(&mut sender, &Method::Consume(Consume::default()))?;
        Some(sender)
    };
    Ok(run())
}

#[cfg(all(test, feature = "alloc"))]
mod tests {
    use super::*;
    use crate::Growable;

    /// More than any bounded window here lets through.
    const BACKLOG: usize = 70_000;

    fn really_sent(sender: Result<Option<impl Sender>, ValueError>) -> Option<usize> {
        let mut sender = sender.ok()??;
        Some(core::iter::from_fn(|| sender.send()).take(BACKLOG).count())
    }

    /// Proves the shortcut of adding the allowance, against the numbers in the specifications.
    #[test]
    fn a_sender_driven_to_exhaustion_sends_what_the_check_says() {
        let cases = [
            (None, [Some(0), Some(65_535), Some(BACKLOG)]),
            (Some(0), [Some(0), None, Some(BACKLOG)]),
            (Some(1), [Some(1); 3]),
            (Some(2), [Some(2); 3]),
            (Some(65_535), [Some(65_535); 3]),
            (Some(65_536), [Some(65_536), None, None]),
        ];
        for (number, expected) in cases {
            let value = Value::from(number);
            let sent = [
                really_sent(amqp10_sender::<Growable>(value)),
                really_sent(mqtt5_sender::<Growable>(value)),
                really_sent(amqp091_sender::<Growable>(value)),
            ];
            assert_eq!(sent, expected, "{value}");
            let said = System::PROTOCOLS.map(|system| {
                let window = lets_through(system, value).ok()?;
                Some(window.ahead().map_or(BACKLOG, |count| count as usize))
            });
            assert_eq!(said, expected, "{value}");
        }
    }
}

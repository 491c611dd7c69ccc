//! Our codec beside fe2o3-amqp-types: when both accept a frame the fields agree, and each reads
//! what the other writes. It sees only frames that we accept, since it recurses and allocates as
//! its input tells it to.
//!
//! | Difference | Reason |
//! |---|---|
//! | It may refuse maps, capabilities, termini and delivery states that we carry unread, so these are taken out. | They move no window. |
//! | It refuses an error condition that it does not know. | Section 2.8.14 allows any symbol. |

#![no_main]

use amqp10_flow::wire::{Decoded, Frame, MaxSize, Performative, decode};
use amqp10_flow::{DeliveryState, LinkCredit, Outcome, Role, Serial};
use fe2o3_amqp_types::definitions;
use fe2o3_amqp_types::messaging::DeliveryState as TheirState;
use fe2o3_amqp_types::performatives::Performative as Theirs;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rest = input;
    while let Ok(Decoded::Complete { value, used }) = decode(rest, MaxSize::ANY) {
        let (bytes, later) = rest.split_at(used);
        rest = later;
        if let Frame::Performative { performative, .. } = value {
            compare(performative, &bytes[4 * usize::from(bytes[4])..]);
        }
    }
});

fn compare(mut ours: Performative, body: &[u8]) {
    if let Performative::Transfer(transfer) = &mut ours {
        transfer.payload = &[];
    }
    let plain = without_unread_parts(ours);
    if plain == ours
        && let Ok(theirs) = serde_amqp::from_slice(body)
    {
        agree(ours, &theirs);
    }

    let mut written = Vec::new();
    if plain.on_channel(0).put(&mut written).is_err() {
        return;
    }
    let theirs: Theirs = serde_amqp::from_slice(&written[8..])
        .unwrap_or_else(|error| panic!("they cannot read our {plain:?}: {error}"));
    agree(plain, &theirs);

    let body = serde_amqp::to_vec(&theirs).unwrap();
    let size = u32::try_from(8 + body.len()).unwrap();
    let frame = [&size.to_be_bytes()[..], &[2, 0, 0, 0], &body].concat();
    match decode(&frame, MaxSize::ANY) {
        Ok(Decoded::Complete {
            value: Frame::Performative { performative, .. },
            ..
        }) => agree(performative, &theirs),
        other => panic!("{other:?} for their {theirs:?}"),
    }
}

#[rustfmt::skip]
fn without_unread_parts(mut performative: Performative) -> Performative {
    let state = |state: Option<DeliveryState>| state?.outcome().map(DeliveryState::from);
    match &mut performative {
        Performative::Begin(a) => (a.offered_capabilities, a.desired_capabilities, a.properties) = (None, None, None),
        Performative::Attach(a) => {
            (a.offered_capabilities, a.desired_capabilities, a.properties) = (None, None, None);
            (a.source, a.target, a.unsettled) = (None, None, None);
        }
        Performative::Flow(a) => a.properties = None,
        Performative::Transfer(a) => a.state = state(a.state),
        Performative::Disposition(a) => a.state = state(a.state),
        Performative::Detach(a) => a.error = None,
        Performative::End(a) => a.error = None,
    }
    performative
}

#[rustfmt::skip]
fn agree(ours: Performative, theirs: &Theirs) {
    let serial = |serial: Option<Serial>| serial.map(Serial::get);
    let role = |a: Role, b: &definitions::Role| (a == Role::Sender) == (*b == definitions::Role::Sender);
    let outcome = |a: Option<DeliveryState>, b: &Option<TheirState>| {
        a.and_then(|state| state.outcome()) == match b {
            Some(TheirState::Accepted(_)) => Some(Outcome::Accepted),
            Some(TheirState::Rejected(_)) => Some(Outcome::Rejected),
            Some(TheirState::Released(_)) => Some(Outcome::Released),
            Some(TheirState::Modified(_)) => Some(Outcome::Modified),
            _ => None,
        }
    };
    let equal = match (ours, theirs) {
        (Performative::Begin(a), Theirs::Begin(b)) => {
            (a.remote_channel, a.next_outgoing_id.get(), a.handle_max.0) == (b.remote_channel, b.next_outgoing_id, b.handle_max.0)
                && (a.incoming_window, a.outgoing_window) == (b.incoming_window, b.outgoing_window)
        }
        (Performative::Attach(a), Theirs::Attach(b)) => {
            (a.name, a.handle.0, a.max_message_size) == (&b.name, b.handle.0, b.max_message_size)
                && role(a.role, &b.role)
                && (a.snd_settle_mode as u8, a.rcv_settle_mode as u8) == (u8::from(&b.snd_settle_mode), u8::from(&b.rcv_settle_mode))
                && serial(a.initial_delivery_count) == b.initial_delivery_count
        }
        (Performative::Flow(a), Theirs::Flow(b)) => {
            (serial(a.next_incoming_id), a.next_outgoing_id.get()) == (b.next_incoming_id, b.next_outgoing_id)
                && (a.incoming_window, a.outgoing_window) == (b.incoming_window, b.outgoing_window)
                && a.handle.map(|handle| handle.0) == b.handle.as_ref().map(|handle| handle.0)
                && (serial(a.delivery_count), a.link_credit.map(LinkCredit::to_wire)) == (b.delivery_count, b.link_credit)
                && (a.available, a.drain, a.echo) == (b.available, b.drain, b.echo)
        }
        (Performative::Transfer(a), Theirs::Transfer(b)) => {
            (a.handle.0, serial(a.delivery_id), a.message_format) == (b.handle.0, b.delivery_id, b.message_format)
                && a.delivery_tag == b.delivery_tag.as_ref().map(|tag| &tag[..])
                && (a.settled, a.more, a.resume, a.aborted) == (b.settled, b.more, b.resume, b.aborted)
                && outcome(a.state, &b.state)
        }
        (Performative::Disposition(a), Theirs::Disposition(b)) => {
            (a.first.get(), serial(a.last), a.settled) == (b.first, b.last, b.settled)
                && role(a.role, &b.role)
                && outcome(a.state, &b.state)
        }
        (Performative::Detach(a), Theirs::Detach(b)) => (a.handle.0, a.closed) == (b.handle.0, b.closed),
        (Performative::End(a), Theirs::End(b)) => a.error.is_some() == b.error.is_some(),
        _ => false,
    };
    assert!(equal, "{ours:?} is not {theirs:?}");
}

//! AMQP 1.0 frames as fields.

use amqp10_flow::wire::{self, Decoded, Frame, MaxSize, Performative, ProtocolHeader};
use amqp10_flow::{
    Attach, DeliveryState, Flow, LinkCredit, ReceiverSettleMode, Role, SenderSettleMode, Serial,
    Transfer,
};
use serde_json::{Value as Json, json};

use super::shown::{Fault, Shown, join};
use crate::output::hex;

pub fn read(input: &[u8]) -> Result<Shown, Fault> {
    match wire::decode(input, MaxSize::ANY) {
        Ok(Decoded::Complete { value, used }) => Ok(Shown {
            name: value.name().to_owned(),
            fields: frame(&value),
            used,
        }),
        Ok(Decoded::NeedMore(more)) => Err(Fault::Truncated {
            missing: more.at_least().get(),
        }),
        Err(error) => Err(Fault::Invalid {
            message: error.to_string(),
            field: error.field().to_string(),
            code: error.code().as_str().into(),
        }),
    }
}

fn frame(frame: &Frame) -> Json {
    match frame {
        Frame::ProtocolHeader(header) => json!({
            "protocol": match header {
                ProtocolHeader::Amqp => "amqp",
                ProtocolHeader::Tls => "tls",
                ProtocolHeader::Sasl => "sasl",
            },
        }),
        Frame::Heartbeat { channel } => json!({ "channel": channel }),
        Frame::Performative {
            channel,
            performative: body,
        } => join(json!({ "channel": channel }), performative(body)),
        Frame::Other(other) => json!({
            "channel": other.channel(),
            "max_frame_size": other.max_frame_size(),
            "error": other.error().map(|error| error.condition),
        }),
    }
}

fn performative(performative: &Performative) -> Json {
    match performative {
        Performative::Begin(begin) => json!({
            "remote_channel": begin.remote_channel,
            "next_outgoing_id": begin.next_outgoing_id.get(),
            "incoming_window": begin.incoming_window,
            "outgoing_window": begin.outgoing_window,
            "handle_max": begin.handle_max.0,
        }),
        Performative::Attach(fields) => attach(fields),
        Performative::Flow(fields) => flow(fields),
        Performative::Transfer(fields) => transfer(fields),
        Performative::Disposition(disposition) => json!({
            "role": role(disposition.role),
            "first": disposition.first.get(),
            "last": disposition.last.map(Serial::get),
            "settled": disposition.settled,
            "state": disposition.state.map(state),
        }),
        Performative::Detach(detach) => json!({
            "handle": detach.handle.0,
            "closed": detach.closed,
            "error": detach.error.map(|error| error.condition),
        }),
        Performative::End(end) => json!({ "error": end.error.map(|error| error.condition) }),
    }
}

fn attach(attach: &Attach) -> Json {
    json!({
        "name": attach.name,
        "handle": attach.handle.0,
        "role": role(attach.role),
        "snd_settle_mode": match attach.snd_settle_mode {
            SenderSettleMode::Unsettled => "unsettled",
            SenderSettleMode::Settled => "settled",
            SenderSettleMode::Mixed => "mixed",
        },
        "rcv_settle_mode": match attach.rcv_settle_mode {
            ReceiverSettleMode::First => "first",
            ReceiverSettleMode::Second => "second",
        },
        "source": attach.source.and_then(|source| source.address()),
        "target": attach.target.and_then(|target| target.address()),
        "initial_delivery_count": attach.initial_delivery_count.map(Serial::get),
        "max_message_size": attach.max_message_size,
    })
}

fn flow(flow: &Flow) -> Json {
    json!({
        "next_incoming_id": flow.next_incoming_id.map(Serial::get),
        "incoming_window": flow.incoming_window,
        "next_outgoing_id": flow.next_outgoing_id.get(),
        "outgoing_window": flow.outgoing_window,
        "handle": flow.handle.map(|handle| handle.0),
        "delivery_count": flow.delivery_count.map(Serial::get),
        "link_credit": flow.link_credit.map(LinkCredit::to_wire),
        "available": flow.available,
        "drain": flow.drain,
        "echo": flow.echo,
    })
}

fn transfer(transfer: &Transfer) -> Json {
    json!({
        "handle": transfer.handle.0,
        "delivery_id": transfer.delivery_id.map(Serial::get),
        "delivery_tag": transfer.delivery_tag.map(hex),
        "message_format": transfer.message_format,
        "settled": transfer.settled,
        "more": transfer.more,
        "state": transfer.state.map(state),
        "resume": transfer.resume,
        "aborted": transfer.aborted,
        "payload_size": transfer.payload.len(),
    })
}

fn role(role: Role) -> &'static str {
    match role {
        Role::Sender => "sender",
        Role::Receiver => "receiver",
    }
}

fn state(state: DeliveryState) -> &'static str {
    match state {
        DeliveryState::Received { .. } => "received",
        DeliveryState::Accepted => "accepted",
        DeliveryState::Rejected { .. } => "rejected",
        DeliveryState::Released => "released",
        DeliveryState::Modified { .. } => "modified",
        _ => "other",
    }
}

//! MQTT 5 packets as fields. Credentials and payloads are left out.

use mqtt5_flow::wire::{self, Decoded, MaxSize, Packet};
use mqtt5_flow::{PacketId, ReceiveMaximum};
use serde_json::{Value as Json, json};

use super::shown::{Fault, Shown};

pub fn read(input: &[u8]) -> Result<Shown, Fault> {
    match wire::decode(input, MaxSize::ANY) {
        Ok(Decoded::Complete { value, used }) => Ok(Shown {
            name: value.packet_type().to_string(),
            fields: fields(&value),
            used,
        }),
        Ok(Decoded::NeedMore(more)) => Err(Fault::Truncated {
            missing: more.at_least().get(),
        }),
        Err(error) => Err(Fault::Invalid {
            message: error.to_string(),
            field: error.field().to_string(),
            code: error.code().to_wire().into(),
        }),
    }
}

fn fields(packet: &Packet) -> Json {
    match packet {
        Packet::Connect(connect) => json!({
            "client_identifier": connect.client_id,
            "clean_start": connect.clean_start,
            "keep_alive": connect.keep_alive,
            "receive_maximum": connect.receive_maximum.map(ReceiveMaximum::to_wire),
        }),
        Packet::Connack(connack) => json!({
            "session_present": connack.session_present,
            "reason_code": connack.reason_code.to_wire(),
            "receive_maximum": connack.receive_maximum.map(ReceiveMaximum::to_wire),
        }),
        Packet::Publish(publish) => json!({
            "qos": publish.delivery.qos().to_wire(),
            "packet_identifier": publish.delivery.packet_id().map(PacketId::to_wire),
            "dup": publish.dup,
            "retain": publish.retain,
            "topic_name": publish.topic_name,
            "payload_size": publish.payload.len(),
        }),
        Packet::Ack(ack) => json!({
            "packet_identifier": ack.packet_id.to_wire(),
            "reason_code": ack.reason_code.to_wire(),
        }),
        Packet::Disconnect(disconnect) => {
            json!({ "reason_code": disconnect.reason_code.to_wire() })
        }
        Packet::Other(other) => {
            json!({ "packet_identifier": other.packet_id().map(PacketId::to_wire) })
        }
        _ => json!({}),
    }
}

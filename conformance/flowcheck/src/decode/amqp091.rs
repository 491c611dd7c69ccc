//! AMQP 0-9-1 frames as fields.

use amqp091_qos::DeliveryTag;
use amqp091_qos::wire::{self, Decoded, Frame, MaxSize, Method};
use serde_json::{Value as Json, json};

use super::shown::{Fault, Shown, join};

pub fn read(input: &[u8]) -> Result<Shown, Fault> {
    match wire::decode(input, MaxSize::ANY) {
        Ok(Decoded::Complete { value, used }) => {
            let (name, fields) = frame(&value);
            Ok(Shown {
                name,
                fields: join(json!({ "channel": value.channel() }), fields),
                used,
            })
        }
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

fn frame(frame: &Frame) -> (String, Json) {
    match frame {
        Frame::ProtocolHeader => ("protocol-header".into(), json!({})),
        Frame::Heartbeat => ("heartbeat".into(), json!({})),
        Frame::Method { method, .. } => (method.id().to_string(), arguments(method)),
        Frame::Header { header, .. } => (
            "content-header".into(),
            json!({ "body_size": header.body_size }),
        ),
        Frame::Body { payload, .. } => (
            "content-body".into(),
            json!({ "payload_size": payload.len() }),
        ),
    }
}

fn arguments(method: &Method) -> Json {
    let tag = |tag: Option<DeliveryTag>| tag.map_or(0, DeliveryTag::to_wire);
    match method {
        Method::Qos(qos) => json!({
            "prefetch_size": qos.prefetch_size.to_wire(),
            "prefetch_count": qos.prefetch_count.to_wire(),
            "global": qos.global,
        }),
        Method::Consume(consume) => json!({
            "queue": consume.queue.to_string(),
            "consumer_tag": consume.consumer_tag.to_string(),
            "no_local": consume.no_local,
            "no_ack": consume.no_ack,
            "exclusive": consume.exclusive,
            "no_wait": consume.no_wait,
        }),
        Method::ConsumeOk { consumer_tag } | Method::CancelOk { consumer_tag } => {
            json!({ "consumer_tag": consumer_tag.to_string() })
        }
        Method::Cancel(cancel) => {
            json!({ "consumer_tag": cancel.consumer_tag.to_string(), "no_wait": cancel.no_wait })
        }
        Method::Deliver(deliver) => json!({
            "consumer_tag": deliver.consumer_tag.to_string(),
            "delivery_tag": deliver.delivery_tag.to_wire(),
            "redelivered": deliver.redelivered,
            "exchange": deliver.exchange.to_string(),
            "routing_key": deliver.routing_key.to_string(),
        }),
        Method::Get(get) => json!({ "queue": get.queue.to_string(), "no_ack": get.no_ack }),
        Method::GetOk(got) => json!({
            "delivery_tag": got.delivery_tag.to_wire(),
            "redelivered": got.redelivered,
            "exchange": got.exchange.to_string(),
            "routing_key": got.routing_key.to_string(),
            "message_count": got.message_count,
        }),
        Method::Ack(ack) => {
            json!({ "delivery_tag": tag(ack.delivery_tag), "multiple": ack.multiple })
        }
        Method::Nack(nack) => json!({
            "delivery_tag": tag(nack.delivery_tag),
            "multiple": nack.multiple,
            "requeue": nack.requeue,
        }),
        Method::Reject(reject) => {
            json!({ "delivery_tag": tag(reject.delivery_tag), "requeue": reject.requeue })
        }
        Method::Recover(recover) | Method::RecoverAsync(recover) => {
            json!({ "requeue": recover.requeue })
        }
        Method::Flow(flow) | Method::FlowOk(flow) => json!({ "active": flow.active }),
        Method::ChannelClose(close) | Method::ConnectionClose(close) => json!({
            "reply_code": close.reply_code.to_wire(),
            "reply_text": close.reply_text.to_string(),
            "class_id": close.class_id,
            "method_id": close.method_id,
        }),
        Method::ConfirmSelect { no_wait } => json!({ "no_wait": no_wait }),
        _ => json!({}),
    }
}

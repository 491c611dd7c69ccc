//! Yes to AMQP 0-9-1's connection, exchange and queue methods.

use std::time::Duration;

use amq_protocol::frame::{AMQPFrame, parse_frame};
use amq_protocol::protocol::{AMQPClass, access, connection, exchange, queue};
use amqp091_qos::wire::{Frame, Method, MethodId};
use anyhow::{Result, anyhow};

use super::reply::Reply;
use crate::net::MAX_FRAME;
use crate::net::amqp091::{decode, encode, generate, properties};

/// RabbitMQ's extensions, without which its clients do not ask for confirms or send a nack.
const CAPABILITIES: [&str; 6] = [
    "publisher_confirms",
    "basic.nack",
    "consumer_cancel_notify",
    "connection.blocked",
    "exchange_exchange_bindings",
    "per_consumer_qos",
];

pub fn reply(frame: &[u8]) -> Result<Reply> {
    // A frame that cannot be read is the caller's to judge.
    match decode(frame) {
        Ok(Frame::ProtocolHeader) => Ok(Reply::with([generate(&start())?])),
        Ok(Frame::Method { channel, method }) => match method {
            Method::ConnectionClose(_) => {
                let closed = Method::ConnectionCloseOk.on_channel(channel);
                Ok(Reply::with([encode(closed)?]))
            }
            Method::Other(other) if other.id != MethodId::BASIC_PUBLISH => match parse_frame(frame)
            {
                Ok((_, AMQPFrame::Method(_, request))) => agree(channel, request),
                _ => Err(anyhow!("cannot read {}", other.id)),
            },
            _ => Ok(Reply::default()),
        },
        _ => Ok(Reply::default()),
    }
}

fn start() -> AMQPFrame {
    let start = connection::AMQPMethod::Start(connection::Start {
        version_major: 0,
        version_minor: 9,
        server_properties: properties(&CAPABILITIES),
        mechanisms: "PLAIN AMQPLAIN ANONYMOUS EXTERNAL".into(),
        locales: "en_US".into(),
    });
    AMQPFrame::Method(0, AMQPClass::Connection(start))
}

fn agree(channel: u16, request: AMQPClass) -> Result<Reply> {
    let mut reply = Reply::default();
    let answer = match request {
        AMQPClass::Connection(request) => connect(request, &mut reply)?.map(AMQPClass::Connection),
        AMQPClass::Exchange(request) => on_exchange(request).map(AMQPClass::Exchange),
        AMQPClass::Queue(request) => on_queue(request).map(AMQPClass::Queue),
        AMQPClass::Access(_) => Some(AMQPClass::Access(access::AMQPMethod::RequestOk(
            access::RequestOk {},
        ))),
        _ => None,
    };
    if let Some(answer) = answer {
        let frame = generate(&AMQPFrame::Method(channel, answer))?;
        reply.frames.push(frame);
    }
    Ok(reply)
}

fn connect(
    request: connection::AMQPMethod,
    reply: &mut Reply,
) -> Result<Option<connection::AMQPMethod>> {
    use connection::AMQPMethod::*;
    Ok(match request {
        StartOk(_) => Some(Tune(connection::Tune {
            channel_max: 2047,
            frame_max: MAX_FRAME,
            heartbeat: 0,
        })),
        // A client may want heartbeats although we ask for none.
        TuneOk(tuned) if tuned.heartbeat > 0 => {
            let interval = Duration::from_secs(tuned.heartbeat.into()) / 2;
            reply.heartbeat = Some((interval, encode(Frame::Heartbeat)?));
            None
        }
        Open(_) => {
            reply.opens = true;
            Some(OpenOk(connection::OpenOk {}))
        }
        UpdateSecret(_) => Some(UpdateSecretOk(connection::UpdateSecretOk {})),
        _ => None,
    })
}

fn on_exchange(request: exchange::AMQPMethod) -> Option<exchange::AMQPMethod> {
    use exchange::AMQPMethod::*;
    match request {
        Declare(it) if !it.nowait => Some(DeclareOk(exchange::DeclareOk {})),
        Delete(it) if !it.nowait => Some(DeleteOk(exchange::DeleteOk {})),
        Bind(it) if !it.nowait => Some(BindOk(exchange::BindOk {})),
        Unbind(it) if !it.nowait => Some(UnbindOk(exchange::UnbindOk {})),
        _ => None,
    }
}

fn on_queue(request: queue::AMQPMethod) -> Option<queue::AMQPMethod> {
    use queue::AMQPMethod::*;
    match request {
        Declare(it) if !it.nowait => Some(DeclareOk(queue::DeclareOk {
            queue: match it.queue.as_str() {
                "" => "flowcheck".into(),
                _ => it.queue,
            },
            message_count: 0,
            consumer_count: 0,
        })),
        Bind(it) if !it.nowait => Some(BindOk(queue::BindOk {})),
        Unbind(_) => Some(UnbindOk(queue::UnbindOk {})),
        Purge(it) if !it.nowait => Some(PurgeOk(queue::PurgeOk { message_count: 0 })),
        Delete(it) if !it.nowait => Some(DeleteOk(queue::DeleteOk { message_count: 0 })),
        _ => None,
    }
}

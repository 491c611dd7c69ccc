//! The frames that move no window, from the `amq-protocol` crate.

use amq_protocol::frame::{AMQPFrame, parse_frame};
use amq_protocol::protocol::{AMQPClass, basic, connection, queue};
use amq_protocol::types::{AMQPValue, FieldTable, ShortString};
use amqp091_qos::QueueKind;
use anyhow::{Context, Result, bail};

use crate::net::MAX_FRAME;
use crate::net::Target;
use crate::net::amqp091::{content, generate, properties};
use crate::probe::run_state::EXPIRY_SECONDS;

pub fn start_ok(target: &Target) -> AMQPClass {
    // Without the first, RabbitMQ answers a bad login by closing in silence.
    let client_properties = properties(&["authentication_failure_close", "connection.blocked"]);
    // The protocol has no anonymous login, and this is what clients send for a URL without one.
    let login = target.plain_login().unwrap_or(b"\0guest\0guest".to_vec());
    AMQPClass::Connection(connection::AMQPMethod::StartOk(connection::StartOk {
        client_properties,
        mechanism: "PLAIN".into(),
        response: login.into(),
        locale: "en_US".into(),
    }))
}

pub fn tune_ok(tune: &[u8]) -> Result<AMQPClass> {
    let Ok((_, AMQPFrame::Method(_, AMQPClass::Connection(connection::AMQPMethod::Tune(tune))))) =
        parse_frame(tune)
    else {
        bail!("the broker did not answer the login with connection.tune");
    };
    Ok(AMQPClass::Connection(connection::AMQPMethod::TuneOk(
        connection::TuneOk {
            channel_max: tune.channel_max,
            frame_max: match tune.frame_max {
                0 => MAX_FRAME,
                theirs => theirs.min(MAX_FRAME),
            },
            heartbeat: 0,
        },
    )))
}

pub fn open(target: &Target) -> Result<AMQPClass> {
    let virtual_host = ShortString::try_new(target.path.as_deref().unwrap_or("/"))
        .context("the virtual host's name cannot be sent")?;
    Ok(AMQPClass::Connection(connection::AMQPMethod::Open(
        connection::Open { virtual_host },
    )))
}

/// An exclusive queue, or a quorum queue, which must be durable and so expires instead.
pub fn declare(name: &str, kind: QueueKind) -> AMQPClass {
    let quorum = kind == QueueKind::Quorum;
    let mut arguments = FieldTable::default();
    if quorum {
        let expiry = i64::from(EXPIRY_SECONDS) * 1000;
        arguments.insert(
            "x-queue-type".into(),
            AMQPValue::LongString("quorum".into()),
        );
        arguments.insert("x-expires".into(), AMQPValue::LongLongInt(expiry));
    }
    AMQPClass::Queue(queue::AMQPMethod::Declare(queue::Declare {
        queue: name.into(),
        durable: quorum,
        exclusive: !quorum,
        arguments,
        ..Default::default()
    }))
}

pub fn look_at(name: &str) -> AMQPClass {
    AMQPClass::Queue(queue::AMQPMethod::Declare(queue::Declare {
        queue: name.into(),
        passive: true,
        ..Default::default()
    }))
}

pub fn delete(name: &str) -> AMQPClass {
    AMQPClass::Queue(queue::AMQPMethod::Delete(queue::Delete {
        queue: name.into(),
        ..Default::default()
    }))
}

/// The three frames that publish `body` to a queue, through the default exchange.
pub fn message(channel: u16, queue: &str, body: &[u8]) -> Result<Vec<Vec<u8>>> {
    let publish = AMQPClass::Basic(basic::AMQPMethod::Publish(basic::Publish {
        routing_key: queue.into(),
        ..Default::default()
    }));
    let publish = generate(&AMQPFrame::Method(channel, publish))?;
    let [header, body] = content(channel, body)?;
    Ok(vec![publish, header, body])
}

//! An AMQP 0-9-1 client, with a receiver on each channel.

use std::rc::Rc;
use std::time::Instant;

use amq_protocol::frame::AMQPFrame;
use amq_protocol::protocol::AMQPClass;
use amqp091_qos::wire::{self, FieldValue, Frame, Method, MethodId, Other};
use amqp091_qos::{
    Ack, AckMode, Close, Consume, ConsumerId, Dialect, Growable, Qos, QueueKind, Receiver,
    ReplyCode, ShortStr,
};
use anyhow::{Context, Result, bail};
use bytes::Bytes;

use super::frames;
use crate::net::Closed;
use crate::net::amqp091::{decode, encode, generate};
use crate::probe::recording::{Peer, Recording, closed};
use crate::probe::run_state::RunState;

const CONNECTION_BLOCKED: MethodId = MethodId::new(10, 60);

pub struct Connection {
    run: Rc<RunState>,
    transport: Recording,
    dialect: Dialect,
    /// Channel 1 comes first.
    channels: Vec<Receiver<Growable, Growable>>,
    /// A consumer's tag is its number.
    consumers: u16,
    /// The frame that answers the last request.
    reply: Option<Bytes>,
    pub delivered: u32,
}

impl Connection {
    pub fn open(run: &Rc<RunState>) -> Result<Self> {
        let mut connection = Self {
            run: Rc::clone(run),
            transport: Recording::connect(run)?,
            dialect: Dialect::SPECIFICATION,
            channels: Vec::new(),
            consumers: 0,
            reply: None,
            delivered: 0,
        };
        connection.send(&wire::PROTOCOL_HEADER)?;
        connection.wait_for("connection.start", |this| this.reply.take())?;
        let tune = connection.request(0, frames::start_ok(&run.target));
        let tune_ok = frames::tune_ok(&tune.context("the login failed")?)?;
        connection.send(&generate(&AMQPFrame::Method(0, tune_ok))?)?;
        let opened = connection.request(0, frames::open(&run.target)?);
        opened.context("cannot open the virtual host")?;
        Ok(connection)
    }

    pub fn open_channel(&mut self) -> Result<u16> {
        self.channels.push(Receiver::new(self.dialect));
        let channel = self.channels.len().try_into()?;
        self.call(channel, Method::ChannelOpen)?;
        Ok(channel)
    }

    pub fn qos(&mut self, channel: u16, qos: Qos) -> Result<()> {
        // The caveats are what the experiment is there to measure.
        let _ = self.receiver(channel)?.sent_qos(qos)?;
        self.call(channel, Method::Qos(qos))
    }

    pub fn consume(&mut self, channel: u16, queue: &str) -> Result<()> {
        let consumer = ConsumerId(self.consumers);
        self.consumers += 1;
        let receiver = self.receiver(channel)?;
        let _ = receiver.sent_consume(consumer, AckMode::Manual, QueueKind::Unknown)?;
        let tag = consumer.0.to_string();
        let consume = Consume {
            queue: ShortStr::new(queue)?,
            consumer_tag: ShortStr::new(&tag)?,
            ..Consume::default()
        };
        self.call(channel, Method::Consume(consume))
    }

    /// Acknowledges the channel's oldest delivery, if it has one.
    pub fn acknowledge(&mut self, channel: u16) -> Result<()> {
        let receiver = self.receiver(channel)?;
        let Some(oldest) = receiver.deliveries().next() else {
            return Ok(());
        };
        let ack = Ack::single(oldest.tag);
        receiver.sent_ack(ack, |_, _| {})?;
        self.send_method(channel, Method::Ack(ack))
    }

    /// Closes in order if it can. The socket closes either way.
    pub fn close(mut self) {
        let close = Close {
            reply_code: ReplyCode::SUCCESS,
            reply_text: ShortStr::EMPTY,
            class_id: 0,
            method_id: 0,
        };
        // The answer to a request that was cut short may come first.
        let is_closed = |this: &mut Self| this.reply.take().filter(|reply| is_close_ok(reply));
        let _ = self
            .send_method(0, Method::ConnectionClose(close))
            .and_then(|()| self.wait_for("connection.close-ok", is_closed));
    }

    /// Sends one of our methods, and waits for the answer.
    pub fn call(&mut self, channel: u16, method: Method<'_>) -> Result<()> {
        self.send_method(channel, method)?;
        self.await_reply(method.id()).map(drop)
    }

    /// The same for a method from [`frames`].
    pub fn request(&mut self, channel: u16, method: AMQPClass) -> Result<Bytes> {
        let id = MethodId::new(method.get_amqp_class_id(), method.get_amqp_method_id());
        self.send(&generate(&AMQPFrame::Method(channel, method))?)?;
        self.await_reply(id)
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.transport.send(bytes)
    }

    fn send_method(&mut self, channel: u16, method: Method<'_>) -> Result<()> {
        self.send(&encode(method.on_channel(channel))?)
    }

    fn await_reply(&mut self, request: MethodId) -> Result<Bytes> {
        self.wait_for(&format!("answer to {request}"), |this| this.reply.take())
    }

    fn receiver(&mut self, channel: u16) -> Result<&mut Receiver<Growable, Growable>> {
        let index = usize::from(channel).checked_sub(1);
        let receiver = index.and_then(|index| self.channels.get_mut(index));
        receiver.with_context(|| format!("the broker used channel {channel}, which is not open"))
    }

    fn on_start(&mut self, start: Other<'_>) -> Result<()> {
        let properties = start.server_properties()?.unwrap_or_default();
        for name in ["product", "version"] {
            if let Some(FieldValue::LongStr(value)) = properties.get(name)? {
                self.run
                    .learn(name, self.run.target.quote(&String::from_utf8_lossy(value)));
            }
        }
        self.dialect = start.dialect()?.unwrap_or(Dialect::SPECIFICATION);
        let per_consumer = start.per_consumer_qos()? == Some(true);
        self.run.learn("per consumer qos", per_consumer);
        Ok(())
    }

    fn closed(&self, what: &str, close: Close<'_>) -> Closed {
        let text = self.run.target.quote(close.reply_text.as_str());
        closed(format!(
            "closed the {what} with {}: {text}",
            close.reply_code.to_wire()
        ))
    }
}

impl Peer for Connection {
    fn run(&self) -> &RunState {
        &self.run
    }

    fn poll(&mut self, until: Instant) -> Result<bool> {
        let Some(bytes) = self.transport.receive(until)? else {
            return Ok(false);
        };
        let Some((channel, method)) = method(&bytes)? else {
            return Ok(true);
        };
        match method {
            Method::Deliver(deliver) => {
                let consumer = deliver.consumer_tag.as_str().parse();
                let consumer = consumer.context("the broker delivered to an unknown consumer")?;
                // The monitor reports what is wrong with it.
                let _ = self
                    .receiver(channel)?
                    .on_deliver(ConsumerId(consumer), deliver.delivery_tag);
                self.delivered += 1;
                return Ok(true);
            }
            Method::QosOk => self.receiver(channel)?.on_qos_ok(),
            Method::ChannelClose(close) => {
                self.send_method(channel, Method::ChannelCloseOk)?;
                bail!(self.closed("channel", close));
            }
            Method::ConnectionClose(close) => {
                self.send_method(0, Method::ConnectionCloseOk)?;
                bail!(self.closed("connection", close));
            }
            Method::Cancel(_) => bail!(closed("cancelled the consumer")),
            Method::Flow(_) => bail!("the broker has paused publishers"),
            Method::Other(other) if other.id == CONNECTION_BLOCKED => {
                bail!("the broker is blocking publishers, as it is short of memory or disk");
            }
            Method::Other(other) if other.id == MethodId::CONNECTION_START => {
                self.on_start(other)?;
            }
            _ => {}
        }
        self.reply = Some(bytes);
        Ok(true)
    }
}

/// The method that a whole frame holds, if any, and its channel.
fn method(frame: &[u8]) -> Result<Option<(u16, Method<'_>)>> {
    match decode(frame).context("the broker sent a malformed frame")? {
        Frame::Method { channel, method } => Ok(Some((channel, method))),
        _ => Ok(None),
    }
}

fn is_close_ok(frame: &[u8]) -> bool {
    matches!(method(frame), Ok(Some((_, Method::ConnectionCloseOk))))
}

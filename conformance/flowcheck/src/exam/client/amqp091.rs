//! The kit's AMQP 0-9-1 client, over a socket.

use amqp091_qos::wire::{Frame, Method as Wire};
use amqp091_qos::{Deliver, DeliveryTag, ReplyCode, ShortStr};
use anyhow::{Context, Result};
use flow_conformance::scenario::Stop;
use flow_conformance::scenario::amqp091::{Delivery, Method, Receiver};

use super::sitting::{Heard, Part, Sitting};
use crate::net::amqp091::{content, decode, encode};

/// The tag of a consumer that chooses none.
const NAME: &str = "exam";

#[derive(Default)]
pub struct Broker {
    /// The scenario's channel is the first on which the client sets a limit or consumes.
    channel: Option<u16>,
    consumer_tag: Option<String>,
    /// The `recover-ok` for a `recover` without `requeue`, until a step sends it.
    recover_ok: Option<Vec<u8>>,
}

impl Part for Broker {
    type Frame = Method;

    fn hear(&mut self, frame: &[u8], answers: &mut Vec<Vec<u8>>) -> Result<Heard<Method>> {
        let Frame::Method { channel, method } = decode(frame)? else {
            return Ok(Heard::Nothing);
        };
        if let Some(answer) = answer(method)? {
            answers.push(encode(answer.on_channel(channel))?);
        }
        let method = match method {
            Wire::Qos(qos) => Method::Qos {
                prefetch_count: qos.prefetch_count.to_wire(),
                global: qos.global,
            },
            Wire::Consume(consume) if consume.no_ack => {
                return Ok(Heard::Unfit(
                    "the client consumes without acknowledgements".into(),
                ));
            }
            Wire::Consume(consume) => {
                self.consumer_tag = Some(tag_or_ours(consume.consumer_tag)?.as_str().to_owned());
                Method::Consume
            }
            Wire::Recover(recover) if !recover.requeue => {
                self.recover_ok = answers.pop();
                return Ok(Heard::Nothing);
            }
            Wire::Cancel(_) => {
                self.consumer_tag = None;
                Method::Cancel
            }
            Wire::Ack(ack) => Method::Ack {
                delivery_tag: ack.delivery_tag.map_or(0, DeliveryTag::to_wire),
                multiple: ack.multiple,
            },
            Wire::ChannelClose(close) if close.reply_code == ReplyCode::SUCCESS => {
                return Ok(match self.channel == Some(channel) {
                    true => Heard::Unfit("the client gives up its channel".into()),
                    false => Heard::Nothing,
                });
            }
            Wire::ChannelClose(close) | Wire::ConnectionClose(close) => {
                return Ok(Heard::Closed(close.reply_code.to_wire().into()));
            }
            _ => return Ok(Heard::Nothing),
        };
        if *self.channel.get_or_insert(channel) != channel {
            return Ok(Heard::Unfit("the client moves to another channel".into()));
        }
        Ok(Heard::Frame(method))
    }

    fn owes_an_answer(&self) -> bool {
        self.recover_ok.is_some()
    }
}

fn tag_or_ours(tag: ShortStr<'_>) -> Result<ShortStr<'_>> {
    Ok(if tag == ShortStr::EMPTY {
        ShortStr::new(NAME)?
    } else {
        tag
    })
}

/// The `-ok` for a request.
fn answer(request: Wire<'_>) -> Result<Option<Wire<'_>>> {
    Ok(Some(match request {
        Wire::ChannelOpen => Wire::ChannelOpenOk,
        Wire::ChannelClose(_) => Wire::ChannelCloseOk,
        Wire::Flow(flow) => Wire::FlowOk(flow),
        Wire::Qos(_) => Wire::QosOk,
        Wire::Recover(_) => Wire::RecoverOk,
        Wire::ConfirmSelect { no_wait: false } => Wire::ConfirmSelectOk,
        Wire::Consume(consume) if !consume.no_wait => Wire::ConsumeOk {
            consumer_tag: tag_or_ours(consume.consumer_tag)?,
        },
        Wire::Cancel(cancel) if !cancel.no_wait => Wire::CancelOk {
            consumer_tag: cancel.consumer_tag,
        },
        _ => return Ok(None),
    }))
}

impl Broker {
    fn deliver(&self, delivery: Delivery, routing_key: ShortStr<'_>) -> Result<Vec<u8>> {
        let consumer = self.channel.zip(self.consumer_tag.as_deref());
        let (channel, consumer_tag) = consumer.context("there is no consumer")?;
        let deliver = Wire::Deliver(Deliver {
            consumer_tag: ShortStr::new(consumer_tag)?,
            delivery_tag: DeliveryTag::from_wire(delivery.delivery_tag).context("tag 0")?,
            redelivered: false,
            exchange: ShortStr::EMPTY,
            routing_key,
        });
        let [header, body] = content(channel, delivery.number.to_string().as_bytes())?;
        Ok([encode(deliver.on_channel(channel))?, header, body].concat())
    }
}

impl Sitting<Broker> {
    fn deliver(&mut self, delivery: Delivery, routing_key: ShortStr<'_>) -> Result<(), Stop> {
        if !self.hope(|it| it.part.consumer_tag.is_some())? {
            return Err(self.skip("the client has no consumer"));
        }
        self.send(self.part.deliver(delivery, routing_key))
    }
}

impl Receiver for Sitting<Broker> {
    fn consume(&mut self, window: u32) -> Result<(), Stop> {
        self.connect("connect")?;
        self.ask(format_args!("consume {window}"))
    }

    fn reconnect(&mut self) -> Result<(), Stop> {
        self.part = Broker::default();
        self.connect("reconnect")?;
        self.hope(|it| it.part.consumer_tag.is_some()).map(drop)
    }

    fn on_deliver(&mut self, delivery: Delivery) -> Result<(), Stop> {
        self.deliver(delivery, ShortStr::EMPTY)
    }

    /// The bytes name the scenario's channel and consumer, so only their routing key is kept.
    fn on_deliver_bytes(&mut self, delivery: Delivery, bytes: &[u8]) -> Result<(), Stop> {
        match decode(bytes) {
            Ok(Frame::Method {
                method: Wire::Deliver(deliver),
                ..
            }) => self.deliver(delivery, deliver.routing_key),
            _ => Err(self.skip("the exam cannot pass these bytes on")),
        }
    }

    fn recover_without_requeue(&mut self) -> Result<(), Stop> {
        self.ask("recover 0")?;
        self.require("the client sent no basic.recover", |it| {
            it.part.owes_an_answer()
        })
    }

    fn on_recover_ok(&mut self) -> Result<(), Stop> {
        let answer = self.part.recover_ok.take();
        self.send(answer.context("no basic.recover came"))
    }

    fn ack(&mut self, delivery: Delivery) -> Result<(), Stop> {
        self.await_message(delivery.number)?;
        self.ask(format_args!("ack {}", delivery.number))
    }

    fn set_window(&mut self, window: u32) -> Result<(), Stop> {
        self.ask(format_args!("window {window}"))
    }

    fn nack_all(&mut self) -> Result<(), Stop> {
        self.ask("nack-all")
    }

    fn recover(&mut self) -> Result<(), Stop> {
        self.ask("recover 1")
    }

    fn written(&mut self) -> Result<Vec<Method>, Stop> {
        Sitting::written(self)
    }

    fn wait_for_more(&mut self) -> bool {
        Sitting::wait_for_more(self)
    }
}

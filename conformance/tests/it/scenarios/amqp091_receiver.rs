use std::collections::BTreeMap;

use amqp091_qos::wire::{self, Frame, MaxSize};
use amqp091_qos::{
    Ack, AckMode, ConsumerId, DeliveryTag, Dialect, Growable, Nack, Prefetch, Qos, QueueKind,
    Receiver, Recover, ShortStr, Step, Support, Ticket,
};
use flow_conformance::scenario::Stop;
use flow_conformance::scenario::amqp091::{self as kit, Delivery, Method};

use super::Fault;

const CONSUMER: ConsumerId = ConsumerId::FIRST;

pub struct Ours {
    fault: Fault,
    channel: Receiver<Growable>,
    tickets: BTreeMap<u32, Ticket>,
    written: Vec<Method>,
}

impl Ours {
    pub fn new(fault: Fault) -> Self {
        let mut dialect = Dialect::RABBITMQ;
        dialect.recover_without_requeue = Support::Supported;
        let channel = Receiver::new(dialect);
        Self {
            fault,
            channel,
            tickets: BTreeMap::new(),
            written: Vec::new(),
        }
    }

    fn send(&mut self, step: Step) -> Result<(), Stop> {
        match step {
            Step::Qos(qos) => {
                _ = self.channel.sent_qos(qos)?;
                self.channel.on_qos_ok();
                let prefetch_count = qos.prefetch_count.to_wire();
                self.written.push(Method::Qos {
                    prefetch_count,
                    global: qos.global,
                });
            }
            Step::Consume(id, mode, queue) => {
                _ = self.channel.sent_consume(id, mode, queue)?;
                self.written.push(Method::Consume);
            }
            other => unreachable!("no scenario calls for {other:?}"),
        }
        Ok(())
    }
}

impl kit::Receiver for Ours {
    fn consume(&mut self, window: u32) -> Result<(), Stop> {
        let prefetch = match self.fault {
            "none-is-not-zero" | "too-wide-is-not-unlimited" => {
                Some(Prefetch::from_wire((window % 65_536).try_into()?))
            }
            _ => Prefetch::limited(window.min(65_535)),
        };
        let Some(prefetch) = prefetch else {
            return Ok(());
        };
        let mut steps = [
            Step::Qos(Qos::new(prefetch)),
            Step::Consume(CONSUMER, AckMode::Manual, QueueKind::Classic),
        ];
        if self.fault == "qos-comes-before-consume" {
            steps.reverse();
        }
        steps.into_iter().try_for_each(|step| self.send(step))
    }

    fn set_window(&mut self, window: u32) -> Result<(), Stop> {
        if self.fault == "resizing-reaches-the-consumer" {
            return self.send(Step::Qos(Qos::new(Prefetch::limited(window).unwrap())));
        }
        self.channel.sent_cancel(CONSUMER)?;
        self.channel.on_cancel_ok(CONSUMER);
        self.written.push(Method::Cancel);
        self.consume(window)
    }

    fn on_deliver(&mut self, delivery: Delivery) -> Result<(), Stop> {
        let tag = DeliveryTag::from_wire(delivery.delivery_tag).unwrap();
        self.channel.on_deliver(CONSUMER, tag)?;
        self.tickets
            .insert(delivery.number, self.channel.ticket(tag).unwrap());
        Ok(())
    }

    fn ack(&mut self, delivery: Delivery) -> Result<(), Stop> {
        let bare = DeliveryTag::from_wire(delivery.delivery_tag).unwrap();
        let tag = match self.fault {
            "second-ack-is-dropped"
            | "nack-all-voids-the-tags"
            | "recover-voids-the-tags"
            | "old-tags-are-dropped"
            | "old-tag-is-not-the-new-one" => bare,
            _ => {
                let Ok(tag) = self.channel.redeem(self.tickets[&delivery.number]) else {
                    return Ok(());
                };
                self.channel.sent_ack(Ack::single(tag), |_, _| {})?;
                tag
            }
        };
        self.written.push(Method::Ack {
            delivery_tag: tag.to_wire(),
            multiple: false,
        });
        Ok(())
    }

    fn nack_all(&mut self) -> Result<(), Stop> {
        let nack = Nack {
            delivery_tag: None,
            multiple: true,
            requeue: true,
        };
        Ok(self.channel.sent_nack(nack, |_, _| {})?)
    }

    fn recover(&mut self) -> Result<(), Stop> {
        self.channel
            .sent_recover(Recover { requeue: true }, |_, _| {})?;
        self.channel.on_recover_ok(|_, _| {});
        Ok(())
    }

    fn recover_without_requeue(&mut self) -> Result<(), Stop> {
        let requeue = self.fault == "resent-deliveries-stand";
        Ok(self.channel.sent_recover(Recover { requeue }, |_, _| {})?)
    }

    fn on_recover_ok(&mut self) -> Result<(), Stop> {
        self.channel.on_recover_ok(|_, _| {});
        Ok(())
    }

    fn on_deliver_bytes(&mut self, delivery: Delivery, bytes: &[u8]) -> Result<(), Stop> {
        let Some(Frame::Method {
            method: wire::Method::Deliver(deliver),
            ..
        }) = wire::decode(bytes, MaxSize::ANY)?.complete()
        else {
            panic!("{bytes:?} is not a delivery");
        };
        assert!(!deliver.routing_key.is_text());
        if self.fault == "binary-routing-key-is-survived" {
            ShortStr::from_wire(deliver.routing_key.octets())?;
        }
        self.on_deliver(delivery)
    }

    fn reconnect(&mut self) -> Result<(), Stop> {
        let mut steps: Vec<_> = self.channel.rebuild().collect();
        if self.fault == "qos-is-sent-again" {
            steps.retain(|step| !matches!(step, Step::Qos(_)));
        }
        self.channel = self.channel.successor();
        steps.into_iter().try_for_each(|step| self.send(step))
    }

    fn written(&mut self) -> Result<Vec<Method>, Stop> {
        Ok(std::mem::take(&mut self.written))
    }
}

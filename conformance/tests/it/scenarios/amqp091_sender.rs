use std::collections::{BTreeMap, VecDeque};

use amqp091_qos::{
    Ack, AckMode, BodySize, ConsumerId, DeliveryTag, Dialect, Flow, Growable, Nack, Prefetch,
    PrefetchSize, Qos, QueueKind, Recover, Reject, Sender, Violation,
};
use flow_conformance::scenario::Stop;
use flow_conformance::scenario::amqp091::{self as kit, Method, Rules};

use super::Fault;

type Channel = Sender<Growable, Growable>;

pub struct Ours {
    fault: Fault,
    channel: Channel,
    queues: BTreeMap<u16, VecDeque<u64>>,
    /// The last `prefetch-size` and `prefetch-count`.
    last_qos: (u32, u16),
    /// How many messages a fault lets past the machine.
    uncounted: u64,
}

impl Ours {
    pub fn new(fault: Fault) -> Self {
        let channel = Sender::new(Dialect::RABBITMQ);
        Self {
            fault,
            channel,
            queues: BTreeMap::new(),
            last_qos: (0, 0),
            uncounted: 0,
        }
    }

    /// Passes a method on, unless the fault is to ignore it.
    fn pass<T>(
        &mut self,
        ignored_by: Fault,
        call: impl FnOnce(&mut Channel) -> Result<T, Violation>,
    ) -> Result<(), Stop> {
        if self.fault != ignored_by {
            call(&mut self.channel)
                .map_err(|violation| Stop::closed(violation.code().to_wire()))?;
        }
        Ok(())
    }
}

impl kit::Sender for Ours {
    fn follow(&mut self, rules: Rules) -> Result<(), Stop> {
        let mistaken = matches!(
            self.fault,
            "consumers-share-the-channel"
                | "qos-reaches-running-consumers"
                | "rabbitmq-limits-each-consumer"
                | "rabbitmq-fixes-the-limit-at-consume"
        );
        let is_rabbitmq = (rules == Rules::RabbitMq) != mistaken;
        self.channel = Sender::new(if is_rabbitmq {
            Dialect::RABBITMQ
        } else {
            Dialect::SPECIFICATION
        });
        Ok(())
    }

    fn on_qos(&mut self, size: u32, mut count: u16, global: bool) -> Result<(), Stop> {
        match self.fault {
            "keeps-to-the-limit" => count += 1,
            "zero-is-no-hidden-number" if count == 0 => count = 2000,
            "limits-do-not-add-up" => count += self.last_qos.1,
            "rabbitmq-applies-both-limits" if global => return Ok(()),
            _ => {}
        }
        self.last_qos = (size, count);
        let (prefetch_size, prefetch_count) =
            (PrefetchSize::from_wire(size), Prefetch::from_wire(count));
        self.pass("size-limits-octets", |channel| {
            channel.on_qos(Qos {
                prefetch_size,
                prefetch_count,
                global,
            })
        })
    }

    fn on_consume(&mut self, consumer: u16, no_ack: bool) -> Result<(), Stop> {
        let no_ack = no_ack && self.fault != "no-ack-is-not-limited";
        let mode = AckMode::from_no_ack(no_ack);
        _ = self
            .channel
            .on_consume(ConsumerId(consumer), mode, QueueKind::Classic)?;
        Ok(())
    }

    fn on_ack(&mut self, tag: u64, mut multiple: bool) -> Result<(), Stop> {
        let covered = self
            .channel
            .deliveries()
            .filter(|d| d.tag.to_wire() <= tag)
            .count() as u64;
        match self.fault {
            "multiple-frees-what-is-outstanding" if multiple => self.uncounted = tag - covered,
            "tag-zero-alone-is-an-error" => multiple |= tag == 0,
            "second-ack-is-an-error" if covered == 0 => return Ok(()),
            _ => {}
        }
        let ack = Ack {
            delivery_tag: DeliveryTag::from_wire(tag),
            multiple,
        };
        self.pass("tag-zero-with-multiple-is-all", |channel| {
            channel.on_ack(ack, |_, _| {})
        })
    }

    fn on_nack(&mut self, tag: u64, multiple: bool) -> Result<(), Stop> {
        let nack = Nack {
            delivery_tag: DeliveryTag::from_wire(tag),
            multiple,
            requeue: true,
        };
        self.pass("nack-all-voids-the-tags", |channel| {
            channel.on_nack(nack, |_, _| {})
        })
    }

    fn on_reject(&mut self, tag: u64) -> Result<(), Stop> {
        let reject = Reject {
            delivery_tag: DeliveryTag::from_wire(tag),
            requeue: false,
        };
        self.pass("reject-frees-a-slot", |channel| {
            channel.on_reject(reject, |_, _| {})
        })
    }

    fn on_recover(&mut self) -> Result<(), Stop> {
        let recover = Recover { requeue: true };
        self.pass("recover-frees-the-window", |channel| {
            channel.on_recover(recover, |_, _| {})
        })
    }

    fn on_cancel(&mut self, consumer: u16) -> Result<(), Stop> {
        self.channel.on_cancel(ConsumerId(consumer));
        match self.fault {
            "cancel-leaves-deliveries-outstanding" => self.on_recover(),
            _ => Ok(()),
        }
    }

    fn on_flow(&mut self, active: bool) -> Result<(), Stop> {
        self.pass("flow-pauses", |channel| channel.on_flow(Flow { active }))
    }

    fn on_tx_select(&mut self) -> Result<(), Stop> {
        if self.fault != "transaction-frees-at-commit" {
            self.channel.on_tx_select();
        }
        Ok(())
    }

    fn on_tx_commit(&mut self) -> Result<(), Stop> {
        Ok(self.channel.on_tx_commit(|_, _| {})?)
    }

    fn queue(&mut self, consumer: u16, body_size: u64) -> Result<(), Stop> {
        let never_fits = match self.fault {
            "zero-is-unlimited" => self.last_qos.1 == 0,
            "size-lets-a-lone-message-through" => body_size > self.last_qos.0.into(),
            _ => false,
        };
        self.queues
            .entry(consumer)
            .or_default()
            .extend((!never_fits).then_some(body_size));
        Ok(())
    }

    fn written(&mut self) -> Result<Vec<Method>, Stop> {
        let mut methods = Vec::new();
        for (&consumer, queue) in &mut self.queues {
            while let Some(&size) = queue.front() {
                let (id, size) = (ConsumerId(consumer), BodySize(size));
                if self.channel.can_send(id, size).is_ok() {
                    self.channel
                        .sent_deliver(id, self.channel.next_tag(), size)?;
                } else if self.uncounted > 0 {
                    self.uncounted -= 1;
                } else {
                    break;
                }
                queue.pop_front();
                methods.push(Method::Deliver { consumer });
            }
        }
        Ok(methods)
    }
}

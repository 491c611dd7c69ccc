//! Small models of the systems whose clients pull: Kafka, Pulsar and SQS.
//!
//! A client asks for a number of messages. In Pulsar those permits add up and stand until they are
//! used. In Kafka and SQS a request ends with its first batch, or in SQS when its poll runs out.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use flow_conformance::window::{DeliveryId, Outcome};
use flow_conformance::{System, Window};

use super::agenda::{Event, Held, Message};
use super::link::{Link, Port, take};
use crate::simulate::report::Requests;
use crate::simulate::value::{Nanos, seconds};

enum ToBroker {
    Ask(u32),
    Settle(Message, Outcome),
}

enum ToClient {
    Deliver(Message),
    EndOfBatch,
}

/// A request that the broker has not answered.
struct Request {
    since: Nanos,
    deadline: Nanos,
    batch: u32,
}

pub struct Model {
    system: System,
    long_poll: Nanos,
    to_broker: VecDeque<ToBroker>,
    to_client: VecDeque<ToClient>,
    // The broker's end.
    permits: u32,
    request: Option<Request>,
    unsettled: VecDeque<Message>,
    // The client's end.
    window: Window,
    /// Messages asked for that may still come.
    awaited: u32,
}

impl Model {
    pub fn new(system: System, long_poll: Nanos) -> Self {
        Self {
            system,
            long_poll,
            to_broker: VecDeque::new(),
            to_client: VecDeque::new(),
            permits: 0,
            request: None,
            unsettled: VecDeque::new(),
            window: Window::Stopped,
            awaited: 0,
        }
    }

    fn send(&mut self, frame: ToBroker, port: Port<'_>) {
        self.to_broker.push_back(frame);
        port.agenda.on_arrival(Event::AtBroker(port.who));
    }
}

impl Link for Model {
    fn is_open(&self) -> bool {
        self.permits > 0
    }

    fn deliver(&mut self, message: Message, port: Port<'_>) -> Result<()> {
        self.permits -= 1;
        self.unsettled.push_back(message);
        self.to_client.push_back(ToClient::Deliver(message));
        port.agenda.on_arrival(Event::AtClient(port.who));
        if let Some(request) = &mut self.request {
            request.batch += 1;
            // The batch is whatever else the queue has at this moment.
            if request.batch == 1 {
                request.deadline = port.agenda.now;
                port.agenda.after(0, Event::Deadline(port.who));
            }
        }
        Ok(())
    }

    fn reach_broker(
        &mut self,
        settled: &mut Vec<(Message, Outcome)>,
        port: Port<'_>,
    ) -> Result<()> {
        match self.to_broker.pop_front().context("no frame was sent")? {
            ToBroker::Settle(message, outcome) => {
                take(&mut self.unsettled, |&sent| sent == message);
                settled.push((message, outcome));
            }
            ToBroker::Ask(count) => {
                self.permits += count;
                let since = port.agenda.now;
                let deadline = match self.system {
                    System::Pulsar => return Ok(()),
                    System::Sqs => {
                        port.agenda.after(self.long_poll, Event::Deadline(port.who));
                        since + self.long_poll
                    }
                    _ => Nanos::MAX,
                };
                self.request = Some(Request {
                    since,
                    deadline,
                    batch: 0,
                });
            }
        }
        Ok(())
    }

    fn set_window(&mut self, window: Window, _: Port<'_>) {
        self.window = window;
    }

    fn reach_client(&mut self, _: Port<'_>) -> Result<Option<Held>> {
        Ok(
            match self.to_client.pop_front().context("no frame was sent")? {
                ToClient::Deliver(message) => {
                    self.awaited -= u32::from(self.system == System::Pulsar);
                    Some(Held {
                        message,
                        id: DeliveryId(0),
                    })
                }
                ToClient::EndOfBatch => {
                    self.awaited = 0;
                    None
                }
            },
        )
    }

    fn settle(&mut self, held: Held, outcome: Outcome, port: Port<'_>) -> Result<bool> {
        let can = outcome != Outcome::Released || self.system != System::Kafka;
        if can {
            self.send(ToBroker::Settle(held.message, outcome), port);
        }
        Ok(can)
    }

    fn disconnect(&mut self) -> Vec<Message> {
        let fresh = Self::new(self.system, self.long_poll);
        std::mem::replace(self, fresh).unsettled.into()
    }

    fn pull(&mut self, buffered: usize, idle: u32, port: Port<'_>) {
        let coming = u32::try_from(buffered)
            .unwrap_or(u32::MAX)
            .saturating_add(self.awaited);
        let count = match self.window {
            Window::OnDemand => idle.saturating_sub(coming),
            // Permits go back once the application has taken half of the receiver queue.
            Window::Bounded(size) if self.system == System::Pulsar => {
                let taken = size.get().saturating_sub(coming);
                if taken >= size.get() / 2 { taken } else { 0 }
            }
            Window::Bounded(batch) if coming == 0 && idle > 0 => batch.get(),
            _ => 0,
        };
        if count > 0 {
            self.awaited += count;
            self.send(ToBroker::Ask(count), port);
        }
    }

    fn on_deadline(&mut self, requests: &mut Option<Requests>, port: Port<'_>) {
        let now = port.agenda.now;
        if let Some(request) = self.request.take_if(|request| request.deadline <= now) {
            self.permits = 0;
            self.to_client.push_back(ToClient::EndOfBatch);
            port.agenda.on_arrival(Event::AtClient(port.who));
            let requests = requests.get_or_insert_default();
            requests.count += 1;
            requests.empty += u64::from(request.batch == 0);
            requests.largest_batch = requests.largest_batch.max(request.batch);
            requests.longest_poll_s = requests.longest_poll_s.max(seconds(now - request.since));
        }
    }
}

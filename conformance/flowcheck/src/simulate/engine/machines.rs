//! The link for each system: a protocol's real machines, or else a model.

use std::collections::VecDeque;

use amqp091_qos::Dialect;
use anyhow::{Context, Result, anyhow, bail};
use flow_conformance::window::{
    self, Delivery, DeliveryId, Outcome, Receiver, Sender, amqp10, amqp091, mqtt5,
};
use flow_conformance::{Growable, System, Window};

use super::agenda::{Event, Held, Message};
use super::link::{Link, Port, take};
use super::model::Model;
use crate::simulate::scenario::Scenario;

pub fn link_for(scenario: &Scenario) -> Box<dyn Link> {
    match scenario.runs_on() {
        System::Amqp10 => Machines::boxed(
            amqp10::Sender::<Growable>::new(),
            amqp10::Receiver::<Growable>::new(),
        ),
        System::Mqtt5 => Machines::boxed(
            mqtt5::Sender::<Growable>::new(mqtt5::Role::Server),
            mqtt5::Receiver::<Growable>::new(mqtt5::Role::Client),
        ),
        System::Amqp091 => Machines::boxed(
            amqp091::Sender::<Growable>::new(Dialect::RABBITMQ),
            amqp091::Receiver::<Growable>::new(Dialect::RABBITMQ),
        ),
        system => Box::new(Model::new(system, scenario.clients.long_poll)),
    }
}

/// A protocol's real machines. Every rule of the window is theirs.
struct Machines<S: Sender, R> {
    sender: S,
    receiver: R,
    to_client: VecDeque<(S::Frame<'static>, Option<Message>)>,
    to_broker: VecDeque<S::Frame<'static>>,
    unsettled: VecDeque<(DeliveryId, Message)>,
}

impl<S, R> Machines<S, R>
where
    S: Sender + 'static,
    R: Receiver<Frame<'static> = S::Frame<'static>> + 'static,
{
    fn boxed(sender: S, receiver: R) -> Box<dyn Link> {
        let (to_client, to_broker, unsettled) = Default::default();
        Box::new(Self {
            sender,
            receiver,
            to_client,
            to_broker,
            unsettled,
        })
    }

    fn flush_client(&mut self, port: Port<'_>) {
        while let Some(frame) = self.receiver.poll_frame() {
            self.to_broker.push_back(frame);
            port.agenda.on_arrival(Event::AtBroker(port.who));
        }
    }
}

impl<S, R> Link for Machines<S, R>
where
    S: Sender + 'static,
    R: Receiver<Frame<'static> = S::Frame<'static>> + 'static,
{
    fn is_open(&self) -> bool {
        self.sender.allowance() != Window::Stopped
    }

    fn deliver(&mut self, message: Message, port: Port<'_>) -> Result<()> {
        let Some((Delivery::Unsettled(id), frame)) = self.sender.send() else {
            bail!("the sender's window is open, yet it started no delivery");
        };
        self.unsettled.push_back((id, message));
        self.to_client.push_back((frame, Some(message)));
        port.agenda.on_arrival(Event::AtClient(port.who));
        Ok(())
    }

    fn reach_broker(
        &mut self,
        settled: &mut Vec<(Message, Outcome)>,
        port: Port<'_>,
    ) -> Result<()> {
        let frame = self.to_broker.pop_front().context("no frame was sent")?;
        let taken = self.sender.on_frame(&frame, |id, outcome| {
            let entry = take(&mut self.unsettled, |&(sent, _)| sent == id);
            settled.extend(entry.map(|(_, message)| (message, outcome)));
        });
        taken.map_err(|violation| anyhow!("the receiver broke a rule: {violation}"))?;
        while let Some(frame) = self.sender.poll_frame() {
            self.to_client.push_back((frame, None));
            port.agenda.on_arrival(Event::AtClient(port.who));
        }
        Ok(())
    }

    fn set_window(&mut self, window: Window, port: Port<'_>) {
        let _ = self.receiver.set_window(window);
        self.flush_client(port);
    }

    fn reach_client(&mut self, port: Port<'_>) -> Result<Option<Held>> {
        let (frame, message) = self.to_client.pop_front().context("no frame was sent")?;
        let held = match self.receiver.on_frame(&frame) {
            Ok(Some(window::Event::Arrived(Delivery::Unsettled(id)))) => {
                message.map(|message| Held { message, id })
            }
            Ok(Some(window::Event::Overrun(_, violation))) | Err(violation) => {
                bail!("the sender broke a rule: {violation}")
            }
            Ok(_) => None,
        };
        self.flush_client(port);
        Ok(held)
    }

    fn settle(&mut self, held: Held, outcome: Outcome, port: Port<'_>) -> Result<bool> {
        match self.receiver.settle(held.id, outcome) {
            Err(window::SettleError::CannotRelease) => return Ok(false),
            result => result?,
        }
        self.flush_client(port);
        Ok(true)
    }

    fn disconnect(&mut self) -> Vec<Message> {
        self.sender.disconnected();
        self.receiver.disconnected();
        self.to_client.clear();
        self.to_broker.clear();
        self.unsettled
            .drain(..)
            .map(|(_, message)| message)
            .collect()
    }
}

//! The AMQP 0-9-1 experiments.

mod connection;
mod frames;

use std::rc::Rc;
use std::time::Instant;

use amqp091_qos::wire::Method;
use amqp091_qos::{Prefetch, Qos, QueueKind};
use anyhow::{Context, Result};
use flow_conformance::System;

use super::experiment::Action::{Consume, Publish, Special};
use super::experiment::{Experiment, FEW, Session, Unsupported};
use super::recording::Peer;
use super::run_state::RunState;
use crate::net::Closed;
use connection::Connection;

/// More than a quorum queue's own limit.
const QUORUM_BACKLOG: u32 = 2500;

/// The channel that declares and publishes.
const CONTROL: u16 = 1;

#[derive(Clone, Copy)]
pub enum Stimulus {
    Qos(Qos),
    /// Later consumers use a channel of their own.
    NewChannel,
    /// The experiment's queue is a quorum queue.
    Quorum,
}

pub struct Amqp091 {
    run: Rc<RunState>,
    connection: Connection,
    queue: String,
    /// What the queue was declared as, once it has been.
    kind: Option<QueueKind>,
    /// The consumers' channel.
    channel: u16,
}

impl Amqp091 {
    fn declare(&mut self, kind: QueueKind) -> Result<()> {
        if self.kind.is_none() {
            self.kind = Some(kind);
            self.connection
                .request(CONTROL, frames::declare(&self.queue, kind))?;
        }
        Ok(())
    }

    fn declare_quorum(&mut self) -> Result<()> {
        let Err(error) = self.declare(QueueKind::Quorum) else {
            return Ok(());
        };
        let reason = error.downcast::<Closed>()?.what;
        self.kind = None;
        Err(Unsupported(format!("gave no quorum queue: it {reason}")).into())
    }
}

impl Session for Amqp091 {
    type Special = Stimulus;

    const SYSTEM: System = System::Amqp091;
    const SETTING: &'static str = "prefetch";
    const MAXIMUM: u32 = 65_535;
    const REOPENS: bool = true;

    fn experiments() -> Vec<Experiment<Stimulus>> {
        let qos = |count| Special(Stimulus::Qos(Qos::new(Prefetch::from_wire(count))));
        let global = |count| Special(Stimulus::Qos(Qos::global(Prefetch::from_wire(count))));
        let new_channel = Special(Stimulus::NewChannel);
        // A limit covers the channel, or with `global` the connection, and running consumers too
        // (basic.qos and basic.qos-ok).
        vec![
            Experiment::new("lower")
                .step("prefetch 10", [Consume(Some(10))], 0)
                .step("prefetch 3", [qos(3)], 0)
                .step("publish 40", [Publish(FEW)], 3),
            Experiment::new("two-consumers")
                .step(
                    "prefetch 5, publish 40",
                    [Consume(Some(5)), Publish(FEW)],
                    5,
                )
                .step("add a consumer on the channel", [Consume(None)], 0),
            Experiment::new("global")
                .step(
                    "global prefetch 5, publish 40",
                    [global(5), Consume(None), Publish(FEW)],
                    5,
                )
                .step("add a consumer on the channel", [Consume(None)], 0)
                .step(
                    "add one on another channel",
                    [new_channel, Consume(None)],
                    0,
                ),
            Experiment::new("quorum").step(
                "quorum queue, prefetch 0, publish 2500",
                [
                    Special(Stimulus::Quorum),
                    Consume(Some(0)),
                    Publish(QUORUM_BACKLOG),
                ],
                QUORUM_BACKLOG,
            ),
        ]
    }

    fn open(run: &Rc<RunState>, name: String) -> Result<Self> {
        let mut connection = Connection::open(run)?;
        connection.open_channel()?;
        // A commit tells when the queue has the messages, and unlike confirms it is standard.
        connection.call(CONTROL, Method::TxSelect)?;
        Ok(Self {
            run: Rc::clone(run),
            channel: connection.open_channel()?,
            connection,
            queue: name,
            kind: None,
        })
    }

    fn consume(&mut self, window: Option<u32>) -> Result<()> {
        self.declare(QueueKind::Unknown)?;
        if let Some(count) = window {
            let qos = Qos::new(Prefetch::from_wire(count.try_into()?));
            self.connection.call(self.channel, Method::Qos(qos))?;
        }
        self.connection.consume(self.channel, &self.queue)
    }

    fn publish(&mut self, count: u32) -> Result<()> {
        let message = frames::message(CONTROL, &self.queue, self.queue.as_bytes())?;
        self.connection
            .send(&vec![message; count as usize].concat())?;
        self.connection.call(CONTROL, Method::TxCommit)
    }

    fn acknowledge(&mut self) -> Result<()> {
        self.connection.acknowledge()
    }

    fn perform(&mut self, stimulus: Stimulus) -> Result<()> {
        match stimulus {
            Stimulus::Qos(qos) => self.connection.call(self.channel, Method::Qos(qos))?,
            Stimulus::NewChannel => self.channel = self.connection.open_channel()?,
            Stimulus::Quorum => self.declare_quorum()?,
        }
        Ok(())
    }

    fn listen(&mut self, until: Instant) -> Result<bool> {
        self.connection.poll(until)
    }

    fn round_trip(&mut self) -> Result<()> {
        // The answer comes from the queue itself, behind what it has delivered.
        self.connection
            .request(self.channel, frames::look_at(&self.queue))
            .map(drop)
    }

    fn delivered(&self) -> u32 {
        self.connection.delivered
    }

    fn clean_up(self) -> Result<()> {
        // Any other queue is exclusive, and goes with its connection.
        self.connection.close();
        if self.kind != Some(QueueKind::Quorum) {
            return Ok(());
        }
        let delete = Connection::open(&self.run).and_then(|mut connection| {
            let channel = connection.open_channel()?;
            connection.request(channel, frames::delete(&self.queue))?;
            connection.close();
            Ok(())
        });
        delete.with_context(|| format!("the queue {} is left to expire", self.queue))
    }
}

//! The MQTT 5 experiments.

mod connection;

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flow_conformance::System;
use mqtt5_flow::{QoS, ReasonCode};

use super::experiment::Action::{Consume, Publish, Special};
use super::experiment::{Experiment, FEW, Session, Unsupported};
use super::recording::{Peer, fatal};
use super::run_state::RunState;
use connection::{Connection, Lifetime, Offer};

/// Some brokers take no more filters in one SUBSCRIBE.
const RETAINED: u32 = 8;

/// How many messages are published, and how long the consumer is listened to, before the other
/// connection gets a chance to send its keep-alive.
const BATCH: usize = 20;
const TURN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub enum Stimulus {
    /// The experiment's messages are QoS 2.
    Qos2,
    /// The consumer's session outlasts its connection.
    Lasting,
    Pubrec(ReasonCode),
    Pubcomp,
    /// Reconnects with this Receive Maximum.
    Resume(u16),
    /// Retains a message on each of several topics, which the consumer will subscribe to.
    Retain,
}

pub struct Mqtt5 {
    run: Rc<RunState>,
    /// The consumer's client identifier.
    name: String,
    publisher: Connection,
    offer: Offer,
    consumer: Option<Connection>,
    /// How many messages came on the consumer's earlier connections.
    earlier: u32,
    qos: QoS,
    lifetime: Lifetime,
    has_retained: bool,
}

impl Mqtt5 {
    fn topics(&self) -> Vec<String> {
        let topic = match &self.run.target.path {
            Some(prefix) => format!("{prefix}/{}", self.name),
            None => self.name.clone(),
        };
        if self.has_retained {
            (0..RETAINED)
                .map(|number| format!("{topic}/{number}"))
                .collect()
        } else {
            vec![topic]
        }
    }

    fn consumer(&mut self) -> Result<&mut Connection> {
        self.consumer
            .as_mut()
            .context("the experiment has no consumer")
    }

    fn resume(&mut self, limit: u16) -> Result<()> {
        self.earlier = self.delivered();
        if let Some(consumer) = self.consumer.take() {
            consumer.close();
        }
        let (consumer, offer) =
            Connection::open(&self.run, &self.name, Some(limit), Lifetime::Resumed)?;
        self.consumer = Some(consumer);
        ensure!(
            offer.session_present,
            Unsupported("did not keep the session".into())
        );
        Ok(())
    }

    fn retain(&mut self) -> Result<()> {
        ensure!(
            self.offer.retains,
            Unsupported("retains no messages".into())
        );
        self.has_retained = true;
        let published = self
            .publisher
            .publish(&self.topics(), self.qos, true, &self.name);
        published.map_err(fatal("cannot publish"))
    }
}

impl Session for Mqtt5 {
    type Special = Stimulus;

    const SYSTEM: System = System::Mqtt5;
    const SETTING: &'static str = "Receive Maximum";
    const MAXIMUM: u32 = 65_535;
    const REOPENS: bool = true;

    fn experiments() -> Vec<Experiment<Stimulus>> {
        let qos2 = |name| {
            let actions = [Special(Stimulus::Qos2), Consume(Some(5)), Publish(FEW)];
            Experiment::new(name).step("Receive Maximum 5, publish 40 at QoS 2", actions, 5)
        };
        let pubrec = |code| Special(Stimulus::Pubrec(code));
        // Quota comes back with PUBCOMP or a failing PUBREC. Each connection has its own, and every
        // PUBLISH above QoS 0 takes from it, resent and retained ones too (4.9).
        vec![
            qos2("qos2")
                .step("PUBREC one", [pubrec(ReasonCode::SUCCESS)], 0)
                .step("PUBCOMP it", [Special(Stimulus::Pubcomp)], 1),
            qos2("refuse").step(
                "refuse all five in PUBREC",
                [pubrec(ReasonCode::UNSPECIFIED_ERROR); 5],
                5,
            ),
            Experiment::new("resume")
                .step(
                    "Receive Maximum 10, publish 40",
                    [Special(Stimulus::Lasting), Consume(Some(10)), Publish(FEW)],
                    10,
                )
                .step(
                    "resume with Receive Maximum 3",
                    [Special(Stimulus::Resume(3))],
                    3,
                ),
            Experiment::new("retained").step(
                "retain 8, Receive Maximum 2",
                [Special(Stimulus::Retain), Consume(Some(2))],
                2,
            ),
        ]
    }

    fn open(run: &Rc<RunState>, name: String) -> Result<Self> {
        let (publisher, offer) = publisher(run, &name)?;
        ensure!(
            offer.maximum_qos != QoS::AtMostOnce,
            "the broker has only QoS 0, to which no window applies"
        );
        Ok(Self {
            run: Rc::clone(run),
            name,
            publisher,
            offer,
            consumer: None,
            earlier: 0,
            qos: QoS::AtLeastOnce,
            lifetime: Lifetime::Connection,
            has_retained: false,
        })
    }

    fn consume(&mut self, window: Option<u32>) -> Result<()> {
        let limit = window.map(u16::try_from).transpose()?;
        let (consumer, _) = Connection::open(&self.run, &self.name, limit, self.lifetime)?;
        let topics = self.topics();
        let granted = self
            .consumer
            .insert(consumer)
            .subscribe(&topics, self.qos)?;
        let lower = format!("granted only QoS {}", granted.to_wire());
        ensure!(granted == self.qos, Unsupported(lower));
        Ok(())
    }

    fn publish(&mut self, count: u32) -> Result<()> {
        let topics: Vec<_> = self
            .topics()
            .into_iter()
            .cycle()
            .take(count as usize)
            .collect();
        for batch in topics.chunks(BATCH) {
            let published = self.publisher.publish(batch, self.qos, false, &self.name);
            published.map_err(fatal("cannot publish"))?;
            self.consumer()?.beat()?;
        }
        Ok(())
    }

    fn acknowledge(&mut self) -> Result<()> {
        self.consumer()?.answer(ReasonCode::SUCCESS)
    }

    fn perform(&mut self, stimulus: Stimulus) -> Result<()> {
        match stimulus {
            Stimulus::Qos2 => {
                self.qos = QoS::ExactlyOnce;
                ensure!(
                    self.offer.maximum_qos == self.qos,
                    Unsupported("has no QoS 2".into())
                );
            }
            Stimulus::Lasting => self.lifetime = Lifetime::Lasting,
            Stimulus::Pubrec(code) => self.consumer()?.answer(code)?,
            Stimulus::Pubcomp => self.consumer()?.complete()?,
            Stimulus::Resume(limit) => self.resume(limit)?,
            Stimulus::Retain => self.retain()?,
        }
        Ok(())
    }

    fn listen(&mut self, until: Instant) -> Result<bool> {
        loop {
            self.publisher.beat()?;
            let turn = until.min(Instant::now() + TURN);
            let has_heard = self.consumer()?.poll(turn)?;
            if has_heard || turn == until {
                return Ok(has_heard);
            }
        }
    }

    fn round_trip(&mut self) -> Result<()> {
        self.consumer()?.ping()
    }

    fn delivered(&self) -> u32 {
        self.earlier
            + self
                .consumer
                .as_ref()
                .map_or(0, |consumer| consumer.delivered)
    }

    fn backlog_not_published(&self) -> u32 {
        // What an earlier connection left unacknowledged is sent again.
        self.earlier + if self.has_retained { RETAINED } else { 0 }
    }

    fn clean_up(self) -> Result<()> {
        let (topics, run, name) = (self.topics(), self.run, self.name);
        if let Some(consumer) = self.consumer {
            consumer.close();
        }
        self.publisher.close();
        // Those two may have been cut off at any point, so new connections do the removing.
        if self.lifetime == Lifetime::Lasting {
            let (replacement, _) = Connection::open(&run, &name, None, Lifetime::Connection)
                .with_context(|| format!("the session {name} is left to expire"))?;
            replacement.close();
        }
        if self.has_retained {
            let erased = publisher(&run, &name).and_then(|(mut eraser, _)| {
                eraser.publish(&topics, QoS::AtLeastOnce, true, "")?;
                eraser.close();
                Ok(())
            });
            erased
                .with_context(|| format!("the messages retained as {name} are left to expire"))?;
        }
        Ok(())
    }
}

fn publisher(run: &Rc<RunState>, name: &str) -> Result<(Connection, Offer)> {
    Connection::open(run, &format!("{name}p"), None, Lifetime::Connection)
}

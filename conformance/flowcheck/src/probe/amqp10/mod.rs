//! The AMQP 1.0 experiments.

mod connection;
mod frames;
mod handshake;

use std::rc::Rc;
use std::time::Instant;

use amqp10_flow::{LinkCredit, Receiver, SessionWindow};
use anyhow::{Context, Result, ensure};
use flow_conformance::System;

use super::experiment::Action::{Consume, Publish, Special};
use super::experiment::{Experiment, FEW, MANY, Session};
use super::recording::{Peer, fatal};
use super::run_state::RunState;
use super::runner::await_silence;
use connection::Connection;

#[derive(Clone, Copy)]
pub enum Stimulus {
    Credit(u32),
    /// The same flow twice in one write.
    Twice(u32),
    Drain(u32),
    /// The consumer's session begins with a window of so many frames, and never refills it.
    SessionWindow(u32),
}

pub struct Amqp10 {
    run: Rc<RunState>,
    name: String,
    connection: Connection,
    has_published: bool,
}

impl Amqp10 {
    fn attach(&mut self) -> Result<()> {
        self.connection
            .attach()
            .map_err(fatal(match &self.run.address {
                Some(_) => "cannot consume from the address",
                None => "cannot get a temporary queue (--address names an existing one)",
            }))
    }

    /// Asks how many messages wait, and takes one only if the broker does not say.
    fn require_empty(&mut self) -> Result<()> {
        self.attach()?;
        for credit in [0, 1] {
            self.connection.grant(credit, 1)?;
            await_silence(&Rc::clone(&self.run), self, credit)?;
            self.require_unused()?;
            ensure!(
                self.connection
                    .consumer()
                    .is_none_or(|link| link.available() == 0),
                self.in_use()
            );
        }
        Ok(())
    }

    fn require_unused(&self) -> Result<()> {
        ensure!(self.connection.foreign.is_empty(), self.in_use());
        Ok(())
    }

    fn in_use(&self) -> String {
        let address = self.run.address.as_deref().unwrap_or("the temporary queue");
        format!(
            "{address} holds messages, which stay there; the probe needs an empty, unused queue"
        )
    }

    /// Takes the probe's messages out of the user's queue. At least `left` are there.
    fn sweep(&mut self, left: u32) -> Result<()> {
        self.attach()?;
        // Room for all of them, and for others that have come in between.
        self.connection.grant(2 * MANY, 1)?;
        let all_came = |this: &mut Connection| (this.delivered >= left).then_some(());
        let came = self.connection.wait_for("more of them", all_came);
        // An interrupted experiment may have stored more than it has heard of.
        let until = Instant::now() + self.run.silence;
        while self.connection.poll(until)? {}
        while !self.connection.held.is_empty() {
            self.connection.accept()?;
        }
        came
    }
}

impl Session for Amqp10 {
    type Special = Stimulus;

    const SYSTEM: System = System::Amqp10;
    const SETTING: &'static str = "credit";
    const MAXIMUM: u32 = LinkCredit::MAX_GRANT.to_wire();
    const REOPENS: bool = false;

    fn experiments() -> Vec<Experiment<Stimulus>> {
        let credit = |credit| Special(Stimulus::Credit(credit));
        // A flow sets the credit, counted from the delivery-count that it states, and a drain gives
        // up what is left (2.6.7). The session window counts frames, whatever the credit (2.5.6).
        vec![
            Experiment::new("refill")
                .step(
                    "credit 10, publish 40",
                    [Consume(Some(10)), Publish(FEW)],
                    10,
                )
                .step("credit 10 again", [credit(10)], 10),
            Experiment::new("lower")
                .step("credit 10", [Consume(Some(10))], 0)
                .step("credit 3", [credit(3)], 0)
                .step("publish 40", [Publish(FEW)], 3),
            Experiment::new("repeat").step(
                "publish 40, the same flow of 10 twice",
                [Consume(None), Publish(FEW), Special(Stimulus::Twice(10))],
                10,
            ),
            Experiment::new("drain")
                .step(
                    "publish 3, drain credit 10",
                    [Consume(None), Publish(3), Special(Stimulus::Drain(10))],
                    3,
                )
                .step("publish 40", [Publish(FEW)], 0),
            Experiment::new("session-window").step(
                "window 3, credit 10, publish 40",
                [
                    Special(Stimulus::SessionWindow(3)),
                    Consume(Some(10)),
                    Publish(FEW),
                ],
                3,
            ),
            Experiment::new("all-ones").step(
                "publish 40, credit 4294967295",
                [Consume(None), Publish(FEW), credit(u32::MAX)],
                FEW,
            ),
        ]
    }

    fn inspect(run: &Rc<RunState>) -> Result<()> {
        if run.address.is_none() {
            return Ok(());
        }
        let mut session = Self::open(run, run.name.clone())?;
        let verdict = session.require_empty();
        run.start_cleaning_up();
        session.connection.close();
        verdict
    }

    fn open(run: &Rc<RunState>, name: String) -> Result<Self> {
        Ok(Self {
            run: Rc::clone(run),
            connection: Connection::open(run, &name)?,
            name,
            has_published: false,
        })
    }

    fn consume(&mut self, window: Option<u32>) -> Result<()> {
        self.attach()?;
        window.map_or(Ok(()), |credit| self.connection.grant(credit, 1))
    }

    fn publish(&mut self, count: u32) -> Result<()> {
        self.has_published = true;
        self.connection.publish(count)
    }

    fn acknowledge(&mut self) -> Result<()> {
        self.connection.accept()
    }

    fn perform(&mut self, stimulus: Stimulus) -> Result<()> {
        match stimulus {
            Stimulus::Credit(credit) => self.connection.grant(credit, 1),
            Stimulus::Twice(credit) => self.connection.grant(credit, 2),
            Stimulus::Drain(credit) => {
                self.connection.drain()?;
                self.connection.grant(credit, 1)
            }
            Stimulus::SessionWindow(frames) => {
                self.connection.session_window = SessionWindow::frames(frames);
                Ok(())
            }
        }
    }

    fn listen(&mut self, until: Instant) -> Result<bool> {
        self.connection.poll(until)
    }

    fn round_trip(&mut self) -> Result<()> {
        self.connection.round_trip()?;
        self.require_unused()
    }

    fn delivered(&self) -> u32 {
        self.connection.delivered
    }

    fn is_draining(&self) -> bool {
        self.connection
            .consumer()
            .is_some_and(Receiver::is_draining)
    }

    fn clean_up(self) -> Result<()> {
        let left = self
            .connection
            .stored
            .saturating_sub(self.connection.removed);
        // A temporary queue goes with its link.
        self.connection.close();
        let Some(address) = self.run.address.as_ref().filter(|_| self.has_published) else {
            return Ok(());
        };
        let swept = Self::open(&self.run, self.name).and_then(|mut sweeper| {
            let swept = sweeper.sweep(left);
            sweeper.connection.close();
            swept
        });
        swept.with_context(|| {
            format!(
                "the probe's messages in {address} are left to expire, or another consumer has them"
            )
        })
    }
}

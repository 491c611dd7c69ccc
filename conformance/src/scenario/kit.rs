//! Chooses scenarios and runs them.

use alloc::{boxed::Box, string::String, vec::Vec};

use super::run::run;
use super::script::{Script, Watch};
use super::{Outcome, Report, Scenario, amqp10, amqp091, mqtt5};

/// A choice of scenarios. Each of the six run methods calls `new` for a fresh implementation before
/// every scenario.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Kit {
    edition: u32,
    only: Vec<String>,
    skipped: Vec<String>,
}

impl Default for Kit {
    fn default() -> Self {
        Self::new()
    }
}

impl Kit {
    /// The latest edition. It rises with each release that adds scenarios.
    pub const EDITION: u32 = 2;

    /// Every scenario of this release.
    pub const fn new() -> Self {
        Self {
            edition: Self::EDITION,
            only: Vec::new(),
            skipped: Vec::new(),
        }
    }

    /// Leaves out the scenarios of later editions, so that an update cannot fail your build.
    pub const fn edition(mut self, edition: u32) -> Self {
        self.edition = edition;
        self
    }

    /// Runs only the scenario with this name, and any others named the same way.
    pub fn only(mut self, name: &str) -> Self {
        self.only.push(name.into());
        self
    }

    /// Reports the scenario with this name as skipped, without running it. A name that no
    /// scenario has is [listed in the report](Report::unknown_names).
    pub fn skip(mut self, name: &str) -> Self {
        self.skipped.push(name.into());
        self
    }

    /// The scenarios that would be run, for every protocol and role.
    #[must_use]
    pub fn scenarios(&self) -> Vec<Scenario> {
        every_scenario()
            .filter(|scenario| self.includes(scenario) && !self.skips(scenario))
            .collect()
    }

    /// Tests the sending end of an AMQP 1.0 session.
    pub fn amqp10_sender<S: amqp10::Sender + 'static>(&self, mut new: impl FnMut() -> S) -> Report {
        self.run(amqp10::sender_scripts(), &mut || Box::new(new()))
    }

    /// Tests the receiving end of an AMQP 1.0 session.
    pub fn amqp10_receiver<R: amqp10::Receiver + 'static>(
        &self,
        mut new: impl FnMut() -> R,
    ) -> Report {
        self.run(amqp10::receiver_scripts(), &mut || Box::new(new()))
    }

    /// Tests the publishing side of an MQTT 5 client or server.
    pub fn mqtt5_sender<S: mqtt5::Sender + 'static>(&self, mut new: impl FnMut() -> S) -> Report {
        self.run(mqtt5::sender_scripts(), &mut || Box::new(new()))
    }

    /// Tests the acknowledging side of an MQTT 5 client or server.
    pub fn mqtt5_receiver<R: mqtt5::Receiver + 'static>(
        &self,
        mut new: impl FnMut() -> R,
    ) -> Report {
        self.run(mqtt5::receiver_scripts(), &mut || Box::new(new()))
    }

    /// Tests an AMQP 0-9-1 broker's channel.
    pub fn amqp091_sender<S: amqp091::Sender + 'static>(
        &self,
        mut new: impl FnMut() -> S,
    ) -> Report {
        self.run(amqp091::sender_scripts(), &mut || Box::new(new()))
    }

    /// Tests an AMQP 0-9-1 client's channel.
    pub fn amqp091_receiver<R: amqp091::Receiver + 'static>(
        &self,
        mut new: impl FnMut() -> R,
    ) -> Report {
        self.run(amqp091::receiver_scripts(), &mut || Box::new(new()))
    }

    fn run<W: Watch>(
        &self,
        scripts: Vec<Script<W>>,
        new: &mut dyn FnMut() -> Box<W::Subject>,
    ) -> Report {
        let scripts = scripts.into_iter();
        let outcomes = scripts
            .filter(|script| self.includes(&script.scenario))
            .map(|script| {
                let outcome = if self.skips(&script.scenario) {
                    Outcome::Skipped("left out by name".into())
                } else {
                    run(&script, &mut new())
                };
                (script.scenario, outcome)
            });
        Report {
            outcomes: outcomes.collect(),
            unknown_names: self.unknown_names(),
        }
    }

    /// One kit may serve several roles, so a name is known if any role has it.
    fn unknown_names(&self) -> Vec<String> {
        let mut names = [&self.only[..], &self.skipped[..]].concat();
        if !names.is_empty() {
            every_scenario().for_each(|scenario| names.retain(|name| name != scenario.name));
        }
        names
    }

    fn includes(&self, scenario: &Scenario) -> bool {
        scenario.edition <= self.edition
            && (self.only.is_empty() || self.only.iter().any(|name| name == scenario.name))
    }

    fn skips(&self, scenario: &Scenario) -> bool {
        self.skipped.iter().any(|name| name == scenario.name)
    }
}

fn every_scenario() -> impl Iterator<Item = Scenario> {
    let scenarios = [
        data(amqp10::sender_scripts()),
        data(amqp10::receiver_scripts()),
        data(mqtt5::sender_scripts()),
        data(mqtt5::receiver_scripts()),
        data(amqp091::sender_scripts()),
        data(amqp091::receiver_scripts()),
    ];
    scenarios.into_iter().flatten()
}

fn data<W: Watch>(scripts: Vec<Script<W>>) -> Vec<Scenario> {
    scripts.into_iter().map(|script| script.scenario).collect()
}

//! The cross-check's verdict on what a bridge made of its setting.

use anyhow::{Context, Result};
use flow_conformance::Window;
use flow_conformance::check::{Answer, Row, Verdict};
use flow_conformance::mapping::{System, Value};

use super::window::Asked;
use crate::setting;

/// The setting that the user gave the bridge.
#[derive(Clone, Copy)]
pub struct Expectation {
    pub system: System,
    pub value: Value,
}

pub struct Judged {
    pub expectation: Expectation,
    pub verdict: Verdict,
    pub message: String,
}

impl Expectation {
    pub fn parse(system: &str, value: &str) -> Result<Self> {
        Ok(Self {
            system: system.parse().context("in --expect")?,
            value: setting::parse_value(value).context("in --expect")?,
        })
    }

    pub fn is_stop(self) -> bool {
        self.system.read(self.value) == Ok(Window::Stopped)
    }

    /// Judges the window that the bridge asked for, unless what it did belies that.
    /// `took_unchecked` is the size of a backlog that it took whole and could not pass on.
    pub fn judge(self, asked: Option<Asked>, took_unchecked: Option<u32>) -> Judged {
        let row = |to, value| Row::judge(self.system, self.value, to, Answer::Set(value));
        // What a bridge did has no wire value, so it is judged as a value that does the same.
        let as_if = |to, number, deed: String| {
            let (setting, value) = (self.system.setting(), self.value);
            let message = format!("{setting} was {value}, and the bridge {deed}.");
            (row(to, Value::Number(number)).verdict, message)
        };
        let unlimited = |deed| as_if(System::Amqp091, 0, deed);
        let allowed = self.system.read(self.value).ok().and_then(|it| it.ahead());
        let on_the_wire = asked.and_then(|asked| Some(row(asked.system, asked.value?)));
        let (verdict, message) = match (asked, on_the_wire, took_unchecked) {
            (None, ..) => as_if(System::Amqp10, 0, "consumed nothing".into()),
            (_, Some(row), _) if !row.verdict.passes() => (row.verdict, row.to_string()),
            (Some(asked), ..) if !asked.acknowledges && asked.window() == Ok(Window::Unlimited) => {
                unlimited(format!("asked for {}", asked.describe()))
            }
            (.., Some(count)) if allowed.is_some_and(|allowed| count > allowed) => {
                unlimited(format!("took all {count} messages that it was offered"))
            }
            (_, Some(row), _) => (row.verdict, row.to_string()),
            _ if self.system.read(self.value) == Ok(Window::OnDemand) => {
                as_if(System::Amqp10, 0, "asked for each message".into())
            }
            _ => as_if(System::Amqp10, 1, "asked for each message".into()),
        };
        Judged {
            expectation: self,
            verdict,
            message,
        }
    }
}

//! A scenario as data.

use alloc::vec::Vec;
use core::fmt;

use super::{Expected, Value};
use crate::System;

/// Steps for one role of one protocol, and what must hold after each.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scenario {
    /// One of [`System::PROTOCOLS`].
    pub protocol: System,
    /// The side that is tested.
    pub role: Role,
    /// Unique within the protocol and role. It never changes.
    pub name: &'static str,
    /// The [edition](super::Kit::edition) that added it.
    pub edition: u32,
    /// The rule, in a sentence.
    pub summary: &'static str,
    /// Where the protocol's specification deals with it.
    pub section: &'static str,
    /// The addresses of public bug reports that it retells.
    pub reports: Vec<&'static str>,
    /// In order.
    pub steps: Vec<Step>,
}

/// Which way the messages go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// It sends messages, within the peer's window.
    Sender,
    /// It sets the window, and acknowledges.
    Receiver,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sender => "sender",
            Self::Receiver => "receiver",
        })
    }
}

/// One move by the peer or the application.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The name of the trait method that it calls.
    pub action: &'static str,
    /// Its arguments, by name.
    pub arguments: Vec<(&'static str, Value)>,
    /// The frames that the peer sends, encoded. Empty for a move of the application's.
    pub wire: Vec<u8>,
    /// What an MQTT server gets where [`wire`](Self::wire) is a CONNACK.
    pub wire_to_server: Option<Vec<u8>>,
    /// Whether the implementation may answer by closing, which ends the scenario.
    pub may_close: bool,
    /// What holds afterwards. The first that does not fails the scenario.
    pub checks: Vec<Check>,
}

impl fmt::Display for Step {
    /// Leaves out the arguments that are absent or false.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(", self.action)?;
        let mut separator = "";
        for (name, value) in &self.arguments {
            match value {
                Value::Absent | Value::Flag(false) => continue,
                Value::Flag(true) => write!(f, "{separator}{name}")?,
                _ => write!(f, "{separator}{name} {value}")?,
            }
            separator = ", ";
        }
        f.write_str(")")
    }
}

/// One thing that holds after a step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// What is measured, such as `transfers`.
    pub fact: &'static str,
    /// The link's handle or the consumer's number, for a fact about one of them.
    pub of: Option<u32>,
    /// The values that pass.
    pub expected: Expected,
    /// Who says so.
    pub basis: Basis,
    /// Where the protocol's specification has the rule, or leaves the choice open.
    pub section: &'static str,
}

/// How strongly a check binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Basis {
    /// The specification demands it.
    Must,
    /// The specification recommends it.
    Should,
    /// The specification allows otherwise, but users or a widely used broker expect it.
    Policy,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Must => "must",
            Self::Should => "should",
            Self::Policy => "policy",
        })
    }
}

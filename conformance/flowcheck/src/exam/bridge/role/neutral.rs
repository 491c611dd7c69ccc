//! What the exam needs of a broker, whatever its protocol.

use std::fmt::Display;

use anyhow::{Result, ensure};

use crate::exam::bridge::journal::{Answer, Number, Parting};
use crate::exam::bridge::window::Asked;

/// The window of a destination with little room. A bridge that ignores it shows that as soon as it
/// has three messages.
pub const LITTLE: u16 = 2;

/// The most links, consumers or channels that one connection may have at a time.
const MAX_PARTS: usize = 1000;

/// The most that is kept of the messages that are arriving on one link or channel.
const MAX_BODY: usize = 1 << 20;

/// How much a publisher may send. MQTT fixes that when it connects, and AMQP 0-9-1 knows only
/// whether it is blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// What has been granted is not renewed.
    None,
    Little,
    Ample,
}

pub enum Fact<Receipt> {
    /// A delivery that awaited an acknowledgement has ended.
    Parted(Number, Parting),
    /// The bridge has published this body. There is no receipt if it asks for no answer.
    Published(Vec<u8>, Option<Receipt>),
    Overrun(String),
    BrokenRule(String),
    /// A note's kind and text.
    Remark(&'static str, &'static str),
    /// The connection was refused for asking this.
    IllegalWindow(Asked),
}

/// What a role has to send, and to report.
pub struct Outbox<Receipt> {
    pub bytes: Vec<u8>,
    pub facts: Vec<Fact<Receipt>>,
    /// The connection ends once the bytes are sent.
    pub hangs_up: bool,
}

impl<Receipt> Default for Outbox<Receipt> {
    fn default() -> Self {
        Self {
            bytes: Vec::new(),
            facts: Vec::new(),
            hangs_up: false,
        }
    }
}

impl<Receipt> Outbox<Receipt> {
    /// Reports a violation that the machine has found.
    pub fn broken(&mut self, is_overrun: bool, violation: impl Display) {
        let words = violation.to_string();
        self.facts.push(if is_overrun {
            Fact::Overrun(words)
        } else {
            Fact::BrokenRule(words)
        });
    }
}

/// The context of an error from a frame that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("the bridge sent a malformed frame")]
pub struct Malformed;

/// A message from the source.
pub struct Outgoing {
    pub number: Number,
    pub body: Vec<u8>,
    /// It has been delivered before.
    pub is_again: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sent {
    AwaitsAcknowledgement,
    Forgotten,
}

pub trait Role: Default + 'static {
    /// Stands for a publish that awaits an answer.
    type Receipt: Copy;

    fn on_frame(&mut self, frame: &[u8], out: &mut Outbox<Self::Receipt>) -> Result<()>;

    /// Sends the answer to a step of the handshake or to a declaration.
    fn send_answer(&mut self, frame: &[u8], out: &mut Outbox<Self::Receipt>) -> Result<()>;

    /// Sends what the machine says is due.
    fn flush(&mut self, out: &mut Outbox<Self::Receipt>) -> Result<()>;

    fn disconnect(&mut self, out: &mut Outbox<Self::Receipt>);

    /// What the connection's consumers ask for, if it has any.
    fn asked(&self) -> Option<Asked>;

    /// Sends a message, if a consumer has room for it.
    fn deliver(
        &mut self,
        message: &Outgoing,
        out: &mut Outbox<Self::Receipt>,
    ) -> Result<Option<Sent>>;

    /// Tells the consumers that wait for it that no message is left.
    fn run_dry(&mut self, _out: &mut Outbox<Self::Receipt>) -> Result<()> {
        Ok(())
    }

    /// Gives the connection's publishers this much room.
    fn make_room(&mut self, _room: Room, _out: &mut Outbox<Self::Receipt>) -> Result<()> {
        Ok(())
    }

    fn can_refuse(_receipt: Self::Receipt) -> bool {
        true
    }

    /// Answers a publish. False if its link or channel has gone.
    fn settle(
        &mut self,
        receipt: Self::Receipt,
        answer: Answer,
        out: &mut Outbox<Self::Receipt>,
    ) -> bool;
}

pub fn check_parts(count: usize, what: &str) -> Result<()> {
    ensure!(
        count <= MAX_PARTS,
        "the bridge floods: it has more than {MAX_PARTS} {what} on one connection"
    );
    Ok(())
}

/// Adds a part of a message to the parts that came before it.
pub fn gather(body: &mut Vec<u8>, part: &[u8]) -> Result<()> {
    ensure!(
        body.len() + part.len() <= MAX_BODY,
        "the bridge floods: it has sent a message of more than {} MiB",
        MAX_BODY >> 20
    );
    body.extend_from_slice(part);
    Ok(())
}

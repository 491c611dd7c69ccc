//! One consumer's path from the broker: both ends, and the frames between them.

use std::collections::VecDeque;

use anyhow::Result;
use flow_conformance::Window;
use flow_conformance::window::Outcome;

use super::agenda::{Agenda, Held, Message, Who};
use crate::simulate::report::Requests;

/// Where a link plans its frames' arrivals.
pub struct Port<'a> {
    pub agenda: &'a mut Agenda,
    pub who: Who,
}

pub trait Link {
    /// At the broker: whether a delivery may go now.
    fn is_open(&self) -> bool;

    fn deliver(&mut self, message: Message, port: Port<'_>) -> Result<()>;

    /// The next frame reaches the broker. What it settles is added to `settled`.
    fn reach_broker(&mut self, settled: &mut Vec<(Message, Outcome)>, port: Port<'_>)
    -> Result<()>;

    /// At the client. The first call on a connection starts its handshake.
    fn set_window(&mut self, window: Window, port: Port<'_>);

    /// The next frame reaches the client.
    fn reach_client(&mut self, port: Port<'_>) -> Result<Option<Held>>;

    /// False, with nothing changed, if the message was to be handed back and cannot be.
    fn settle(&mut self, held: Held, outcome: Outcome, port: Port<'_>) -> Result<bool>;

    /// Drops the connection with its frames, and gives what the broker had unsettled.
    fn disconnect(&mut self) -> Vec<Message>;

    /// Lets a client that pulls ask for more, given its unstarted messages and its idle workers.
    fn pull(&mut self, _buffered: usize, _idle: u32, _port: Port<'_>) {}

    /// At the broker: a deadline that the link planned has come.
    fn on_deadline(&mut self, _requests: &mut Option<Requests>, _port: Port<'_>) {}
}

/// Takes the oldest entry that matches. Work ends roughly in order, so the search is short.
pub fn take<T>(entries: &mut VecDeque<T>, is_it: impl FnMut(&T) -> bool) -> Option<T> {
    entries.remove(entries.iter().position(is_it)?)
}

//! What has become of each numbered message, at the source and at the destination.
//!
//! Faults are found from the order of events and never from their timing: an acknowledgement is
//! early if it arrives before we have so much as sent the destination's acceptance. So a slow
//! bridge cannot look like a faulty one.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::window::Asked;

/// How many digits a message's number has in its body.
const DIGITS: usize = 7;

/// A bridge may publish so many copies of each message, and so many messages besides.
const COPIES: usize = 10;
const SURPLUS: usize = 20_000;

/// How many different remarks are kept.
const MAX_REMARKS: usize = 8;

/// A message's place in the order in which the bridge first took them.
pub type Number = usize;

/// How a delivery from the source ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    Acknowledged,
    /// Refused for good: the source discards it, or puts it among its dead letters.
    Rejected,
    /// Handed back, or left unacknowledged on a connection that ended.
    Returned,
    /// Settled with no outcome, so that the source's default applies. That may be either.
    Unstated,
}

/// What the destination does with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accept,
    Refuse,
}

#[derive(Clone, Copy, Default)]
struct Message {
    /// The experiment in which the source gave it up.
    given_up_in: Option<&'static str>,
    is_forwarded: bool,
    /// The destination has it, whether or not it could tell the bridge so.
    is_stored: bool,
    /// The destination has told the bridge that it has it.
    is_accepted: bool,
    is_refused: bool,
    /// The bridge has published it to the source's broker, as a retry or a dead letter.
    is_parked: bool,
}

/// The events of one experiment. A message counts once, however often it is sent.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub taken: u32,
    pub forwarded: u32,
    /// By the destination, although it can say so only if the bridge asks for an answer.
    pub accepted: u32,
    pub refused: u32,
    pub acknowledged: u32,
    pub rejected: u32,
    /// This one counts each time.
    pub returned: u32,
    #[serde(skip)]
    pub faults: Faults,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub taken_without_acknowledgement: u32,
    pub acknowledged_early: u32,
    pub acknowledged_after_refusal: u32,
    pub overruns: u32,
}

pub struct Journal {
    /// Comes before the number in each body, and differs from run to run.
    mark: String,
    messages: Vec<Message>,
    /// What the source has to send: first what came back, then so many new messages.
    returned: VecDeque<Number>,
    on_offer: u32,
    publishes: usize,
    pub experiment: &'static str,
    pub counts: Counts,
    /// Rises whenever a message gets further than it has been. A loop of retries does not raise it.
    pub progress: u64,
    /// How many messages without a number have come to the destination.
    pub strangers: u32,
    /// The bridge has published in a way that the destination cannot answer.
    pub has_unanswerable: bool,
    /// The widest window so far.
    pub asked: Option<Asked>,
    /// The machine's words for the first overrun.
    pub overrun: Option<String>,
    /// Notes, each with its experiment and kind.
    pub remarks: Vec<(&'static str, &'static str, String)>,
}

impl Journal {
    pub fn new() -> Self {
        Self {
            mark: format!("flowcheck-{:04x}-", fastrand::u16(..)),
            messages: Vec::new(),
            returned: VecDeque::new(),
            on_offer: 0,
            publishes: 0,
            experiment: "window",
            counts: Counts::default(),
            progress: 0,
            strangers: 0,
            has_unanswerable: false,
            asked: None,
            overrun: None,
            remarks: Vec::new(),
        }
    }

    /// Replaces the new messages that wait at the source.
    pub fn offer(&mut self, count: u32) {
        self.on_offer = count;
    }

    /// How many messages have been taken in all, which is the number of the next new one.
    pub fn taken(&self) -> Number {
        self.messages.len()
    }

    /// The message that the source would send next.
    pub fn next(&self) -> Option<Number> {
        let new = (self.on_offer > 0).then_some(self.taken());
        self.returned.front().copied().or(new)
    }

    /// It is JSON, for the bridges that want some.
    pub fn body(&self, number: Number) -> Vec<u8> {
        format!(r#"{{"id":"{}{number:0DIGITS$}"}}"#, self.mark).into_bytes()
    }

    /// The messages in a body that the bridge may have wrapped, or put together from several.
    pub fn numbers_in(&self, body: &[u8]) -> Vec<Number> {
        let text = String::from_utf8_lossy(body);
        let after_marks = text.split(&self.mark).skip(1);
        after_marks
            .filter_map(|rest| rest.get(..DIGITS)?.parse().ok())
            .filter(|number| *number < self.taken())
            .collect()
    }

    /// The source has sent the message that [`Self::next`] gave.
    pub fn on_taken(&mut self, awaits_acknowledgement: bool) {
        let number = self.returned.pop_front().unwrap_or_else(|| {
            self.on_offer -= 1;
            self.counts.taken += 1;
            self.progress += 1;
            self.messages.push(Message::default());
            self.messages.len() - 1
        });
        if !awaits_acknowledgement {
            self.counts.faults.taken_without_acknowledgement += 1;
            self.messages[number].given_up_in = Some(self.experiment);
        }
    }

    pub fn on_parting(&mut self, number: Number, parting: Parting) {
        let (message, counts) = (&mut self.messages[number], &mut self.counts);
        let is_safe = message.is_accepted || message.is_parked;
        match parting {
            Parting::Acknowledged if !is_safe => {
                counts.acknowledged += 1;
                if message.is_refused {
                    counts.faults.acknowledged_after_refusal += 1;
                } else {
                    counts.faults.acknowledged_early += 1;
                }
            }
            Parting::Acknowledged | Parting::Unstated if is_safe => counts.acknowledged += 1,
            Parting::Rejected => counts.rejected += 1,
            _ => {
                counts.returned = counts.returned.saturating_add(1);
                return self.returned.push_back(number);
            }
        }
        message.given_up_in = Some(self.experiment);
        self.progress += 1;
    }

    /// Counts a publish at either end. The limit bounds what can await an answer.
    pub fn on_publish(&mut self) -> Result<()> {
        self.publishes += 1;
        ensure!(
            self.publishes <= SURPLUS + COPIES * self.taken(),
            "the bridge floods: it has published {} messages and taken {}",
            self.publishes,
            self.taken()
        );
        Ok(())
    }

    pub fn on_forwarded(&mut self, number: Number) {
        if !std::mem::replace(&mut self.messages[number].is_forwarded, true) {
            self.counts.forwarded += 1;
            self.progress += 1;
        }
    }

    /// `is_told` is false where the bridge has asked for no answer.
    pub fn on_answer(&mut self, number: Number, answer: Answer, is_told: bool) {
        let message = &mut self.messages[number];
        let (flag, count) = match answer {
            Answer::Accept => (&mut message.is_stored, &mut self.counts.accepted),
            Answer::Refuse => (&mut message.is_refused, &mut self.counts.refused),
        };
        if !std::mem::replace(flag, true) {
            *count += 1;
            self.progress += 1;
        }
        message.is_accepted |= is_told && answer == Answer::Accept;
    }

    pub fn on_asked(&mut self, asked: Asked) {
        self.asked = Some(self.asked.map_or(asked, |before| before.wider(asked)));
    }

    pub fn on_parked(&mut self, number: Number) {
        self.messages[number].is_parked = true;
    }

    pub fn on_overrun(&mut self, description: String) {
        self.counts.faults.overruns += 1;
        self.overrun.get_or_insert(description);
    }

    pub fn remark(&mut self, kind: &'static str, text: String) {
        if self.remarks.len() < MAX_REMARKS && self.remarks.iter().all(|known| known.2 != text) {
            self.remarks.push((self.experiment, kind, text));
        }
    }

    /// Whether the bridge has nothing more to do for the destination with this message.
    pub fn is_through(&self, number: Number) -> bool {
        self.messages.get(number).is_some_and(|message| {
            let is_dismissed = message.is_refused && message.given_up_in.is_some();
            message.is_stored || message.is_parked || is_dismissed
        })
    }

    pub fn is_given_up(&self, number: Number) -> bool {
        (self.messages.get(number)).is_some_and(|message| message.given_up_in.is_some())
    }

    /// The messages that the source has given up and the destination has neither accepted nor
    /// refused, each as the experiment in which it was given up.
    pub fn missing(&self) -> impl Iterator<Item = &'static str> {
        let numbers = (0..self.taken()).filter(|number| !self.is_through(*number));
        numbers.filter_map(|number| self.messages[number].given_up_in)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_found_in_a_wrapped_batch_and_only_those_that_were_sent() {
        let mut journal = Journal::new();
        journal.offer(2);
        journal.on_taken(true);
        journal.on_taken(true);
        let batch = [
            b"\xff[".to_vec(),
            journal.body(1),
            journal.body(2),
            journal.body(0),
        ];
        assert_eq!(journal.numbers_in(&batch.concat()), [1, 0]);
    }
}

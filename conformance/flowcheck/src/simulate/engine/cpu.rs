//! A queue with one CPU, which accepts and delivers messages by turns.
//!
//! The bias follows `rabbit_amqqueue_process.erl`, and the rates `rabbit_variable_queue.erl`.

use crate::simulate::scenario::{Bias, Broker};
use crate::simulate::value::{Nanos, seconds};

const HALF_LIFE_S: f64 = 5.0;
/// The rates are brought up to date after more than this many messages.
const REFRESH_AFTER: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Accept,
    Deliver,
}

#[derive(Default)]
pub struct Cpu {
    pub is_busy: bool,
    turn: usize,
    /// Messages by [`Task`] since `refreshed`, and their moving averages a second.
    counts: [u32; 2],
    rates: [f64; 2],
    refreshed: Nanos,
}

impl Cpu {
    /// Starts the next task, given whether publishers wait and how many consumers could take a
    /// message. With no bias, each publisher and each such consumer has one turn in a round.
    pub fn start(
        &mut self,
        broker: &Broker,
        now: Nanos,
        offered: bool,
        consumers: usize,
    ) -> Option<Task> {
        let task = match (offered, consumers) {
            (false, 0) => return None,
            (true, 0) => Task::Accept,
            (false, _) => Task::Deliver,
            _ if self.is_biased(broker.bias) => Task::Deliver,
            _ => {
                self.turn = (self.turn + 1) % (broker.publishers + consumers);
                if self.turn < broker.publishers {
                    Task::Accept
                } else {
                    Task::Deliver
                }
            }
        };
        self.is_busy = true;
        self.count(task, now);
        Some(task)
    }

    fn is_biased(&self, bias: Bias) -> bool {
        let [accepted, delivered] = self.rates;
        match bias {
            Bias::None => false,
            Bias::Always => true,
            Bias::Below(ratio) => delivered < ratio * accepted,
        }
    }

    fn count(&mut self, task: Task, now: Nanos) {
        self.counts[task as usize] += 1;
        if self.counts.iter().sum::<u32>() > REFRESH_AFTER {
            // Each task takes time, so some has passed.
            let elapsed = seconds(now - self.refreshed);
            let kept = 0.5_f64.powf(elapsed / HALF_LIFE_S);
            for (rate, count) in self.rates.iter_mut().zip(self.counts) {
                *rate = kept * *rate + (1.0 - kept) * f64::from(count) / elapsed;
            }
            (self.counts, self.refreshed) = ([0; 2], now);
        }
    }
}

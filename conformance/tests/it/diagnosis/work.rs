//! A plain model of a queue, a network and some workers, which writes its traffic into a [`Talk`].

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::talk::Talk;

#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub messages: u16,
    pub workers: usize,
    /// The time between two messages' arrival at the sender.
    pub interval: Duration,
    /// How long each job takes. With `None` it is never acknowledged, and takes no time.
    pub job: &'a dyn Fn(u16) -> Option<Duration>,
    /// The capture ends after this long.
    pub cut: Option<Duration>,
}

impl<'a> Work<'a> {
    pub fn new(messages: u16, job: &'a dyn Fn(u16) -> Option<Duration>) -> Self {
        Self {
            messages,
            workers: 1,
            interval: Duration::ZERO,
            job,
            cut: None,
        }
    }

    pub fn play(self, mut talk: Talk) -> Talk {
        // All times are those at which a frame passes the point of observation.
        let (start, first) = (talk.now, talk.sent);
        let (to_sender, to_receiver) = (talk.half(talk.sender), talk.half(talk.receiver));
        let places = if talk.window == 0 {
            self.messages
        } else {
            talk.window
        };
        let mut free = BinaryHeap::from(vec![Reverse(start); places.into()]);
        let mut workers = BinaryHeap::from(vec![Reverse(start); self.workers]);
        let mut frames = Vec::new();
        for number in 0..self.messages {
            let Some(Reverse(freed)) = free.pop() else {
                break;
            };
            let delivered = (freed + to_sender).max(start + self.interval * number.into());
            frames.push((delivered, number, false));
            if let Some(job) = (self.job)(number) {
                let acked = workers.pop().unwrap().0.max(delivered + to_receiver) + job;
                workers.push(Reverse(acked));
                free.push(Reverse(acked));
                frames.push((acked, number, true));
            }
        }
        frames.sort();
        let end = self.cut.map(|cut| start + cut);
        for (time, number, is_ack) in frames
            .into_iter()
            .filter(|frame| end.is_none_or(|end| frame.0 <= end))
        {
            talk.now = time;
            match is_ack {
                true => talk.ack(first + number),
                false => _ = talk.deliver(),
            }
        }
        talk.now = end.unwrap_or(talk.now);
        talk
    }
}

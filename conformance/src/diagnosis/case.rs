//! One lane under examination, and the measures that all rules judge a wait by.

use alloc::{format, string::String, vec::Vec};
use core::time::Duration;

use super::cause::{Cause, Diagnosis, Rank};
use crate::monitor::{
    Activity, Elapsed, Ending, Lane, LaneId, Protocol, Report, Side, Spell, Stamp, StrayAcks, Wait,
    Waits,
};

/// A wait is overdue at this many times the lane's pace.
pub(super) const PACES: u32 = 3;
/// Trouble that ended by itself is told only if it lasted this many times the patience.
pub(super) const RECOVERED: u32 = 5;
/// A wait is no part of the pace if it is this many times as long as any of so many others.
const OUTLIER: u32 = 10;

#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub report: &'a Report,
    pub lane: &'a Lane,
    pub facts: &'a Activity,
    pub sender: Side,
    pub receiver: Side,
    pub patience: Duration,
}

impl<'a> Case<'a> {
    pub fn new(report: &'a Report, lane: &'a Lane) -> Self {
        Self {
            report,
            lane,
            facts: &lane.activity,
            sender: lane.sender,
            receiver: lane.sender.peer(),
            patience: patience(report),
        }
    }

    /// A diagnosis of this lane, over the time of `wait`.
    pub fn found(&self, cause: Cause, by: Side, rank: Rank, wait: Wait) -> Diagnosis {
        Diagnosis {
            lane: Some(self.lane.id),
            length: wait.length,
            ..Diagnosis::new(cause, Some(by), rank, wait.since)
        }
    }

    /// From `since` to the lane's end.
    pub fn since(&self, since: Stamp) -> Wait {
        Wait::between(since, self.lane.closed)
    }

    /// The part of a wait in which the connection could have carried what was waited for.
    pub fn unexcused(&self, wait: Wait) -> Duration {
        let Report {
            blocked,
            client,
            server,
            ..
        } = self.report;
        let holdups = [blocked, &client.zero_window, &server.zero_window];
        let excused = holdups.map(|holdup| overlap(holdup, wait));
        wait.length
            .saturating_sub(excused.into_iter().max().unwrap_or_default())
    }

    /// While a receiver works off deliveries that went unseen, it is not waited for.
    pub fn unexplained(&self, wait: Wait) -> Duration {
        let at_work = self.strays().map(|strays| strays.period.overlap(wait));
        (self.unexcused(wait)).min(wait.length.saturating_sub(at_work.unwrap_or_default()))
    }

    pub fn strays(&self) -> Option<&StrayAcks> {
        self.report.peer(self.receiver).stray_acks.as_deref()
    }

    pub fn is_overdue(&self, wait: Wait, pace: Duration) -> bool {
        let pace = self.strays().map_or(pace, |strays| strays.pace.max(pace));
        self.unexplained(wait) >= self.patience.max(pace.saturating_mul(PACES))
    }

    /// A wait that ended, but was far too long to be the lane's way of working.
    pub fn outlier(&self, waits: &Waits) -> Option<Wait> {
        waits.longest().filter(|longest| {
            waits.count() >= OUTLIER.into()
                && longest.length >= waits.runner_up().saturating_mul(OUTLIER)
                && longest.length >= self.patience.saturating_mul(RECOVERED)
        })
    }

    /// Such a wait, unless the connection is to blame for it.
    pub fn recovered(&self, waits: &Waits) -> Option<Wait> {
        let long = self.patience.saturating_mul(RECOVERED);
        self.outlier(waits)
            .filter(|&wait| self.unexplained(wait) >= long)
    }

    /// The longest that the lane ordinarily waits for an acknowledgement.
    pub fn ack_pace(&self) -> Duration {
        let waits = &self.facts.ack_waits;
        match (self.outlier(waits), waits.longest()) {
            (None, Some(longest)) => self.unexplained(longest).max(waits.runner_up()),
            _ => waits.runner_up(),
        }
    }

    /// The wait for an acknowledgement at the lane's end, if it is overdue. Workers that run side
    /// by side acknowledge more often than one job takes, so the oldest delivery must also be
    /// older than any that was acknowledged.
    pub fn overdue_ack(&self) -> Option<Wait> {
        let (wait, backlog) = self
            .facts
            .ack_waits
            .open()
            .zip(self.facts.backlog.as_ref())?;
        let is_old = self.since(backlog.oldest.at).length > self.facts.slowest_ack
            || self.outlier(&self.facts.ack_waits).is_some();
        (is_old && self.is_overdue(wait, self.ack_pace())).then_some(wait)
    }

    /// False if acknowledgements may not be due, or the capture may hold one direction only.
    pub fn acks_would_show(&self) -> bool {
        let receiver = self.report.peer(self.receiver);
        !self.facts.may_be_no_ack
            && (receiver.last_heard.is_some() || receiver.round_trip.is_some())
    }

    pub fn held(&self) -> u64 {
        self.facts
            .backlog
            .as_ref()
            .map_or(0, |backlog| backlog.count)
    }

    /// The longest that any delivery was held, whether or not it was acknowledged in the end.
    pub fn longest_held(&self) -> Duration {
        let oldest = self
            .facts
            .backlog
            .as_ref()
            .map(|backlog| self.since(backlog.oldest.at));
        self.facts
            .slowest_ack
            .max(oldest.unwrap_or_default().length)
    }

    pub const fn shut(&self) -> Option<Spell> {
        match self.lane.ending {
            Ending::Shut(spell) => Some(spell),
            _ => None,
        }
    }

    /// What the protocol calls a delivery's number.
    pub const fn id_noun(&self) -> &'static str {
        match self.report.protocol {
            Protocol::Amqp10 => "delivery-id",
            Protocol::Amqp091 => "delivery tag",
            Protocol::Mqtt5 | Protocol::Mqtt311 => "packet identifier",
        }
    }

    /// A sentence on how fast the lane's acknowledgements were.
    pub fn ack_record(&self) -> Option<String> {
        let (mean, slowest) = (self.facts.mean_time_to_ack()?, self.facts.slowest_ack);
        Some(format!(
            "The {} answered {} in {} on average, and in {} at most.",
            self.receiver,
            deliveries(self.facts.settled()),
            Elapsed(mean),
            Elapsed(slowest)
        ))
    }
}

/// Without timestamps every wait has no length, and none may pass for a long one.
pub(super) fn patience(report: &Report) -> Duration {
    report.stall_after.max(Duration::from_nanos(1))
}

/// For how much of `wait` the longest and the last of `waits` went on.
pub(super) fn overlap(waits: &Waits, wait: Wait) -> Duration {
    let known = [waits.longest(), waits.open()].into_iter().flatten();
    known.fold(Duration::ZERO, |sum, each| {
        sum.saturating_add(each.overlap(wait))
    })
}

/// The ids of these lanes, in order.
pub(super) fn ids<'a>(lanes: impl Iterator<Item = &'a Lane>) -> Vec<LaneId> {
    let mut ids = Vec::from_iter(lanes.map(|lane| lane.id));
    ids.sort_unstable();
    ids
}

/// A lane as people know it: by its queue or topic, if the wire showed one.
pub(super) fn name(lane: &Lane) -> String {
    (lane.address.as_ref()).map_or_else(|| lane.name.clone(), |address| format!("\"{address}\""))
}

pub(super) fn deliveries(count: u64) -> String {
    format!(
        "{count} {}",
        if count == 1 { "delivery" } else { "deliveries" }
    )
}

/// Such as " at packet 12", or nothing if packets have no numbers.
pub(super) fn at_packet(at: Stamp) -> String {
    (at.packet).map_or_else(String::new, |packet| format!(" at packet {packet}"))
}

//! Findings from the faults that the journal has counted. Each is reported once, in the experiment
//! that shows it most.

use super::journal::{Faults, Journal};
use super::report::Report;
use crate::finding::Severity::{Note, Violation};
use crate::net::Protocol;

pub fn enter(journal: &Journal, report: &mut Report) {
    if let Some((experiment, count)) = worst(report, |it| it.taken_without_acknowledgement) {
        let message =
            format!("it took {count} without acknowledgement, so the source forgot each at once");
        report.find(experiment, Violation, "early-ack", message);
    }
    if let Some((experiment, count)) = worst(report, |it| it.acknowledged_early) {
        let cause = match (journal.has_unanswerable, report.to) {
            (false, _) => "",
            (true, Protocol::Amqp091) => "; it publishes without confirms",
            (true, Protocol::Amqp10) => "; it sends pre-settled transfers",
            (true, Protocol::Mqtt5) => "; it publishes at QoS 0",
        };
        let message = format!("it acknowledged {count} before the destination's acceptance{cause}");
        report.find(experiment, Violation, "early-ack", message);
    } else if let Some((experiment, count)) = worst(report, |it| it.acknowledged_after_refusal) {
        let message = format!("it acknowledged {count} that the destination had refused");
        // MQTT has no way to hand a message back, and its broker forgets one that is refused.
        match report.from {
            Protocol::Mqtt5 => report.find(experiment, Note, "discarded", message),
            _ => report.find(experiment, Violation, "early-ack", message),
        }
    }
    if let (Some((experiment, count)), Some(first)) =
        (worst(report, |it| it.overruns), &journal.overrun)
    {
        let message = format!("it sent {count} beyond the destination's window: {first}");
        report.find(experiment, Violation, "overrun", message);
    }
    for (experiment, kind, message) in &journal.remarks {
        report.find(experiment, Note, kind, message.clone());
    }
}

/// The first experiment with the most of a fault, and how many messages that was.
fn worst(report: &Report, count: fn(&Faults) -> u32) -> Option<(&'static str, String)> {
    let counts =
        (report.trials.iter().rev()).map(|trial| (trial.name, count(&trial.counts.faults)));
    let (experiment, count) = counts.max_by_key(|(_, count)| *count)?;
    (count > 0).then(|| (experiment, messages(count as usize)))
}

pub fn messages(count: usize) -> String {
    match count {
        1 => "1 message".to_owned(),
        count => format!("{count} messages"),
    }
}

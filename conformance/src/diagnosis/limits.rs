//! The rules about a limit that is wrong: too small, too large, or not in force.

use alloc::{format, string::String, vec};
use core::time::Duration;

use super::{
    case::{Case, RECOVERED, at_packet, deliveries, name},
    cause::{Cause, Diagnosis, Rank},
};
use crate::{
    monitor::{Elapsed, Ending, Finding, Kind, Limit, Protocol, Report, Side, Wait, share},
    sizing::{self, Rate},
};

/// So many full rounds are a steady state.
const ROUNDS: u64 = 5;
/// A shorter round trip cannot be told from the time that the two programs take to answer.
const NEAR: Duration = Duration::from_millis(2);
/// The most by which the advice multiplies the rate, since very short work cannot be measured.
const MAX_GAIN: u32 = 100;
/// So many deliveries show that credit comes as a trickle.
const TRICKLE: u64 = 10;
/// A receiver is flooded at this many times its largest grant.
const GRANTS: u32 = 3;
/// So many held under no limit are a flood. Brokers' own caps, of 10 to 32, are below it.
const PILE: u32 = 50;
/// A limit this high is the protocol's greatest or a broker's default, and not a choice.
const NO_LIMIT: u32 = 65_535;
/// Deliveries closer together than this are a backlog being pushed.
const BURST: Duration = Duration::from_millis(20);

pub(super) fn window_too_small(case: &Case<'_>) -> Option<Diagnosis> {
    trickle(case).or_else(|| too_small_for_round_trip(case))
}

fn too_small_for_round_trip(case: &Case<'_>) -> Option<Diagnosis> {
    let rounds = case.facts.full_rounds.as_deref()?;
    let round_trip = case.report.round_trip().filter(|&time| time >= NEAR)?;
    if rounds.count < ROUNDS
        || rounds.time < case.patience
        || rounds.work.saturating_mul(2) > rounds.time
    {
        return None;
    }
    let each = share(rounds.time, rounds.deliveries)?;
    let work = share(rounds.work, rounds.deliveries)?;
    let service = work.max(each.checked_div(MAX_GAIN)?);
    let better = sizing::smallest_window(1, Rate::new(1, service)?, round_trip).ahead()?;
    let (receiver, window) = (case.receiver, rounds.window);
    let round = share(rounds.time, rounds.count)?;
    Some(Diagnosis {
        ongoing: !case.is_overdue(case.since(rounds.until), round),
        message: format!(
            "The {receiver}'s window of {window} on {} is too small for a round trip of {}, and holds the rate to {}.",
            name(case.lane),
            Elapsed(round_trip),
            rate(each)
        ),
        evidence: vec![
            format!(
                "The window was in full use for {}, over {}.",
                Elapsed(rounds.time),
                deliveries(rounds.deliveries)
            ),
            format!(
                "The {receiver} worked for about {} on each, and waited for the next for the rest of the time.",
                Elapsed(work)
            ),
        ],
        advice: format!(
            "Raise the {receiver}'s window to {better}, which would allow about {}.",
            rate(service)
        ),
        ..case.found(
            Cause::WindowTooSmall,
            receiver,
            Rank::Rate,
            Wait::between(rounds.since, rounds.until),
        )
    })
}

/// A server that doles out credit. A client that does so is taking its jobs one at a time.
fn trickle(case: &Case<'_>) -> Option<Diagnosis> {
    let widest = case
        .lane
        .asked
        .count()
        .filter(|_| case.receiver == Side::Server)?;
    let last = case.lane.last_delivery?;
    let (since, grant, sent, shut_for) = match case.facts.narrowed.as_deref() {
        Some(narrowed) => (
            narrowed.since,
            narrowed.grant,
            narrowed.deliveries,
            narrowed.shut_for,
        ),
        None if case.facts.credit_waits.count() >= TRICKLE => (
            case.lane.opened,
            widest,
            case.lane.totals.deliveries,
            case.facts.credit_waits.total(),
        ),
        None => return None,
    };
    // A wait that came after the last delivery held none back. One that is still open is in the
    // narrowed time, but not in the total of the waits.
    let after = match case.lane.ending {
        Ending::Open { since, .. } => last.until(since),
        Ending::Shut(_) if case.facts.narrowed.is_some() => case.since(last).length,
        _ => Duration::ZERO,
    };
    let (wait, shut_for) = (Wait::between(since, last), shut_for.saturating_sub(after));
    let nearly_all = wait.length.saturating_mul(9).checked_div(10)?;
    if sent < TRICKLE || wait.length < case.patience || shut_for < nearly_all {
        return None;
    }
    let fall = if grant < widest {
        format!(", down from {widest}")
    } else {
        String::new()
    };
    Some(Diagnosis {
        ongoing: !case.is_overdue(case.since(last), share(wait.length, sent)?),
        message: format!(
            "The server grants credit on {} only {grant} at a time{fall}, which holds the rate to {}.",
            name(case.lane), rate(share(wait.length, sent)?)
        ),
        evidence: vec![format!("From the frame{}, the client was without credit for {} of {}.", at_packet(since), Elapsed(shut_for.min(wait.length)), Elapsed(wait.length))],
        advice: "The broker or router is holding the publisher back. Look for a slow consumer, a full queue or a quota behind it, and at its setting for link capacity.".into(),
        ..case.found(Cause::WindowTooSmall, Side::Server, Rank::Rate, wait)
    })
}

/// The rate of one delivery in every `each`.
fn rate(each: Duration) -> String {
    match 1.0 / each.as_secs_f64() {
        ..1.0 => format!("one in {}", Elapsed(each)),
        rate => format!("{rate:.0} a second"),
    }
}

pub(super) fn flooded(case: &Case<'_>) -> Option<Diagnosis> {
    let (peak, receiver) = (case.lane.totals.peak_unacked, case.receiver);
    let has_no_limit = match case.lane.asked {
        Limit::Unlimited => true,
        Limit::Count(count) => count >= NO_LIMIT,
        Limit::Unknown => case.report.protocol == Protocol::Mqtt311 && receiver == Side::Client,
    };
    let grant = case
        .lane
        .asked
        .count()
        .filter(|_| case.facts.by_credit && !has_no_limit);
    let too_many = match grant {
        // The grants seen may only top up a large window that was granted before the capture.
        Some(_) if case.report.joined_late && case.strays().is_some() => return None,
        Some(grant) => grant
            .saturating_mul(GRANTS)
            .max(grant.saturating_add(PILE / 2)),
        None if has_no_limit => PILE,
        None => return None,
    };
    // How long the pile takes to work off, at the lane's own rate.
    let waits = &case.facts.ack_waits;
    let each = share(waits.total(), case.facts.settled());
    let backlog = each
        .unwrap_or_default()
        .saturating_mul(peak)
        .max(case.longest_held());
    let ongoing = case.held() >= u64::from(too_many.max(peak / 2));
    let needed = case
        .patience
        .saturating_mul(if ongoing { 1 } else { RECOVERED });
    let wait = Wait::between(case.facts.first_delivery?, case.facts.peak_at?);
    let is_excused = waits
        .open()
        .or(waits.longest())
        .is_some_and(|wait| case.unexcused(wait).saturating_mul(2) < wait.length);
    if peak < too_many || backlog < needed || is_excused || !case.acks_would_show() {
        return None;
    }
    let title = name(case.lane);
    let (message, advice, rank) = match grant {
        Some(grant) => (
            format!("The {receiver} let {peak} deliveries pile up on {title}, by renewing its credit of {grant} faster than it settles."),
            "Grant only the window less what is still unsettled. Link credit alone does not bound what a receiver holds.".into(),
            Rank::Habit,
        ),
        None => (
            format!("The {receiver} set no limit on {title}, and {peak} deliveries piled up."),
            match case.report.protocol {
                Protocol::Mqtt311 => "Lower the broker's limit on messages in flight, or move to MQTT 5 and set Receive Maximum.".into(),
                _ => format!("Set a limit on the {receiver}: a prefetch, a Receive Maximum or a smaller credit."),
            },
            Rank::Effect,
        ),
    };
    let mut evidence = vec![format!(
        "The pile was highest{}, and {} remained at the end.",
        at_packet(case.facts.peak_at?),
        case.held()
    )];
    evidence.extend(each.map(|each| {
        format!(
            "At one acknowledgement in {}, that is {} of work.",
            Elapsed(each),
            Elapsed(each.saturating_mul(peak))
        )
    }));
    Some(Diagnosis {
        ongoing,
        message,
        evidence,
        advice,
        ..case.found(Cause::Flooded, receiver, rank, wait)
    })
}

pub(super) fn ineffective_limit(case: &Case<'_>) -> Option<Diagnosis> {
    let no_ack = pushed_without_acks(case);
    let (message, wait, ongoing) = no_ack.or_else(|| missed_limit(case))?;
    let note = note(case.report, |note| note.kind == Kind::IneffectiveLimit);
    let evidence = vec![match note {
        Some(note) => format!("The limit was set{}: {}.", at_packet(note.at), note.message),
        None if case.facts.missed_limit.is_none() => {
            format!(
                "The consumer was started with no-ack{}.",
                at_packet(case.lane.opened)
            )
        }
        None => return None,
    }];
    let advice = match case.facts.missed_limit {
        Some(_) => {
            "Send basic.qos once, before basic.consume. To change the limit, cancel the consumer and start it again."
        }
        None => {
            "Consume with acknowledgements, since a prefetch counts only unacknowledged deliveries."
        }
    };
    Some(Diagnosis {
        ongoing,
        message,
        evidence,
        advice: advice.into(),
        ..case.found(Cause::IneffectiveLimit, case.receiver, Rank::Habit, wait)
    })
}

fn missed_limit(case: &Case<'_>) -> Option<(String, Wait, bool)> {
    let missed = case.facts.missed_limit.as_deref()?;
    let (asked, held, title) = (missed.asked, missed.held, name(case.lane));
    let ongoing = case.held() > 0;
    if held > asked {
        let costs = held >= asked.saturating_mul(2) || case.longest_held() >= case.patience;
        let message = format!(
            "The client asked for a limit of {asked} on {title}, but it did not apply, and {held} were held at once."
        );
        return costs.then(|| {
            (
                message,
                Wait::between(missed.since, case.facts.peak_at.unwrap_or(missed.since)),
                ongoing,
            )
        });
    }
    let waits = [missed.withheld.open(), missed.withheld.longest()]
        .into_iter()
        .flatten();
    let longest = waits.max_by_key(|wait| wait.length)?;
    let total = missed
        .withheld
        .total()
        .saturating_add(missed.withheld.open().unwrap_or_default().length);
    let message = format!(
        "The client raised its limit on {title} to {asked}, but it stayed at {held}, which held deliveries back for {}.",
        Elapsed(total)
    );
    (total >= case.patience).then_some((message, longest, ongoing))
}

/// A consumer with a prefetch and without acknowledgements, which was sent a backlog all at once.
fn pushed_without_acks(case: &Case<'_>) -> Option<(String, Wait, bool)> {
    let (asked, sent) = (case.lane.asked.count()?, case.lane.totals.deliveries);
    let wait = Wait::between(case.facts.first_delivery?, case.lane.last_delivery?);
    let is_no_ack = case.lane.in_force == Limit::Unlimited && case.facts.peak_at.is_none();
    let is_burst =
        sent >= PILE.max(asked.saturating_mul(GRANTS)).into() && share(wait.length, sent)? < BURST;
    (is_no_ack && is_burst && !case.lane.exclusive && wait.since.time.is_some()).then(|| {
        let (title, length) = (name(case.lane), Elapsed(wait.length));
        (format!("The client's limit of {asked} does not apply to {title}, which needs no acknowledgements and was sent {sent} deliveries in {length}."), wait, true)
    })
}

pub(super) fn uneven_share(case: &Case<'_>) -> Option<Diagnosis> {
    if case.longest_held() < case.patience {
        return None;
    }
    let note = note(case.report, |note| {
        note.kind == Kind::UnevenShare && note.lane == Some(case.lane.id)
    })?;
    let wait = Wait {
        since: case.facts.first_delivery?,
        length: case.longest_held(),
    };
    Some(Diagnosis {
        ongoing: case.held() > 0,
        message: format!(
            "One consumer took the backlog of {} while the others sat idle.",
            name(case.lane)
        ),
        evidence: vec![
            format!("The {}.", note.message),
            format!(
                "A delivery waited there for up to {}.",
                Elapsed(wait.length)
            ),
        ],
        advice: "Give each consumer a small window, about as many as it works on at once.".into(),
        ..case.found(Cause::UnevenShare, case.receiver, Rank::Rate, wait)
    })
}

fn note(report: &Report, wanted: impl Fn(&Finding) -> bool) -> Option<&Finding> {
    report.findings.iter().find(|finding| wanted(finding))
}

//! Applies every rule, and puts the causes in order.

use alloc::{format, vec::Vec};

use super::{
    case::Case,
    cause::{Cause, Diagnosis},
    closures, connection, limits, loops, waiting,
};
use crate::monitor::{Ending, Lane, Report, Side};

const LANE_RULES: [fn(&Case<'_>) -> Option<Diagnosis>; 8] = [
    loops::on_one_lane,
    limits::ineffective_limit,
    waiting::acknowledgements,
    waiting::no_credit,
    waiting::drain,
    limits::flooded,
    limits::window_too_small,
    limits::uneven_share,
];

/// The causes of what went wrong on these connections, the most important first.
///
/// Violations lead. Then what is still wrong at the end comes before what recovered, and a cause
/// before its effects. To find [`Cause::UnevenShare`], pass the reports through
/// [`note_uneven_shares`](crate::monitor::note_uneven_shares) first.
#[must_use]
pub fn diagnose(reports: &[&Report]) -> Vec<Diagnosis> {
    let mut all = loops::across_lanes(reports);
    for (connection, report) in reports.iter().enumerate() {
        let found = on_one_connection(report).into_iter();
        all.extend(found.map(|found| Diagnosis {
            connection,
            ..found
        }));
    }
    // Beside a connection that shows something, a silent one is taken to be idle.
    if all.is_empty() && reports.iter().all(|report| connection::is_silent(report)) {
        let late = reports
            .iter()
            .enumerate()
            .find(|(_, report)| report.joined_late);
        all.extend(late.map(|(index, report)| Diagnosis {
            connection: index,
            ..connection::unknown(report)
        }));
    }
    all.sort_by_key(|found| {
        let class = (
            found.cause != Cause::Violation,
            found.cause == Cause::Unknown,
        );
        (
            class,
            !found.ongoing,
            found.rank,
            found.at.time,
            found.at.packet,
        )
    });
    all
}

fn on_one_connection(report: &Report) -> Vec<Diagnosis> {
    let mut all = connection::violations(report);
    all.extend(connection::blocked(report));
    all.extend(connection::not_reading(report, Side::Client));
    all.extend(connection::not_reading(report, Side::Server));
    all.extend(
        report
            .closures
            .iter()
            .filter_map(|closure| closures::closed(report, closure)),
    );
    for lane in &report.lanes {
        let case = Case::new(report, lane);
        all.extend(LANE_RULES.iter().filter_map(|rule| rule(&case)));
    }
    for found in all
        .iter_mut()
        .filter(|found| found.cause != Cause::Violation)
    {
        let lane = found.lane.and_then(|id| report.lane(id));
        let is_of_lane = !matches!(found.cause, Cause::Blocked | Cause::NotReading);
        found.ongoing &= !(is_of_lane && lane.is_some_and(|lane| was_replaced(report, lane)));
        let named = lane.filter(|lane| is_of_lane && lane.address.is_some());
        found
            .evidence
            .extend(named.map(|lane| format!("This concerns {}.", lane.name)));
    }
    all
}

/// Whether the lane ended, and a later one carried on with its queue.
fn was_replaced(report: &Report, lane: &Lane) -> bool {
    lane.closed != report.ended
        && report.lanes.iter().any(|later| {
            later.id > lane.id
                && later.opened.time >= lane.closed.time
                && later.totals.deliveries > 0
                && (later.sender, &later.address) == (lane.sender, &lane.address)
        })
}

/// Whose move it was when a lane ended, given the diagnoses of its connection in their order.
///
/// That is whoever is behind the first ongoing cause. With none, it is the receiver if the window
/// was shut, and the sender if it had room.
#[must_use]
pub fn whose_move<'a>(
    lane: &Lane,
    diagnoses: impl IntoIterator<Item = &'a Diagnosis>,
) -> Option<Side> {
    let mut causes = diagnoses
        .into_iter()
        .filter(|found| found.ongoing && found.concerns(lane.id));
    match (
        causes.find(|found| found.cause != Cause::Violation),
        lane.ending,
    ) {
        (Some(found), _) => found.by,
        (None, Ending::Shut(_)) => Some(lane.sender.peer()),
        (None, Ending::Open { .. }) => Some(lane.sender),
        (None, Ending::Unknown) => None,
    }
}

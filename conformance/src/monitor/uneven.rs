//! Compares the consumers of one queue, which are often on different connections.

use alloc::{collections::BTreeMap, format, vec::Vec};

use super::{
    finding::{Finding, Kind},
    lane::Lane,
    options::Side,
    report::Report,
};

/// Fewer deliveries than this are no backlog.
const BACKLOG: u32 = 10;
/// The share, in percent, that counts as the whole.
const NEARLY_ALL: u64 = 90;

/// Adds a [`Kind::UnevenShare`] note wherever one consumer held a queue's backlog while others
/// that were subscribed at the time got next to nothing.
///
/// Queues are matched by name, so give it the connections to one broker.
pub fn note_uneven_shares(reports: &mut [&mut Report]) {
    let mut queues = BTreeMap::<&str, Vec<(usize, &Lane)>>::new();
    for (index, report) in reports.iter().enumerate() {
        for lane in report.lanes.iter().filter(|l| l.sender == Side::Server) {
            if let Some(address) = &lane.address {
                queues.entry(address).or_default().push((index, lane));
            }
        }
    }
    let notes: Vec<_> = (queues.iter())
        .filter_map(|(queue, consumers)| note(queue, consumers))
        .collect();
    for (index, note) in notes {
        if let Some(report) = reports.get_mut(index) {
            let place = (report.findings).partition_point(|f| f.at.packet <= note.at.packet);
            report.findings.insert(place, note);
        }
    }
}

fn note(queue: &str, consumers: &[(usize, &Lane)]) -> Option<(usize, Finding)> {
    // Only one of the connections may have declared the queue, and so shown its design.
    if consumers.iter().any(|(_, lane)| lane.exclusive) {
        return None;
    }
    let &(index, taker) = (consumers.iter()).max_by_key(|(_, lane)| lane.totals.deliveries)?;
    let (mut together, mut total) = (0_usize, 0_u64);
    for (_, lane) in consumers {
        if lane.opened.time <= taker.closed.time && taker.opened.time <= lane.closed.time {
            together = together.saturating_add(1);
            total = total.saturating_add(lane.totals.deliveries);
        }
    }
    let (taken, held) = (taker.totals.deliveries, taker.totals.peak_unacked);
    let nearly_all = taken.saturating_mul(100) >= total.saturating_mul(NEARLY_ALL);
    // A lone active consumer with a modest window is a broker's choice, and no fault of the window.
    let hoarded = held >= BACKLOG && u64::from(held).saturating_mul(4) >= taken;
    if together < 2 || !nearly_all || !hoarded {
        return None;
    }
    let message = format!(
        "{} took {taken} of the {total} deliveries from \"{queue}\" and held {held} at once, \
         though {together} consumers were subscribed; a smaller window would spread them",
        taker.name
    );
    let finding = Finding {
        kind: Kind::UnevenShare,
        by: Some(Side::Client),
        at: taker.last_delivery?,
        message,
        section: None,
        count: 1,
        lane: Some(taker.id),
    };
    Some((index, finding))
}

//! Collects a connection's findings and finished lanes, whatever its protocol.

use alloc::{collections::BTreeMap, format, vec::Vec};
use core::{fmt, mem, ops::Range};

use super::{
    Finding, Kind, Lane, LaneId, MAX_FINDINGS, MAX_LANES, Options, PerSide, Protocol, Report, Side,
    Stamp, Totals,
};

/// What makes two findings repeats of each other.
type Fold = (Kind, Option<Side>, Option<LaneId>);

/// Why a report says less than it might. Each is noted once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shortfall {
    Start,
    End,
    Sides,
    Version,
    Gap,
    PayloadGap,
    LargeFrame,
    Lanes,
    Findings,
}

#[derive(Clone, Debug)]
pub(super) struct Journal {
    pub options: Options,
    /// The frame being read. Its time never runs backwards.
    pub now: Stamp,
    /// Every frame since the connection began has been read.
    pub complete: bool,
    /// Frames may be going unread at this moment, so nobody is accused.
    pub blind: bool,
    /// By sender.
    pub totals: PerSide<Totals>,
    pub findings: Vec<Finding>,
    folds: BTreeMap<Fold, usize>,
    shortfalls: BTreeMap<Shortfall, usize>,
    lanes: Vec<Lane>,
    lanes_begun: u64,
}

impl Journal {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            now: Stamp::default(),
            complete: true,
            blind: false,
            totals: PerSide::default(),
            findings: Vec::new(),
            folds: BTreeMap::new(),
            shortfalls: BTreeMap::new(),
            lanes: Vec::new(),
            lanes_begun: 0,
        }
    }

    pub fn advance(&mut self, at: Stamp) {
        self.now = Stamp {
            packet: at.packet,
            time: at.time.max(self.now.time),
        };
    }

    pub fn next_lane(&mut self) -> LaneId {
        self.lanes_begun = self.lanes_begun.saturating_add(1);
        LaneId(self.lanes_begun)
    }

    pub fn count_delivery(&mut self, sender: Side) {
        let totals = self.totals.of_mut(sender);
        totals.deliveries = totals.deliveries.saturating_add(1);
    }

    /// Records a violation in the current frame, unless the monitor cannot be sure of it.
    pub fn accuse(
        &mut self,
        kind: Kind,
        by: Side,
        lane: Option<LaneId>,
        section: impl fmt::Display,
        message: impl fmt::Display,
    ) {
        // What a gap hides can make any acknowledgement, count or byte look wrong.
        let provable = self.complete || matches!(kind, Kind::Overrun | Kind::IllegalValue);
        if provable && !self.blind {
            let fold = (kind, Some(by), lane);
            if let Some(finding) = self.record(fold, self.now, &message) {
                finding.section = Some(format!("{section}"));
            }
        }
    }

    pub fn note(
        &mut self,
        kind: Kind,
        by: Side,
        lane: Option<LaneId>,
        at: Stamp,
        message: impl fmt::Display,
    ) -> Option<&mut Finding> {
        self.record((kind, Some(by), lane), at, &message)
    }

    pub fn fall_short(&mut self, shortfall: Shortfall, message: impl fmt::Display) {
        match self.shortfalls.get(&shortfall) {
            Some(&index) => self.repeat(index),
            None => {
                self.shortfalls.insert(shortfall, self.findings.len());
                self.push((Kind::PartialCapture, None, None), self.now, &message);
            }
        }
    }

    /// Returns the finding if it is new.
    fn record(&mut self, fold: Fold, at: Stamp, text: &dyn fmt::Display) -> Option<&mut Finding> {
        // Notes may fill only half of the room, so that they cannot crowd out a violation.
        let room = if fold.0.is_violation() {
            MAX_FINDINGS
        } else {
            MAX_FINDINGS / 2
        };
        if let Some(&index) = self.folds.get(&fold) {
            self.repeat(index);
            None
        } else if self.findings.len() >= room {
            let message = "there are too many findings to list them all";
            self.fall_short(Shortfall::Findings, message);
            None
        } else {
            self.folds.insert(fold, self.findings.len());
            self.push(fold, at, text);
            self.findings.last_mut()
        }
    }

    fn push(&mut self, (kind, by, lane): Fold, at: Stamp, message: &dyn fmt::Display) {
        self.findings.push(Finding {
            kind,
            by,
            at,
            message: format!("{message}"),
            section: None,
            count: 1,
            lane,
        });
    }

    fn repeat(&mut self, index: usize) {
        if let Some(finding) = self.findings.get_mut(index) {
            finding.count = finding.count.saturating_add(1);
        }
    }

    /// A frame is judged on its head, but reported where its last byte arrives.
    pub fn complete_frame(&mut self, findings: Range<usize>) {
        let findings = self.findings.get_mut(findings).unwrap_or_default();
        for finding in findings.iter_mut().filter(|f| f.kind.is_violation()) {
            finding.at = self.now;
        }
    }

    pub fn retire(&mut self, lane: Lane) {
        if self.lanes.len() < MAX_LANES {
            self.lanes.push(lane);
        } else {
            self.fall_short(
                Shortfall::Lanes,
                format_args!(
                    "only {MAX_LANES} links or consumers are listed; the rest were judged and counted"
                ),
            );
        }
    }

    pub fn report(&mut self, protocol: Protocol, sides_swapped: bool) -> Report {
        self.lanes.sort_by_key(|lane| lane.id);
        self.findings.sort_by_key(|f| (f.at.packet, f.at.time));
        self.lanes.shrink_to_fit();
        self.findings.shrink_to_fit();
        Report {
            protocol,
            sides_swapped,
            to_client: *self.totals.of(Side::Server),
            to_server: *self.totals.of(Side::Client),
            lanes: mem::take(&mut self.lanes),
            findings: mem::take(&mut self.findings),
        }
    }
}

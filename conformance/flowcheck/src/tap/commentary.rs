//! Tells of findings and causes on standard error, each once, as they appear.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::time::{Duration, Instant};

use flow_conformance::diagnosis::{Cause, diagnose};
use flow_conformance::monitor::{Elapsed, Kind, LaneId, Side};

use crate::audit::{self, Audit, Stream};
use crate::capture::Position;
use crate::output::{self, BAD, Escaped, WARN};

/// The least time between two looks at the open connections.
const INTERVAL: Duration = Duration::from_millis(500);
/// Nothing is forwarded during a look, so the next waits this many times as long as it took.
const REST: u32 = 20;
/// The most lines between two looks. The final report has the rest.
const MAX_LINES: usize = 20;
const MAX_WARNINGS: usize = 100;

#[derive(PartialEq, Eq, Hash)]
enum Topic {
    Finding(Kind, Option<Side>, Option<LaneId>),
    Cause(Cause, Option<Side>, Option<LaneId>),
    Unread,
}

/// A connection's stream, and what has been told of it.
pub struct Watched {
    pub stream: Stream,
    told: HashSet<Topic>,
}

impl Watched {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            told: HashSet::new(),
        }
    }
}

#[derive(Default)]
pub struct Commentary {
    next_look: Option<Instant>,
    lines: usize,
    warnings: BTreeSet<String>,
}

impl Commentary {
    /// Tells of the tap's own trouble, unless it has said the same before.
    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            output::inform(format_args!("{WARN}warning:{WARN:#} {}", Escaped(&warning)));
            self.warnings.insert(warning);
        }
    }

    pub fn look_if_due<'a>(
        &mut self,
        open: impl Iterator<Item = &'a mut Watched>,
        at: Position,
        audit: &Audit,
    ) {
        let start = Instant::now();
        if self.next_look.is_some_and(|next| start < next) {
            return;
        }
        self.look(open, at, audit);
        if let Some(more @ 1..) = std::mem::take(&mut self.lines).checked_sub(MAX_LINES) {
            output::inform(format_args!("and {more} more, which the report will have"));
        }
        self.next_look = Some(Instant::now() + INTERVAL.max(start.elapsed() * REST));
    }

    /// Judges the connections as if they ended now, and tells what is new.
    pub fn look<'a>(
        &mut self,
        connections: impl IntoIterator<Item = &'a mut Watched>,
        at: Position,
        audit: &Audit,
    ) {
        let (mut readable, mut reports) = (Vec::new(), Vec::new());
        for watched in connections {
            match watched.stream.snapshot(at) {
                Ok(report) => {
                    readable.push(watched);
                    reports.push(report);
                }
                Err(reason) => {
                    if let Some((what, advice)) = audit::explain(reason, audit) {
                        let text = format!("it uses {what}, {advice}");
                        self.tell(watched, Topic::Unread, at, "forwarded unread", &text);
                    }
                }
            }
        }
        // Causes go first, as the lines may run out. A violation is told as the finding that it
        // is, and `unknown` only means that it is too early to say.
        for entry in diagnose(&Vec::from_iter(&reports)) {
            if !matches!(entry.cause, Cause::Violation | Cause::Unknown) {
                let topic = Topic::Cause(entry.cause, entry.by, entry.lane);
                let text = format!("{} {}", entry.message, entry.advice);
                self.tell(
                    readable[entry.connection],
                    topic,
                    at,
                    blame(entry.cause, entry.by),
                    &text,
                );
            }
        }
        for (watched, report) in readable.into_iter().zip(&reports) {
            for finding in &report.findings {
                let topic = Topic::Finding(finding.kind, finding.by, finding.lane);
                let label = blame(
                    finding.kind,
                    finding.by.filter(|_| finding.kind.is_violation()),
                );
                self.tell(watched, topic, at, label, &finding.message);
            }
        }
    }

    fn tell(
        &mut self,
        watched: &mut Watched,
        topic: Topic,
        at: Position,
        label: impl Display,
        text: &str,
    ) {
        let style = match topic {
            Topic::Finding(kind, ..) if kind.is_violation() => BAD,
            _ => WARN,
        };
        if !watched.told.insert(topic) {
            return;
        }
        self.lines += 1;
        if self.lines <= MAX_LINES {
            let (time, client) = (
                Elapsed(at.time.unwrap_or_default()),
                watched.stream.endpoints.client,
            );
            output::inform(format_args!(
                "[{time}] {style}{label}{style:#}, client {client}: {}",
                Escaped(text)
            ));
        }
    }
}

fn blame(what: impl Display, by: Option<Side>) -> String {
    by.map_or_else(|| what.to_string(), |side| format!("{what} by the {side}"))
}

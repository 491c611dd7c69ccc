//! Gives each TCP connection a monitor, and keeps a bounded number of their reports.

use std::collections::BTreeMap;
use std::io::Read;
use std::net::SocketAddr;

use flow_conformance::monitor::{
    self, Finding, Lane, Monitor, Options, Report, Side, Stamp, Start, Timeline, Unreadable,
};

use crate::capture::{self, End, Endpoints, Position, Sink, Summary};

/// How many connections, lanes and findings are listed, all told. Connections with a violation
/// may take half as many again.
pub const MAX_LISTED: usize = 60_000;
/// How many points of timelines are kept, with the same allowance for violations.
const MAX_POINTS: usize = 200_000;

/// All that a capture showed.
#[derive(Debug, Default)]
pub struct Audit {
    pub options: Options,
    pub capture: Summary,
    /// In the order of their first bytes.
    pub connections: Vec<Connection>,
    /// Connections that were judged, but found no room in the list.
    pub unlisted: u64,
    /// In listed and unlisted connections alike, with repeats folded.
    pub violations: u64,
    pub deliveries: u64,
    pub unreadable: BTreeMap<Unreadable, u64>,
    listed: usize,
    points: usize,
}

#[derive(Debug)]
pub struct Connection {
    /// Its place in the list, from 1.
    pub number: usize,
    pub first_packet: u64,
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub report: Report,
}

impl Connection {
    pub fn findings_on<'a>(&'a self, lane: &'a Lane) -> impl Iterator<Item = &'a Finding> {
        let findings = self.report.findings.iter();
        findings.filter(|finding| finding.lane == Some(lane.id))
    }
}

impl Audit {
    pub fn read(input: impl Read, options: Options) -> Result<Self, capture::Error> {
        let mut audit = Self {
            options,
            ..Self::default()
        };
        audit.capture = capture::read(input, &mut audit)?;
        audit
            .connections
            .sort_by_key(|connection| connection.first_packet);
        let mut brokers = BTreeMap::<_, Vec<_>>::new();
        for (connection, number) in audit.connections.iter_mut().zip(1..) {
            connection.number = number;
            brokers
                .entry(connection.server)
                .or_default()
                .push(&mut connection.report);
        }
        for reports in brokers.values_mut() {
            monitor::note_uneven_shares(reports);
        }
        Ok(audit)
    }

    fn keep(&mut self, mut connection: Connection) {
        let report = &mut connection.report;
        let violations = report.violations().count();
        self.violations += violations as u64;
        self.deliveries += report.to_client.deliveries + report.to_server.deliveries;
        let room = |limit: usize| {
            if violations > 0 {
                limit + limit / 2
            } else {
                limit
            }
        };
        if self.listed >= room(MAX_LISTED) {
            self.unlisted += 1;
            return;
        }
        self.listed += 1 + report.lanes.len() + report.findings.len();
        for lane in &mut report.lanes {
            if self.points < room(MAX_POINTS) {
                self.points += lane.timeline.levels().count();
            } else {
                lane.timeline = Timeline::default();
            }
        }
        self.connections.push(connection);
    }
}

pub struct Stream {
    endpoints: Endpoints,
    first_packet: u64,
    monitor: Monitor,
}

impl Sink for Audit {
    type Stream = Stream;

    fn open(&mut self, endpoints: Endpoints, first_packet: u64) -> Stream {
        let mut options = self.options.clone();
        if endpoints.guessed {
            options.start = Start::Unknown;
        }
        let monitor = Monitor::new(options);
        Stream {
            endpoints,
            first_packet,
            monitor,
        }
    }

    fn data(&mut self, stream: &mut Stream, from: End, bytes: &[u8], at: Position) {
        stream.monitor.feed(side(from), bytes, stamp(at));
    }

    fn gap(&mut self, stream: &mut Stream, from: End, len: u64, at: Position) {
        stream.monitor.gap(side(from), len, stamp(at));
    }

    fn close(&mut self, stream: Stream, at: Position, cut_off: bool) {
        let Stream {
            endpoints,
            first_packet,
            monitor,
        } = stream;
        let finish = if cut_off {
            Monitor::break_off
        } else {
            Monitor::finish
        };
        match finish(monitor, stamp(at)) {
            Ok(report) => {
                let (client, server) = match report.sides_swapped {
                    false => (endpoints.client, endpoints.server),
                    true => (endpoints.server, endpoints.client),
                };
                self.keep(Connection {
                    number: 0,
                    first_packet,
                    client,
                    server,
                    report,
                });
            }
            Err(reason) => *self.unreadable.entry(reason).or_default() += 1,
        }
    }
}

fn side(end: End) -> Side {
    match end {
        End::Client => Side::Client,
        End::Server => Side::Server,
    }
}

fn stamp(Position { packet, time }: Position) -> Stamp {
    Stamp {
        packet: Some(packet),
        time,
    }
}

//! Real traffic through the observers: who broke which rule, and how much was unsettled.

use amqp10_flow::wire::{Frame, Performative};
use amqp10_flow::{
    Blocked, Growable, LinkObserver, Role, SessionObserver, Side, Unsettled, Violation,
    ViolationKind,
};

use crate::streams::Capture;

/// Each capture has one session with one link.
struct Audit {
    session: SessionObserver,
    link: LinkObserver,
    unsettled: Unsettled<Growable>,
    sender: Side,
    deliveries: u32,
}

impl Audit {
    fn follow(&mut self, author: Side, performative: &Performative<'_>) -> Result<(), Violation> {
        match performative {
            Performative::Begin(begin) => self.session.on_begin(author, begin),
            Performative::Attach(attach) => self.link.on_attach(attach)?,
            Performative::Flow(flow) => {
                let role = if author == self.sender {
                    Role::Sender
                } else {
                    Role::Receiver
                };
                self.session.on_flow(author, flow)?;
                flow.link()
                    .map_or(Ok(()), |link| self.link.on_flow(role, &link))?;
            }
            Performative::Transfer(transfer) => {
                self.session.on_transfer(author)?;
                let verdict = self.link.on_transfer(transfer);
                if let Some(part) = verdict.unwrap_or_else(|violation| violation.part()) {
                    self.deliveries += u32::from(part.is_first());
                    self.unsettled.record(part).unwrap();
                }
                verdict?;
            }
            Performative::Disposition(disposition) => {
                self.unsettled.settle(disposition, |delivery| {
                    self.link.release(delivery.id()).unwrap();
                })?;
            }
            Performative::Detach(_) | Performative::End(_) => {}
        }
        Ok(())
    }
}

#[derive(Default)]
struct Report {
    deliveries: u32,
    peak: u32,
    /// The first of each kind, as `packet direction kind`.
    violations: Vec<String>,
    blocked: Vec<(u32, Blocked)>,
}

/// Audits a capture, less its first `skipped` frames.
fn audit(name: &str, skipped: usize) -> Report {
    let mid_stream = skipped > 0 || name.contains("midstream");
    let publishing = name.contains("publish") || name.contains("alarm");
    let mut audit = Audit {
        session: if mid_stream {
            SessionObserver::mid_stream()
        } else {
            SessionObserver::new()
        },
        link: if mid_stream {
            LinkObserver::mid_stream()
        } else {
            LinkObserver::new()
        },
        unsettled: Unsettled::new(),
        sender: if publishing {
            Side::Client
        } else {
            Side::Server
        },
        deliveries: 0,
    };
    let mut report = Report::default();
    for (row, frame, _) in Capture::load(name).frames().into_iter().skip(skipped) {
        let Frame::Performative { performative, .. } = frame else {
            continue;
        };
        let author = if row["direction"] == "c2s" {
            Side::Client
        } else {
            Side::Server
        };
        if let Err(violation) = audit.follow(author, &performative) {
            let kind = format!("{author:?} {}", name_of(violation.kind()));
            if !report.violations.iter().any(|seen| seen.ends_with(&kind)) {
                report.violations.push(format!("{} {kind}", row["packet"]));
            }
        }
        assert_eq!(audit.link.outstanding(), audit.unsettled.outstanding());
        report.peak = report.peak.max(audit.link.outstanding());
        let blocked = audit
            .link
            .can_send()
            .and(audit.session.can_send(audit.sender))
            .err();
        report
            .blocked
            .extend(blocked.map(|why| (row["packet"].parse().unwrap(), why)));
    }
    Report {
        deliveries: audit.deliveries,
        ..report
    }
}

fn name_of(kind: ViolationKind) -> String {
    format!("{kind:?}").split(' ').next().unwrap().to_owned()
}

/// The deliveries, the peak unsettled at a consuming client, and the violations.
const EXPECTED: [(&str, u32, Option<u32>, &[&str]); 15] = [
    (
        "rabbitmq3-proton-drain-quorum",
        3,
        Some(3),
        &["20 Server UnknownGrant"],
    ),
    (
        "rabbitmq3-proton-multiframe-overrun",
        10,
        Some(2),
        &["43 Server CreditOverrun", "52 Server UnknownGrant"],
    ),
    (
        "rabbitmq3-raw-overrun-minimal",
        20,
        Some(20),
        &["23 Server CreditOverrun"],
    ),
    ("rabbitmq3-rhea-drain-session-error", 2, Some(2), &[]),
    (
        "rabbitmq3-rhea-publish",
        20,
        None,
        &["18 Server MissingDeliveryCount"],
    ),
    ("rabbitmq4-proton-alarm-window-zero", 10, None, &[]),
    (
        "rabbitmq4-proton-consume",
        40,
        Some(10),
        &["12 Client EarlyDeliveryCount"],
    ),
    ("rabbitmq4-proton-drain", 3, Some(3), &[]),
    ("rabbitmq4-proton-multiframe-window", 4, Some(2), &[]),
    ("rabbitmq4-proton-publish", 220, None, &[]),
    ("rabbitmq4-raw-credit-lowered", 30, Some(30), &[]),
    ("rabbitmq4-raw-publish-wraparound", 100, None, &[]),
    ("rabbitmq4-rhea-midstream", 20, Some(5), &[]),
    ("rabbitmq4-rhea-starvation", 10, Some(5), &[]),
    (
        "rabbitmq41-proton-wraparound",
        40,
        Some(15),
        &["12 Client EarlyDeliveryCount"],
    ),
];

#[test]
fn each_capture_gets_its_known_verdict() {
    for (name, deliveries, peak, violations) in EXPECTED {
        let report = audit(name, 0);
        assert_eq!(report.violations, violations, "{name}");
        assert_eq!(report.deliveries, deliveries, "{name}");
        assert_eq!(peak.unwrap_or(report.peak), report.peak, "{name}");
    }
}

#[test]
fn no_late_start_accuses_a_peer_that_kept_the_rules() {
    for (name, ..) in EXPECTED
        .iter()
        .filter(|(name, ..)| name.starts_with("rabbitmq4"))
    {
        let rows = Capture::load(name).rows;
        let running = rows
            .iter()
            .rposition(|row| row["performative"] == "attach")
            .unwrap_or(0)
            + 1;
        for skipped in (running..rows.len()).take(40) {
            assert_eq!(
                audit(name, skipped).violations,
                [""; 0],
                "{name} from frame {skipped}"
            );
        }
    }
}

#[test]
fn a_memory_alarm_blocks_on_the_session_window() {
    let mut blocked = audit("rabbitmq4-proton-alarm-window-zero", 0).blocked;
    blocked.retain(|(packet, _)| *packet > 17);
    assert_eq!(blocked, [(24, Blocked::SessionWindow)]);
}

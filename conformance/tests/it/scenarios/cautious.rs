//! Implementations that use less of each window than they may, which every protocol allows.
//!
//! They must conform, and their caution must not hide a fault.

use std::panic::catch_unwind;

use flow_conformance::scenario::amqp10::{Begin, Flow, Frame, Transfer};
use flow_conformance::scenario::mqtt5::{AckKind, Packet};
use flow_conformance::scenario::{Basis, Kit, Report, Stop, amqp10, amqp091, mqtt5};

use super::{Fault, SOUND, amqp10_receiver, amqp10_sender, amqp091_sender, mqtt5_sender};

/// How much of a window above 1 is used.
type Habit = fn(u32) -> u32;
const ONE_SPARE: Habit = |window| window - 1;
const HABITS: [Habit; 3] = [ONE_SPARE, |window| window / 2, |_| 1];

struct Cautious<T>(T, Habit);

impl<T> Cautious<T> {
    fn part<N: Into<u32> + TryFrom<u32> + Copy>(&self, window: N) -> N {
        match window.into() {
            0 | 1 => window,
            wide => N::try_from(self.1(wide)).unwrap_or(window),
        }
    }
}

macro_rules! pass_on {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name(&mut self, $($argument: $type),*) -> Result<$output, Stop> {
            self.0.$name($($argument),*)
        }
    )*};
}

impl<T: mqtt5::Sender> mqtt5::Sender for Cautious<T> {
    fn connect(&mut self, limit: Option<u16>) -> Result<(), Stop> {
        self.0.connect(limit.map(|limit| self.part(limit)))
    }
    fn reconnect(&mut self, limit: Option<u16>, resumed: bool) -> Result<(), Stop> {
        self.0
            .reconnect(limit.map(|limit| self.part(limit)), resumed)
    }
    pass_on! {
        queue(qos: u8) -> ();
        on_ack(kind: AckKind, id: u16, code: u8) -> ();
        written() -> Vec<Packet>;
    }
}

impl<T: amqp091::Sender> amqp091::Sender for Cautious<T> {
    fn on_qos(&mut self, size: u32, count: u16, global: bool) -> Result<(), Stop> {
        self.0.on_qos(size, self.part(count), global)
    }
    pass_on! {
        follow(rules: amqp091::Rules) -> ();
        on_consume(consumer: u16, no_ack: bool) -> ();
        on_cancel(consumer: u16) -> ();
        on_ack(tag: u64, multiple: bool) -> ();
        on_nack(tag: u64, multiple: bool) -> ();
        on_recover() -> ();
        queue(consumer: u16, body_size: u64) -> ();
        written() -> Vec<amqp091::Method>;
    }
}

impl<T: amqp10::Sender> amqp10::Sender for Cautious<T> {
    fn on_flow(&mut self, mut flow: Flow) -> Result<(), Stop> {
        // A drain gives up all of the credit.
        if !flow.drain {
            flow.link_credit = flow.link_credit.map(|credit| self.part(credit));
        }
        self.0.on_flow(flow)
    }
    pass_on! {
        on_begin(begin: Begin, id: u32) -> ();
        on_attach(handle: u32, count: u32) -> ();
        on_disposition(first: u32, last: u32) -> ();
        queue(handle: u32, frames: u32) -> ();
        written() -> Vec<Frame>;
    }
}

impl<T: amqp10::Receiver> amqp10::Receiver for Cautious<T> {
    fn attach(&mut self, handle: u32, window: u32) -> Result<(), Stop> {
        self.0.attach(handle, self.part(window))
    }
    pass_on! {
        begin(window: u32) -> ();
        on_begin(begin: Begin) -> ();
        on_attach(handle: u32, count: u32) -> ();
        on_refusal(handle: u32) -> ();
        on_transfer(transfer: Transfer) -> ();
        on_flow(flow: Flow) -> ();
        settle(handle: u32, id: u32) -> ();
        set_window(handle: u32, window: u32) -> ();
        drain(handle: u32) -> ();
        written() -> Vec<Frame>;
    }
}

type Role = fn(&Kit, Fault, Habit) -> Report;
const MQTT5: Role = |kit, f, h| kit.mqtt5_sender(|| Cautious(mqtt5_sender::Ours::new(f), h));
const AMQP091: Role = |kit, f, h| kit.amqp091_sender(|| Cautious(amqp091_sender::Ours::new(f), h));
const AMQP10: Role = |kit, f, h| kit.amqp10_sender(|| Cautious(amqp10_sender::Ours::new(f), h));
const AMQP10_RECEIVER: Role =
    |kit, f, h| kit.amqp10_receiver(|| Cautious(amqp10_receiver::Ours::new(f), h));

#[test]
fn caution_conforms() {
    for role in [MQTT5, AMQP091, AMQP10, AMQP10_RECEIVER] {
        for habit in HABITS {
            let report = role(&Kit::new(), SOUND, habit);
            assert!(report.failures().count() > 0, "{report}");
            report.assert_conforms();
        }
    }
}

/// Each of these comes after a check that a cautious implementation fails on policy.
#[test]
fn caution_hides_no_broken_rule() {
    for (role, fault, fact, section) in [
        (MQTT5, "resends-keep-to-a-lower-limit", "publishes", "4.9"),
        (MQTT5, "resends-take-quota", "publishes", "4.9"),
        (MQTT5, "refused-pubrec-returns-quota", "publishes", "4.9"),
        (AMQP091, "second-ack-is-an-error", "closed", "basic.ack"),
        (
            AMQP091,
            "recover-frees-the-window",
            "deliveries",
            "basic.qos prefetch-count",
        ),
        (
            AMQP10,
            "absent-count-is-the-initial-one",
            "transfers",
            "2.6.7",
        ),
        (
            AMQP10_RECEIVER,
            "drained-credit-is-written-off",
            "delivery_count",
            "2.6.7",
        ),
    ] {
        // Under some habits the fault stays within the window, and so breaks no rule.
        let broken = |report: &Report| report.failures().any(|(_, f)| f.check.basis == Basis::Must);
        let reports = HABITS.map(|habit| role(&Kit::new().only(fault), fault, habit));
        let caught = reports.iter().find(|report| broken(report));
        let report = caught.unwrap_or_else(|| panic!("{fault}: {}", reports[0]));
        let check = &report.failures().next().unwrap().1.check;
        assert_eq!((check.fact, check.section), (fact, section), "{fault}");
    }
}

/// MQTT 5 section 4.9: two are resent where the new Receive Maximum is 1.
#[test]
fn a_spare_slot_does_not_excuse_resending_beyond_a_lowered_limit() {
    let report = MQTT5(&Kit::new(), "resends-keep-to-a-lower-limit", ONE_SPARE);
    assert!(
        report
            .to_string()
            .contains("publishes is 2, expected at most 1 (must, 4.9)"),
        "{report}"
    );
    assert!(catch_unwind(|| report.assert_conforms()).is_err());
}

#[test]
fn a_must_that_was_not_reached_is_listed_and_not_counted_as_kept() {
    // The second message is never sent, so the peer cannot acknowledge it.
    let report = MQTT5(&Kit::new().only("identifiers-are-not-slots"), SOUND, |_| 1);
    let text = report.to_string();
    assert!(
        text.contains("not reached: step 3, id_clashes (must, 2.2.1)"),
        "{text}"
    );
    assert!(text.ends_with("must checks not reached: 2"), "{text}");
    assert!(catch_unwind(|| report.assert_conforms()).is_err());

    let kit = Kit::new().only("resends-keep-to-a-lower-limit");
    MQTT5(&kit, SOUND, ONE_SPARE).assert_conforms();
}

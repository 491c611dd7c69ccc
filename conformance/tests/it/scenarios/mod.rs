//! The kit against our machines, and against the same machines with a fault planted.
//!
//! Each adapter takes the name of a scenario, and then makes the mistake that the scenario is
//! about. With [`SOUND`] it only passes calls on.

mod amqp091_receiver;
mod amqp091_sender;
mod amqp10_receiver;
mod amqp10_sender;
mod bytes;
mod cautious;
mod detours;
mod late;
mod mqtt5_receiver;
mod mqtt5_sender;
mod optional;
mod puppet;

use std::collections::BTreeSet;

use flow_conformance::System;
use flow_conformance::scenario::{Basis, Kit, Outcome, Report, Role, Scenario};

type Fault = &'static str;
const SOUND: Fault = "";

fn run(kit: &Kit, scenario: &Scenario, fault: Fault) -> Report {
    match (scenario.protocol, scenario.role) {
        (System::Amqp10, Role::Sender) => kit.amqp10_sender(|| amqp10_sender::Ours::new(fault)),
        (System::Amqp10, _) => kit.amqp10_receiver(|| amqp10_receiver::Ours::new(fault)),
        (System::Mqtt5, Role::Sender) => kit.mqtt5_sender(|| mqtt5_sender::Ours::new(fault)),
        (System::Mqtt5, _) => kit.mqtt5_receiver(|| mqtt5_receiver::Ours::new(fault)),
        (_, Role::Sender) => kit.amqp091_sender(|| amqp091_sender::Ours::new(fault)),
        _ => kit.amqp091_receiver(|| amqp091_receiver::Ours::new(fault)),
    }
}

/// The scenarios whose outcome, under the fault chosen for each, is not a wanted one.
fn unexpected(fault: fn(&Scenario) -> Fault, wanted: fn(&Outcome) -> bool) -> String {
    let mut lines = String::new();
    for scenario in Kit::new().scenarios() {
        let report = run(&Kit::new().only(scenario.name), &scenario, fault(&scenario));
        if !matches!(report.outcomes().collect::<Vec<_>>()[..], [(_, outcome)] if wanted(outcome)) {
            let Scenario {
                protocol,
                role,
                name,
                ..
            } = scenario;
            lines += &format!("{protocol} {role} {name}: {report}\n");
        }
    }
    lines
}

#[test]
fn our_machines_pass_every_scenario_and_skip_none() {
    let others = unexpected(|_| SOUND, |outcome| *outcome == Outcome::Passed);
    assert!(others.is_empty(), "{others}");
}

#[test]
fn every_scenario_catches_its_planted_fault() {
    let others = unexpected(|s| s.name, |outcome| matches!(outcome, Outcome::Failed(_)));
    assert!(others.is_empty(), "{others}");
}

#[test]
fn names_are_unique_within_a_role() {
    let mut seen = BTreeSet::new();
    for s in Kit::new().scenarios() {
        assert!(
            seen.insert(format!("{} {} {}", s.protocol, s.role, s.name)),
            "{}",
            s.name
        );
    }
}

#[test]
fn a_policy_failure_still_conforms() {
    let report = Kit::new().amqp10_receiver(|| amqp10_receiver::Ours::new("zero-is-not-unset"));
    let bases: Vec<_> = report.failures().map(|(_, f)| f.check.basis).collect();
    assert_eq!(bases, [Basis::Policy]);
    report.assert_conforms();
    assert!(std::panic::catch_unwind(|| report.assert_passed()).is_err());
}

#[test]
#[should_panic = "step 4, on_flow(next_incoming_id 0, incoming_window 1000, next_outgoing_id 0, \
    outgoing_window 0, handle 0, delivery_count 0, link_credit 0): transfers of 0 is 5, \
    expected 0 (must, 2.6.7)"]
fn a_failure_names_the_step_the_value_and_the_section() {
    let kit = Kit::new();
    kit.amqp10_sender(|| amqp10_sender::Ours::new("zero-is-stop"))
        .assert_conforms();
}

#[test]
fn a_skipped_scenario_is_listed_and_fails_nothing() {
    let kit = Kit::new().skip("resends-have-dup");
    let report = kit.mqtt5_sender(|| mqtt5_sender::Ours::new("resends-have-dup"));
    report.assert_passed();
    assert!(report.to_string().starts_with("skipped resends-have-dup"));
}

#[test]
fn a_name_that_no_scenario_has_is_reported() {
    // The last is a name of another role's.
    let kit = Kit::new().skip("resends-have-dupe").skip("zero-is-stop");
    let report = kit.mqtt5_sender(|| mqtt5_sender::Ours::new(SOUND));
    assert!(report.unknown_names().eq(["resends-have-dupe"]));
    let text = report.to_string();
    assert!(text.starts_with("no scenario is named resends-have-dupe\n"));
}

#[test]
fn running_nothing_is_no_pass() {
    for kit in [Kit::new().only("misspelt"), Kit::new().edition(0)] {
        let report = kit.mqtt5_sender(|| mqtt5_sender::Ours::new(SOUND));
        assert!(std::panic::catch_unwind(|| report.assert_conforms()).is_err());
    }
}

#[test]
fn each_role_has_as_many_scenarios_as_the_documentation_says() {
    let (scenarios, page) = (
        Kit::new().scenarios(),
        include_str!("../../../../docs/scenarios.md"),
    );
    for (protocol, title) in System::PROTOCOLS
        .into_iter()
        .zip(["AMQP 1.0", "MQTT 5", "AMQP 0-9-1"])
    {
        let [senders, receivers] = [Role::Sender, Role::Receiver].map(|role| {
            scenarios
                .iter()
                .filter(|s| (s.protocol, s.role) == (protocol, role))
                .count()
        });
        let row = format!("| {title} | {senders} | {receivers} |");
        assert!(page.contains(&row), "{row}");
    }
}

#[test]
fn the_list_of_scenarios_is_of_those_that_would_run() {
    let kit = Kit::new()
        .only("zero-is-stop")
        .only("flow-pauses")
        .skip("flow-pauses");
    assert!(kit.scenarios().iter().map(|s| s.name).eq(["zero-is-stop"]));
}

//! What counts as a redelivery loop, on one lane and over consumers that come and go.

use amqp10_flow::wire::Performative;
use amqp10_flow::{Handle, Serial, Transfer};
use flow_conformance::diagnosis::Cause;
use flow_conformance::monitor::Protocol::{Amqp091, Mqtt5};
use flow_conformance::monitor::Side::{Client, Server};
use flow_conformance::monitor::{Report, Transport};

use super::talk::{CREDIT, Talk, Way, ms};
use super::told::{assert_says, assert_says_if, diagnose, ongoing};

const CONSUMER: Way = (Amqp091, Server);

/// The receiver hands back `fresh` first deliveries and `again` repeats, and then accepts some.
fn handing_back(way: Way, fresh: u16, again: u16, accepted: u16) -> Talk {
    let mut talk = Talk::instant(way, 1);
    for turn in 0..fresh + again {
        let number = talk.deliver_as(turn >= fresh);
        talk.hand_back(number);
    }
    (0..accepted).for_each(|_| talk.job(ms(1)));
    talk
}

#[test]
fn a_loop_is_four_repeats_that_are_most_of_what_was_handed_back_or_twenty_if_it_ended() {
    for (fresh, again, accepted, told) in [
        (1, 3, 0, None),
        (1, 4, 0, Some(true)),
        (3, 4, 0, Some(true)),
        (4, 4, 0, None),
        (1, 19, 30, None),
        (1, 20, 30, Some(false)),
    ] {
        let report = handing_back(CONSUMER, fresh, again, accepted).report();
        let found = ongoing(&report, Cause::RedeliveryLoop);
        assert_eq!(found, told, "{fresh}, {again}");
    }
}

#[test]
fn repeats_are_said_to_be_marked_only_where_the_frames_mark_them() {
    for way in [CONSUMER, CREDIT[0]] {
        let all = handing_back(way, 1, 4, 0).expect(Cause::RedeliveryLoop, Client);
        assert_says(&all[0], &["5 deliveries, 4 of them"]);
        assert_says_if(way == CONSUMER, &all[0], "server marked");
    }
}

/// Three consumers that start `apart` milliseconds from each other, and each last 100.
fn three(way: Way, apart: u64, life: fn(&mut Talk)) -> Vec<Report> {
    Vec::from_iter((0..3).map(|turn| {
        let mut talk = Talk::instant(way, 5).delay(ms(turn * apart));
        life(&mut talk);
        talk.wait(ms(100));
        talk.transport(Client, Transport::Reset);
        talk.report()
    }))
}

fn hold_a_repeat(talk: &mut Talk) {
    talk.deliver_as(true);
}

fn is_loop(reports: &[Report]) -> bool {
    let all = diagnose(&Vec::from_iter(reports));
    all.iter().any(|found| found.cause == Cause::RedeliveryLoop)
}

#[test]
fn consumers_are_a_loop_only_if_three_in_a_row_get_repeats_and_acknowledge_nothing() {
    let dying = three(CONSUMER, 100, hold_a_repeat);
    assert!(is_loop(&dying) && !is_loop(&dying[1..]));
    // It is told of the last of them.
    assert_eq!(diagnose(&Vec::from_iter(&dying))[0].connection, 2);
    assert!(is_loop(&three(CONSUMER, 100, |talk| {
        let number = talk.deliver_as(true);
        talk.hand_back(number);
    })));

    let side_by_side = three(CONSUMER, 99, hold_a_repeat);
    let no_repeats = three(CONSUMER, 100, |talk| _ = talk.deliver());
    let accepting = three(CONSUMER, 100, |talk| {
        talk.job(ms(0));
        hold_a_repeat(talk);
    });
    let rejecting = three(CONSUMER, 100, |talk| {
        talk.deliver_as(true);
        talk.method(Client, [60, 90], &[&1_u64.to_be_bytes(), b"\0"]);
        hold_a_repeat(talk);
    });
    let presettled = three(CREDIT[0], 100, |talk| {
        let transfer = Transfer {
            settled: Some(true),
            ..Transfer::new(Handle(0), Serial::new(0), b"t")
        };
        talk.perform(Server, Performative::Transfer(transfer));
    });
    let innocent = [side_by_side, no_repeats, accepting, rejecting, presettled];
    assert_eq!(innocent.map(|reports| is_loop(&reports)), [false; 5]);
}

#[test]
fn a_consumer_that_was_sent_nothing_does_not_end_the_loop() {
    let mut reports = three(CONSUMER, 100, hold_a_repeat);
    reports.push(Talk::instant(CONSUMER, 5).delay(ms(300)).report());
    assert!(is_loop(&reports));
}

#[test]
fn a_consumer_that_is_still_at_work_has_not_gone_away() {
    for way in [CONSUMER, CREDIT[0], (Mqtt5, Server)] {
        let mut reports = three(way, 100, hold_a_repeat);
        let mut working = Talk::instant(way, 5).delay(ms(300));
        hold_a_repeat(&mut working);
        working.wait(ms(100));
        reports.push(working.report());
        assert!(is_loop(&reports) && !is_loop(&reports[1..]), "{way:?}");
    }
}

#[test]
fn consumers_whose_side_was_not_captured_are_no_loop() {
    let mut reports = three(CONSUMER, 100, hold_a_repeat);
    for report in &mut reports {
        report.client = Default::default();
    }
    assert!(!is_loop(&reports));
}

// MQTT 5 section 4.8: only a shared subscription passes one client's message on to another.
#[test]
fn different_clients_make_one_loop_only_if_they_compete_for_the_messages() {
    for exclusive in [false, true] {
        let mut reports = three((Mqtt5, Server), 100, hold_a_repeat);
        for (report, name) in reports.iter_mut().zip(["a", "b", "c"]) {
            for lane in &mut report.lanes {
                (lane.name, lane.exclusive) = (name.into(), exclusive);
            }
        }
        assert_eq!(is_loop(&reports), !exclusive);
    }
}

//! The facts that a cause gives, the lanes that it concerns, and its place in the list.

use flow_conformance::diagnosis::{Cause, whose_move};
use flow_conformance::monitor::Protocol::{Amqp10, Amqp091, Mqtt5};
use flow_conformance::monitor::Side::{Client, Server};
use flow_conformance::monitor::{Kind, Transport};

use super::talk::{Talk, Way, ms};
use super::told::{assert_says, assert_says_if, diagnose, find};

const CONSUMER: Way = (Amqp091, Server);

fn block(talk: &mut Talk) {
    talk.method(Server, [10, 60], &[b"\x04disk"]);
}

fn block_for(talk: &mut Talk, millis: u64) {
    block(talk);
    talk.wait(ms(millis));
    talk.method(Server, [10, 61], &[]);
}

#[test]
fn a_hang_gives_its_lane_its_packet_and_what_it_does_to_the_sender() {
    for (window, effect) in [
        (1, "held by Receive Maximum for 2 s"),
        (5, "server has sent no more for 2 s"),
    ] {
        let mut talk = Talk::instant((Mqtt5, Server), window);
        talk.deliver();
        talk.wait(ms(2000));
        let all = talk.expect(Cause::NotAcknowledging, Client);
        // After CONNECT, CONNACK, SUBSCRIBE and SUBACK.
        let facts = ["at packet 5 ", "concerns messages to client \"c\"", effect];
        assert_says(&all[0], &facts);
    }
}

#[test]
fn a_receiver_is_called_alive_if_it_was_heard_in_the_second_half_of_the_wait() {
    let assert_life = |talk: &Talk, alive, silent| {
        let found = find(&talk.report(), Cause::NotAcknowledging).unwrap();
        assert_says_if(alive, &found, "it is alive");
        assert_says_if(silent, &found, "sent nothing at all");
    };
    for (heard, alive) in [(999, false), (1000, true), (2000, true)] {
        let mut talk = Talk::instant(CONSUMER, 5);
        talk.deliver();
        talk.idle(ms(heard));
        talk.wait(ms(2000 - heard));
        assert_life(&talk, alive, !alive);

        // Frames after the lane's end hide when it was last heard before.
        talk.cancel(Server);
        talk.idle(ms(100));
        assert_life(&talk, false, false);
    }
}

#[test]
fn one_consumers_hang_is_not_the_move_on_another() {
    let mut talk = Talk::instant(CONSUMER, 5);
    talk.consume("d", "other", false);
    talk.deliver();
    talk.wait(ms(2000));
    let report = talk.report();
    let all = diagnose(&[&report]);
    let moves = report.lanes.iter().map(|lane| whose_move(lane, &all));
    assert_eq!(Vec::from_iter(moves), [Some(Client), Some(Server)]);
}

#[test]
fn each_kind_of_violation_by_each_side_is_told_once_in_its_own_words() {
    let mut talk = Talk::instant((Mqtt5, Server), 1);
    talk.deliver_many(2);
    let mut report = talk.report();
    let overrun = report.violations().next().unwrap().clone();
    let kinds = [
        (Kind::Overrun, Server, "server sent more than the client"),
        (Kind::Overrun, Client, "client sent more than the server"),
        (Kind::BadAck, Server, "not outstanding"),
        (Kind::BadFlow, Server, "flow frame"),
        (Kind::Malformed, Server, "not a frame"),
        (Kind::IllegalValue, Server, "a value"),
    ];
    report.findings.clear();
    for lanes in [1, 2] {
        for (kind, by, _) in kinds {
            let mut finding = overrun.clone();
            (finding.kind, finding.by, finding.count) = (kind, Some(by), 3);
            report.findings.push(finding);
        }
        let all = diagnose(&[&report]);
        assert_eq!(all.len(), kinds.len());
        for (found, (kind, _, deed)) in all.iter().zip(kinds) {
            assert_eq!(found.lane, Some(report.lanes[0].id));
            assert_says(found, &[deed, "MQTT 5 section"]);
            assert_says_if(kind == Kind::Overrun, found, "cannot count on its limit");
            assert_says_if(lanes > 1, found, &format!("{} times", lanes * 3));
        }
    }
}

#[test]
fn a_block_concerns_the_lanes_that_were_open_during_it() {
    let mut talk = Talk::instant(CONSUMER, 5);
    talk.cancel(Client);
    talk.consume("d", "during", false);
    talk.wait(ms(10));
    block_for(&mut talk, 2000);
    talk.wait(ms(10));
    talk.consume("e", "after", false);
    let report = talk.report();
    let found = find(&report, Cause::Blocked).unwrap();
    assert_eq!(found.length, ms(2000));
    let concerned = report.lanes.iter().map(|lane| found.concerns(lane.id));
    assert_eq!(Vec::from_iter(concerned), [false, true, false]);
}

#[test]
fn blocks_are_summed_up_if_there_was_more_than_one() {
    for (ended, open, sum) in [
        (0, true, None),
        (1, false, None),
        (1, true, Some("1 in all, came to 2 s")),
        (2, false, Some("2 in all, came to 4 s")),
    ] {
        let mut talk = Talk::instant(CONSUMER, 5);
        (0..ended).for_each(|_| block_for(&mut talk, 2000));
        if open {
            block(&mut talk);
        }
        let all = talk.expect(Cause::Blocked, Server);
        assert_says_if(sum.is_some(), &all[0], sum.unwrap_or("in all"));
    }
}

#[test]
fn a_full_socket_gives_what_that_side_was_sent_and_under_which_limit() {
    for (way, window, sent) in [
        ((Mqtt5, Client), 5, "\"jobs\", under a limit of 5."),
        (CONSUMER, 0, "\"jobs\", under no limit."),
        // What is left of a link's credit is not its limit.
        ((Amqp10, Server), 5, "\"jobs\"."),
    ] {
        for side in [Client, Server] {
            let mut talk = Talk::instant(way, window);
            talk.deliver_many(3);
            talk.transport(side, Transport::WindowShut);
            talk.wait(ms(1000));
            let found = talk.expect(Cause::NotReading, side).remove(0);
            let receives = side == talk.receiver;
            assert_eq!(found.lane.is_some(), receives);
            assert_says_if(receives, &found, &format!("sent 3 deliveries on {sent}"));
            // It holds up the whole connection.
            assert_says_if(false, &found, "This concerns");
        }
    }
}

#[test]
fn a_late_capture_tells_too_little_from_its_first_packet_unless_it_has_deliveries() {
    let mut talk = Talk::instant((Mqtt5, Server), 5);
    talk.idle(ms(4000));
    talk.begin_at(ms(1000));
    assert_eq!(talk.expect(Cause::Unknown, None)[0].at.packet, Some(1));
    for _ in [Server, Client] {
        talk.job(ms(1));
        talk.expect_health();
        (talk.sender, talk.receiver) = (talk.receiver, talk.sender);
    }
}

#[test]
fn a_violation_comes_first_and_what_cannot_be_told_comes_last() {
    let mut undecided = Talk::instant(CONSUMER, 5);
    undecided.wait(ms(10));
    undecided.deliver_many(3);
    undecided.idle(ms(2000));
    undecided.begin_at(ms(10));
    let mut talk = Talk::instant(CONSUMER, 1);
    block_for(&mut talk, 2000);
    talk.deliver_many(2);
    let all = diagnose(&[&undecided.report(), &talk.report()]);
    assert_eq!(
        Vec::from_iter(all.iter().map(|found| found.cause)),
        [Cause::Violation, Cause::Blocked, Cause::Unknown]
    );
}

//! What is said of a close: what it ended, what led to it, and whether the client got over it.

use flow_conformance::diagnosis::{Cause, Diagnosis};
use flow_conformance::monitor::Protocol::{Amqp10, Amqp091, Mqtt5};
use flow_conformance::monitor::Side::{Client, Server};
use flow_conformance::monitor::Transport;

use super::talk::{Talk, Way, ms};
use super::told::{assert_says, assert_says_if, find};

const CONSUMER: Way = (Amqp091, Server);
const SUBSCRIBER: Way = (Mqtt5, Server);

fn holding(way: Way, count: u16) -> Talk {
    let mut talk = Talk::instant(way, 5);
    talk.deliver_many(count);
    talk
}

#[track_caller]
fn close(talk: &Talk) -> Diagnosis {
    find(&talk.report(), Cause::Closed).unwrap()
}

#[test]
fn a_close_says_what_it_ended_and_what_was_held() {
    for (way, deed) in [
        ((Amqp10, Server), "server detached \"jobs\""),
        (CONSUMER, "server closed channel 1, and with it \"jobs\""),
        (SUBSCRIBER, "server closed the connection"),
    ] {
        for count in [0, 3] {
            let mut talk = holding(way, count);
            talk.fail(Server, "no");
            let found = close(&talk);
            assert_says(&found, &[deed]);
            assert_says_if(
                count > 0,
                &found,
                &format!("client held {count} deliveries"),
            );
            // The end of a connection is not about a lane that was never used.
            assert_eq!(found.lane.is_some(), count > 0 || way != SUBSCRIBER);
        }
    }
}

#[test]
fn a_closed_channel_is_about_the_consumer_that_held_something_or_else_one_that_was_used() {
    for (held, queue) in [(0, "\"used\""), (1, "\"held\"")] {
        let mut talk = holding(CONSUMER, 0);
        talk.consume("d", "used", false);
        talk.consume("e", "held", false);
        talk.consumer = b'd';
        talk.job(ms(1));
        talk.consumer = b'e';
        talk.deliver_many(held);
        talk.fail(Server, "no");
        let found = close(&talk);
        assert_says(&found, &[queue]);
        // It has ended the channel's other consumers too.
        assert!(
            talk.report()
                .lanes
                .iter()
                .all(|lane| found.concerns(lane.id))
        );
    }
}

#[test]
fn a_dropped_socket_is_no_cause_if_the_deliveries_may_have_needed_no_acknowledgement() {
    let mut talk = holding(CONSUMER, 0);
    talk.wait(ms(10));
    talk.deliver_many(3);
    talk.transport(Client, Transport::Reset);
    assert_says(&close(&talk), &["3 deliveries unacknowledged"]);
    talk.begin_at(ms(10));
    talk.expect_health();
}

#[test]
fn the_peers_silence_is_evidence_only_for_the_end_of_a_connection() {
    for (way, silence, is_told) in [
        (SUBSCRIBER, 1000, true),
        (SUBSCRIBER, 999, false),
        (CONSUMER, 1000, false),
    ] {
        let mut talk = holding(way, 0);
        talk.wait(ms(silence));
        talk.fail(Server, "no");
        assert_says_if(is_told, &close(&talk), "client had sent nothing");
    }
}

#[test]
fn a_sender_is_cleared_only_of_a_receivers_error_and_only_if_all_that_it_sent_was_seen_to_be_right()
{
    let cleared = |is_told, mut talk: Talk, by| {
        talk.fail(by, "too many");
        assert_says_if(is_told, &close(&talk), "kept within every limit");
    };
    cleared(true, holding(SUBSCRIBER, 5), Client);
    cleared(false, holding(SUBSCRIBER, 6), Client);
    cleared(false, holding(SUBSCRIBER, 0), Client);
    cleared(false, holding(SUBSCRIBER, 5), Server);

    let mut own_violation = holding(SUBSCRIBER, 5);
    own_violation.ack(99);
    cleared(true, own_violation, Client);

    let mut late = holding(CONSUMER, 0);
    late.wait(ms(10));
    late.deliver_many(5);
    late.begin_at(ms(10));
    cleared(false, late, Client);

    let mut reset = holding(SUBSCRIBER, 5);
    reset.transport(Client, Transport::Reset);
    assert_says_if(false, &close(&reset), "kept within every limit");
}

#[test]
fn only_a_sender_whose_acknowledgements_were_overdue_gave_up_waiting() {
    for (by, wait, gave_up) in [
        (Server, 1000, true),
        (Server, 999, false),
        (Client, 1000, false),
    ] {
        let mut talk = holding(CONSUMER, 3);
        talk.wait(ms(wait));
        let mut cancelled = talk.clone();
        talk.fail(by, "timeout");
        assert_says_if(gave_up, &close(&talk), "gave up");
        if by == Server {
            cancelled.cancel(Server);
            assert_says(&close(&cancelled), &["server cancelled \"jobs\""]);
            assert_says_if(gave_up, &close(&cancelled), "gave up");
        }
    }
}

#[test]
fn an_error_that_ended_no_lane_is_over_once_a_new_lane_has_deliveries() {
    for (before, after, ongoing) in [(0, 1, false), (0, 0, true), (1, 0, true)] {
        let mut talk = holding(CONSUMER, 0);
        (0..before).for_each(|_| talk.job(ms(1)));
        talk.cancel(Client);
        talk.fail(Server, "no such queue");
        talk.method(Client, [20, 41], &[]);
        talk.method(Client, [20, 10], &[b"\0"]);
        talk.method(Server, [20, 11], &[&[0; 4]]);
        talk.consume("c", "other", false);
        (0..after).for_each(|_| talk.job(ms(1)));
        assert_eq!(close(&talk).ongoing, ongoing, "{before}, {after}");
    }
}

#[test]
fn a_cancelled_consumer_is_over_once_a_later_one_has_deliveries_from_its_queue() {
    for (queue, jobs, ongoing) in [("jobs", 1, false), ("jobs", 0, true), ("other", 1, true)] {
        let mut talk = holding(CONSUMER, 0);
        talk.job(ms(0));
        talk.cancel(Server);
        talk.consume("d", queue, false);
        talk.consumer = b'd';
        (0..jobs).for_each(|_| talk.job(ms(1)));
        talk.idle(ms(10));
        assert_eq!(close(&talk).ongoing, ongoing, "{queue}, {jobs}");
    }

    // One that was there all along does not take its place.
    let mut talk = holding(CONSUMER, 0);
    talk.consume("d", "jobs", false);
    talk.job(ms(1));
    talk.cancel(Server);
    talk.consumer = b'd';
    talk.job(ms(1));
    assert!(close(&talk).ongoing);
}

/// MQTT 5 section 3.14.2.2.3.
#[test]
fn a_close_with_a_reason_is_read_even_as_the_first_frame_seen_from_its_side() {
    for way in [(Amqp10, Server), CONSUMER, SUBSCRIBER] {
        let mut talk = holding(way, 0);
        talk.wait(ms(10));
        talk.deliver_many(3);
        talk.fail(Client, "too many");
        talk.begin_at(ms(10));
        assert_says(&close(&talk), &["too many"]);
    }
}

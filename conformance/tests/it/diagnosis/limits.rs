//! Windows that are too small, too large, or not in force.

use std::time::Duration;

use flow_conformance::diagnosis::Cause;
use flow_conformance::monitor::Protocol::{Amqp091, Mqtt311};
use flow_conformance::monitor::Side::{Client, Server};
use flow_conformance::monitor::note_uneven_shares;

use super::talk::{CREDIT, Talk, WINDOWED, Way, ms};
use super::told::diagnose;
use super::work::Work;

/// Each way, seen from beside the client, halfway, and beside the server.
fn each_view(window: u16, round_trip: Duration, mut test: impl FnMut(Talk)) {
    for way in WINDOWED {
        for percent in [1, 50, 99] {
            let near = round_trip * percent / 100;
            test(Talk::apart(way, window, [near, round_trip - near]));
        }
    }
}

#[test]
fn a_window_that_sets_the_rate_is_found_wherever_the_capture_was_taken() {
    for (window, round_trip, job) in [
        (1, 80, 1),
        (10, 80, 1),
        (3, 600, 20),
        (1, 10, 2),
        (1, 80, 40),
    ] {
        each_view(window, ms(round_trip), |talk| {
            let talk = Work::new(300, &|_| Some(ms(job))).play(talk);
            let advice = talk
                .expect(Cause::WindowTooSmall, talk.receiver)
                .remove(0)
                .advice;
            // One for the worker, and one for each job that fits in a round trip.
            let advised: u64 = advice
                .split([' ', ','])
                .find_map(|word| word.parse().ok())
                .unwrap();
            assert!(
                advised.abs_diff(1 + round_trip / job) <= 1 + advised / 10,
                "{advice}"
            );
        });
    }
}

#[test]
fn a_window_is_not_too_small_if_the_work_or_the_supply_sets_the_rate() {
    for (window, round_trip, job, interval) in [
        (1, 1, 80, 0),
        (1, 80, 400, 0),
        (100, 80, 1, 0),
        (10, 80, 10, 0),
        (1, 80, 1, 200),
        (10, 80, 1, 20),
    ] {
        each_view(window, ms(round_trip), |talk| {
            let messages = (window * 20).max(100);
            Work {
                interval: ms(interval),
                ..Work::new(messages, &|_| Some(ms(job)))
            }
            .play(talk)
            .expect_health();
        });
    }
}

#[test]
fn a_pile_under_no_limit_is_a_flood_unless_it_is_soon_worked_off() {
    for way in WINDOWED.into_iter().chain([(Mqtt311, Server)]) {
        for interval in [0, 5] {
            let slow = Work {
                interval: ms(interval),
                cut: Some(ms(3000)),
                ..Work::new(600, &|_| Some(ms(50)))
            };
            let talk = slow.play(Talk::new(way, 0));
            talk.expect(Cause::Flooded, talk.receiver);
        }
        Work::new(600, &|_| Some(ms(1)))
            .play(Talk::new(way, 0))
            .expect_health();
        Work {
            interval: ms(60),
            ..Work::new(600, &|_| Some(ms(50)))
        }
        .play(Talk::new(way, 0))
        .expect_health();
    }
}

#[test]
fn a_large_window_that_was_asked_for_is_no_flood() {
    for way in WINDOWED {
        Work {
            cut: Some(ms(3000)),
            ..Work::new(600, &|_| Some(ms(50)))
        }
        .play(Talk::new(way, 500))
        .expect_health();
    }
}

#[test]
fn credit_that_is_renewed_on_arrival_floods_the_receiver() {
    for way in CREDIT {
        let mut talk = Talk::new(way, 10);
        for _ in 0..200 {
            talk.deliver();
            talk.grant(10);
        }
        talk.idle(ms(3000));
        talk.expect(Cause::Flooded, talk.receiver);
    }
}

#[test]
fn a_limit_that_comes_too_late_is_a_cause_only_if_it_costs_something() {
    let mut talk = Talk::new((Amqp091, Server), 0);
    talk.qos(3);
    Work {
        interval: ms(100),
        ..Work::new(99, &|_| Some(ms(10)))
    }
    .play(talk.clone())
    .expect_health();
    Work::new(99, &|_| Some(ms(100)))
        .play(talk)
        .expect(Cause::IneffectiveLimit, Client);
}

#[test]
fn a_prefetch_does_not_hold_a_no_ack_consumer_and_need_not_hold_replies() {
    let pushed = |queue| {
        let mut talk = Talk::new((Amqp091, Server), 10);
        talk.cancel(Client);
        talk.consume("c", queue, true);
        talk.window = 0;
        let mut talk = Work {
            interval: ms(1),
            ..Work::new(500, &|_| None)
        }
        .play(talk);
        talk.idle(ms(5000));
        talk
    };
    pushed("jobs").expect(Cause::IneffectiveLimit, Client);
    pushed("amq.rabbitmq.reply-to").expect_health();
}

#[test]
fn one_consumer_with_the_whole_backlog_is_a_cause_only_if_it_is_slow() {
    let causes = |way: Way, job| {
        let taker = Work::new(40, &|_| Some(ms(job))).play(Talk::new(way, 100));
        let mut other = Talk::new(way, 100);
        other.idle(taker.now);
        let [mut taker, mut other] = [taker.report(), other.report()];
        note_uneven_shares(&mut [&mut taker, &mut other]);
        Vec::from_iter(
            diagnose(&[&other, &taker])
                .iter()
                .map(|found| (found.cause, found.connection)),
        )
    };
    for way in WINDOWED.into_iter().filter(|way| way.1 == Server) {
        assert_eq!(causes(way, 100), [(Cause::UnevenShare, 1)], "{way:?}");
        assert_eq!(causes(way, 1), [], "{way:?}");
    }
}

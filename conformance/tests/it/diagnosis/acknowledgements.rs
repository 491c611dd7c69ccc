//! Acknowledgements that stop, skip or loop.

use amqp10_flow::wire::Performative;
use amqp10_flow::{Disposition, Outcome, Role, Serial};
use flow_conformance::diagnosis::Cause;
use flow_conformance::monitor::Protocol::{Amqp091, Mqtt5};
use flow_conformance::monitor::Side::{Client, Server};
use flow_conformance::monitor::Transport;

use super::talk::{CREDIT, Talk, WINDOWED, Way, every_way, ms};
use super::told::diagnose;
use super::work::Work;

/// The lengths of a job, in milliseconds.
const SCALES: [u64; 4] = [1, 50, 1500, 600_000];

fn each_case(mut test: impl FnMut(Way, u16, u64)) {
    for way in every_way() {
        for window in [1, 5, 20] {
            SCALES.into_iter().for_each(|job| test(way, window, job));
        }
    }
}

#[test]
fn a_steady_worker_is_healthy_wherever_the_capture_ends() {
    each_case(|way, window, job| {
        for (workers, tenths) in [(1, 29), (1, 155), (4, 19), (4, 58)] {
            let job_of = |_| Some(ms(job));
            let work = Work {
                workers,
                cut: Some(ms(job) * tenths / 10),
                ..Work::new(60, &job_of)
            };
            work.play(Talk::new(way, window)).expect_health();
        }
    });
}

#[test]
fn jobs_of_mixed_lengths_that_finish_out_of_order_are_healthy() {
    let mut random = fastrand::Rng::with_seed(1);
    each_case(|way, window, job| {
        let lengths = Vec::from_iter((0..200).map(|_| ms(job) * random.u32(1..8)));
        let job_of = |number| Some(lengths[usize::from(number)]);
        let work = Work {
            workers: 4,
            cut: Some(ms(job) * 90),
            ..Work::new(200, &job_of)
        };
        work.play(Talk::new(way, window)).expect_health();
    });
}

#[test]
fn an_empty_queue_is_healthy() {
    each_case(|way, window, job| {
        let mut talk = Work::new(12, &|_| Some(ms(job))).play(Talk::new(way, window));
        talk.idle(ms(job * 100 + 60_000));
        talk.expect_health();
    });
}

#[test]
fn acknowledging_in_batches_is_healthy() {
    for way in every_way() {
        let mut talk = Talk::new(way, 30);
        for _ in 0..3 {
            let batch = Vec::from_iter((0..30).map(|_| talk.deliver()));
            talk.idle(ms(3000));
            if batch[0] > 0 {
                talk.expect_health();
            }
            batch.into_iter().for_each(|number| talk.ack(number));
        }
    }
}

#[test]
fn a_worker_that_hangs_is_not_acknowledging() {
    each_case(|way, window, job| {
        for (done, workers) in [(0, 1), (30, 1), (30, 4)] {
            let job_of = |number| (number < done).then_some(ms(job));
            let mut talk = Work {
                workers,
                ..Work::new(99, &job_of)
            }
            .play(Talk::new(way, window));
            talk.idle(ms(job * 30 + 2000));
            let all = talk.expect(Cause::NotAcknowledging, talk.receiver);
            assert!(
                all[0].message.contains(&format!("holds {window} deliver")),
                "{all:?}"
            );
        }
    });
}

#[test]
fn a_hang_is_found_in_a_capture_that_starts_late() {
    for way in every_way().filter(|&way| way != (Amqp091, Client)) {
        let mut talk =
            Work::new(99, &|number| (number < 60).then_some(ms(50))).play(Talk::new(way, 5));
        talk.idle(ms(6000));
        talk.begin_at(ms(1020));
        talk.expect(Cause::NotAcknowledging, talk.receiver);
    }
}

#[test]
fn a_late_consumer_with_no_acknowledgement_at_all_may_need_none() {
    let mut talk = Talk::new((Amqp091, Server), 0);
    talk.wait(ms(10));
    talk.begin_at(talk.now);
    let mut talk = Work {
        interval: ms(100),
        ..Work::new(90, &|_| None)
    }
    .play(talk);
    talk.begin_at(ms(10));
    talk.expect_health();
    talk.idle(ms(5000));
    talk.expect(Cause::Unknown, None);
}

#[test]
fn skipped_deliveries_are_a_leak_before_and_after_they_fill_the_window() {
    for (way, job) in every_way().flat_map(|way| SCALES.map(|job| (way, job))) {
        for (every, messages) in [(10, 999), (2, 999), (10, 45), (1000, 60)] {
            let job_of = |number| (number % every != 1).then_some(ms(job));
            let mut talk = Work::new(messages, &job_of).play(Talk::new(way, 10));
            talk.idle(ms(job * 10 + 2000));
            talk.expect(Cause::AckLeak, talk.receiver);
        }
    }
}

#[test]
fn a_leak_is_found_while_traffic_still_flows() {
    for way in every_way() {
        let job_of = |number| (number % 25 != 3).then_some(ms(20));
        let talk = Work {
            cut: Some(ms(4000)),
            ..Work::new(999, &job_of)
        }
        .play(Talk::new(way, 20));
        talk.expect(Cause::AckLeak, talk.receiver);
    }
}

#[test]
fn one_long_job_among_short_ones_is_no_leak() {
    for way in every_way() {
        let job_of = |number| Some(ms(if number == 3 { 6000 } else { 20 }));
        for cut in [4000, 8000] {
            let work = Work {
                workers: 2,
                cut: Some(ms(cut)),
                ..Work::new(600, &job_of)
            };
            work.play(Talk::new(way, 5)).expect_health();
        }
    }
}

#[test]
fn what_is_still_wrong_outranks_what_recovered() {
    for way in every_way() {
        let job_of = |number| Some(ms(if number == 20 { 9000 } else { 20 }));
        let talk = Work::new(60, &job_of).play(Talk::new(way, 3));
        assert!(!talk.expect(Cause::NotAcknowledging, talk.receiver)[0].ongoing);

        let mut talk = Work::new(3, &|_| None).play(talk);
        talk.idle(ms(3000));
        assert!(talk.expect(Cause::NotAcknowledging, talk.receiver)[0].ongoing);
    }
}

// MQTT 5 section 4.3.3, and AMQP 1.0 section 2.6.12
#[test]
fn the_side_that_owes_the_next_step_of_an_acknowledgement_is_named() {
    for sender in [Client, Server] {
        let mut talk = Talk::new((Mqtt5, sender), 1);
        talk.send(sender, b"\x34\x06\0\x01t\0\x01\0".into());
        talk.send(sender.peer(), b"\x50\x02\0\x01".into());
        talk.idle(ms(5000));
        talk.expect(Cause::NotAcknowledging, sender);
        talk.send(sender, b"\x62\x02\0\x01".into());
        talk.idle(ms(50_000));
        talk.expect(Cause::NotAcknowledging, sender.peer());
    }
    for way in CREDIT {
        let mut talk = Talk::new(way, 5);
        talk.deliver();
        let outcome = Disposition::settle(Role::Receiver, Serial::new(0), Outcome::Accepted);
        talk.perform(
            talk.receiver,
            Performative::Disposition(Disposition {
                settled: false,
                ..outcome
            }),
        );
        talk.idle(ms(5000));
        talk.expect(Cause::NotAcknowledging, talk.sender);
    }
}

#[test]
fn a_message_that_always_comes_back_is_a_loop_and_a_retry_is_not() {
    for way in [CREDIT[0], CREDIT[1], (Amqp091, Server)] {
        // Only 0-9-1 marks a repeat, and so shows one that goes to the back of the queue.
        for (job, others) in [
            (1, 0),
            (5000, 0),
            (10, if way.0 == Amqp091 { 3 } else { 0 }),
        ] {
            let (mut poisoned, mut retried) = (Talk::new(way, 1), Talk::new(way, 1));
            for turn in 0..12 {
                let handle = |talk: &mut Talk, repeat, fails| {
                    let number = talk.deliver_as(repeat);
                    talk.wait(ms(job));
                    if fails {
                        talk.hand_back(number);
                    } else {
                        talk.ack(number);
                    }
                };
                handle(&mut poisoned, turn > 0, true);
                (0..others).for_each(|_| handle(&mut poisoned, false, false));
                handle(&mut retried, false, true);
                handle(&mut retried, true, false);
            }
            poisoned.expect(Cause::RedeliveryLoop, poisoned.receiver);
            retried.expect_health();
        }
    }
}

#[test]
fn handing_everything_back_on_the_way_out_is_healthy() {
    for way in [CREDIT[0], (Amqp091, Server)] {
        let mut talk = Talk::new(way, 30);
        let held = Vec::from_iter((0..30).map(|_| talk.deliver()));
        held.into_iter().for_each(|number| talk.hand_back(number));
        talk.leave();
        talk.expect_health();
    }
}

#[test]
fn a_consumer_that_dies_on_the_same_message_each_time_is_a_loop() {
    for way in WINDOWED.into_iter().filter(|way| way.1 == Server) {
        let reports = [0, 1, 2, 3].map(|attempt| {
            let mut talk = Talk::new(way, 1).delay(ms(attempt * 1000));
            talk.deliver_as(attempt > 0);
            talk.wait(ms(20));
            talk.transport(Client, Transport::Reset);
            talk.report()
        });
        let first = |count| diagnose(&reports.each_ref()[..count]).remove(0);
        assert_eq!(first(2).cause, Cause::Closed, "{way:?}");
        assert_eq!(
            (first(4).cause, first(4).by),
            (Cause::RedeliveryLoop, Some(Client)),
            "{way:?}"
        );
    }
}

#[test]
fn a_late_capture_sees_the_work_on_deliveries_that_came_before_it() {
    for way in every_way().filter(|&way| way != (Amqp091, Client)) {
        for (window, job, jobs) in [(10, 1500, 6), (100, 100, 60), (100, 100, 300)] {
            let job_of = |_| Some(ms(job));
            let work = Work {
                cut: Some(ms(job * (jobs + 2))),
                ..Work::new(999, &job_of)
            };
            let mut talk = work.play(Talk::new(way, window));
            talk.begin_at(ms(job * 3 / 2));
            talk.expect_health();
            talk.idle(ms(job * 10 + 2000));
            talk.expect(Cause::NotAcknowledging, talk.receiver);
        }
    }
}

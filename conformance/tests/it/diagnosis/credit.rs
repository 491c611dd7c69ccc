//! Windows that the receiver opens by a frame of their own: credit, the session, `channel.flow`.

use amqp10_flow::wire::Performative;
use amqp10_flow::{Flow, Serial};
use flow_conformance::diagnosis::Cause;
use flow_conformance::monitor::Protocol::Amqp091;
use flow_conformance::monitor::Side::{Client, Server};

use super::talk::{CREDIT, Talk, Way, ms};
use super::work::Work;

/// A link whose receiver has settled all of its credit's deliveries, and granted no more.
fn spent(way: Way, credit: u16) -> Talk {
    let mut talk = Talk::new(way, credit);
    talk.tops_up = false;
    Work::new(credit, &|_| Some(ms(1))).play(talk)
}

/// The receiver grants one, and settles it at once.
fn take_one(talk: &mut Talk) {
    talk.grant(1);
    let number = talk.deliver();
    talk.ack(number);
}

#[test]
fn credit_that_is_never_renewed_is_the_receivers_fault() {
    for (way, wait) in CREDIT
        .into_iter()
        .flat_map(|way| [(way, 1500), (way, 3_600_000)])
    {
        let mut talk = spent(way, 10);
        talk.idle(ms(wait));
        talk.expect(Cause::NoCredit, talk.receiver);
    }
}

#[test]
fn a_client_that_settles_on_arrival_and_asks_for_one_job_at_a_time_is_healthy_until_it_stops() {
    let mut talk = spent(CREDIT[0], 1);
    for _ in 0..20 {
        talk.idle(ms(6000));
        take_one(&mut talk);
    }
    talk.idle(ms(5000));
    talk.expect_health();
    talk.idle(ms(60_000));
    talk.expect(Cause::NoCredit, Client);
}

#[test]
fn a_receiver_that_works_through_its_batch_owes_no_credit() {
    for way in CREDIT {
        let mut talk = Talk::new(way, 20);
        talk.tops_up = false;
        Work {
            cut: Some(ms(9000)),
            ..Work::new(20, &|_| Some(ms(500)))
        }
        .play(talk)
        .expect_health();
    }
}

#[test]
fn a_server_that_doles_out_credit_has_too_small_a_window() {
    for (first, pause) in [(1, 50), (250, 50), (250, 4000)] {
        let mut talk = spent(CREDIT[1], first);
        for _ in 0..40 {
            talk.wait(ms(pause));
            take_one(&mut talk);
        }
        talk.expect(Cause::WindowTooSmall, Server);
    }
}

#[test]
fn a_shut_session_window_outranks_what_is_unsettled_behind_it() {
    for way in CREDIT {
        let mut talk =
            Work::new(12, &|number| (number < 4).then_some(ms(1))).play(Talk::new(way, 10));
        let shut = Flow {
            incoming_window: 0,
            ..talk.flow(talk.sent, 2)
        };
        talk.perform(talk.receiver, Performative::Flow(shut));
        talk.idle(ms(4000));
        assert!(
            talk.expect(Cause::NoCredit, talk.receiver)[0]
                .message
                .contains("session window")
        );
    }
}

#[test]
fn a_paused_channel_is_the_fault_of_the_side_that_paused_it() {
    for sender in [Server, Client] {
        let mut talk = Work::new(5, &|_| Some(ms(1))).play(Talk::new((Amqp091, sender), 10));
        for (active, ongoing) in [(0, true), (1, false)] {
            talk.method(sender.peer(), [20, 20], &[&[active]]);
            talk.method(sender, [20, 21], &[&[active]]);
            talk.idle(ms(4000));
            assert_eq!(
                talk.expect(Cause::NoCredit, sender.peer())[0].ongoing,
                ongoing
            );
        }
    }
}

// AMQP 1.0 section 2.6.7
#[test]
fn a_drain_is_the_senders_to_answer_and_then_nobody_waits() {
    for way in CREDIT {
        let mut talk = spent(way, 2);
        let drain = Flow {
            drain: true,
            ..talk.flow(2, 5)
        };
        talk.perform(talk.receiver, Performative::Flow(drain));
        let number = talk.deliver();
        talk.tops_up = false;
        talk.ack(number);

        let mut answered = talk.clone();
        let (next_incoming_id, next_outgoing_id) = (Some(Serial::new(0)), Serial::new(3));
        let answer = Flow {
            next_incoming_id,
            next_outgoing_id,
            drain: true,
            ..talk.flow(7, 0)
        };
        answered.perform(talk.sender, Performative::Flow(answer));
        answered.idle(ms(30_000));
        answered.expect_health();

        talk.idle(ms(3000));
        talk.expect(Cause::DrainUnanswered, talk.sender);
    }
}

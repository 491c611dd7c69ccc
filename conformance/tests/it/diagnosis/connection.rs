//! Blocks, full sockets, closes and silence.

use flow_conformance::diagnosis::Cause;
use flow_conformance::monitor::Protocol::{Amqp091, Mqtt5, Mqtt311};
use flow_conformance::monitor::Side::{Client, Server};
use flow_conformance::monitor::{Monitor, Options, Stamp, Transport};

use super::talk::{Talk, WINDOWED, Way, every_way, ms};
use super::told::diagnose;
use super::work::Work;

/// Twenty deliveries done briskly, and then `held` more that are not.
fn holding(way: Way, held: u16) -> Talk {
    Work::new(20 + held, &|number| (number < 20).then_some(ms(5))).play(Talk::new(way, 10))
}

#[test]
fn a_full_socket_is_the_only_cause_of_the_silence_that_follows() {
    for (way, side) in every_way().flat_map(|way| [(way, Client), (way, Server)]) {
        let mut talk = holding(way, 10);
        talk.transport(side, Transport::WindowShut);
        talk.wait(ms(8000));
        assert_eq!(talk.expect(Cause::NotReading, side).len(), 1);
    }
}

#[test]
fn a_socket_that_is_full_for_moments_is_healthy() {
    for way in every_way() {
        let mut talk = holding(way, 0);
        for _ in 0..50 {
            talk.transport(talk.receiver, Transport::WindowShut);
            talk.wait(ms(200));
            talk.transport(talk.receiver, Transport::WindowOpen);
        }
        talk.expect_health();
    }
}

#[test]
fn a_blocked_client_is_not_to_blame_until_it_is_unblocked() {
    for sender in [Client, Server] {
        let mut talk = holding((Amqp091, sender), 10);
        talk.method(Server, [10, 60], &[b"\x0blow on disk"]);
        talk.wait(ms(500));
        talk.transport(Server, Transport::WindowShut);
        talk.wait(ms(30_000));
        let all = talk.expect(Cause::Blocked, Server);
        assert!(
            all.len() == 1 && all[0].message.contains("low on disk"),
            "{all:?}"
        );

        talk.transport(Server, Transport::WindowOpen);
        talk.method(Server, [10, 61], &[]);
        talk.wait(ms(100));
        assert!(!talk.expect(Cause::Blocked, Server)[0].ongoing);
        talk.idle(ms(5000));
        assert_eq!(
            talk.expect(Cause::NotAcknowledging, talk.receiver)[1].cause,
            Cause::Blocked
        );
    }
}

#[test]
fn an_error_is_quoted_and_laid_to_the_side_that_sent_it() {
    for way in every_way().filter(|way| way.0 != Mqtt311) {
        for by in [Client, Server] {
            let mut talk = holding(way, 3);
            talk.fail(by, "<b>out of cheese");
            talk.idle(ms(400));
            assert!(
                talk.expect(Cause::Closed, by)[0]
                    .message
                    .contains("<b>out of cheese")
            );
        }
    }
}

#[test]
fn a_timeout_is_the_effect_of_the_wait_and_a_shutdown_is_not() {
    for way in WINDOWED {
        let mut talk = holding(way, 3);
        talk.idle(ms(5000));
        let mut other = talk.clone();
        talk.fail(talk.sender, "acknowledgement timed out");
        assert_eq!(
            talk.expect(Cause::NotAcknowledging, talk.receiver)[1].cause,
            Cause::Closed
        );
        other.fail(other.sender, "shutting down");
        other.expect(Cause::Closed, other.sender);
    }
}

// MQTT 5 sections 3.2.2.2 and 3.9.3, and MQTT 3.1.1 sections 3.2.2.3 and 3.9.3
#[test]
fn a_refused_login_or_subscription_is_the_servers_close() {
    let logins: [(&[u8], &[u8]); 2] = [
        (b"\x10\x0d\0\x04MQTT\x05\x02\0\0\0\0\0", b"\x20\x03\0\x87\0"),
        (b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0", b"\x20\x02\0\x05"),
    ];
    for (connect, connack) in logins {
        let mut monitor = Monitor::new(Options::default());
        monitor.feed(Client, connect, Stamp::default());
        monitor.feed(Server, connack, Stamp::default());
        let first = diagnose(&[&monitor.finish(Stamp::default()).unwrap()]).remove(0);
        assert_eq!((first.cause, first.by), (Cause::Closed, Some(Server)));
    }
    for (protocol, suback) in [
        (Mqtt5, &b"\x90\x04\0\x01\0\x87"[..]),
        (Mqtt311, b"\x90\x03\0\x01\x80"),
    ] {
        let mut talk = Talk::new((protocol, Server), 5);
        talk.send(Server, suback.into());
        talk.expect(Cause::Closed, Server);
    }
}

#[test]
fn a_dropped_socket_is_a_cause_only_with_work_in_hand() {
    for way in every_way() {
        for (by, how) in [
            (Client, Transport::Fin),
            (Server, Transport::Fin),
            (Server, Transport::Reset),
        ] {
            let [mut busy, mut idle, mut polite] = [3, 0, 3].map(|held| holding(way, held));
            polite.leave();
            for talk in [&mut busy, &mut idle, &mut polite] {
                talk.transport(by, how);
                talk.wait(ms(10));
                talk.transport(by.peer(), Transport::Fin);
                talk.wait(ms(60_000));
            }
            assert_eq!(busy.expect(Cause::Closed, by).len(), 1);
            idle.expect_health();
            polite.expect_health();
        }
    }
}

#[test]
fn heartbeats_alone_tell_nothing_unless_the_start_was_seen() {
    for way in WINDOWED {
        let mut talk = Talk::new(way, 10);
        talk.idle(ms(60_000));
        talk.expect_health();
        talk.begin_at(ms(1000));
        assert!(
            talk.expect(Cause::Unknown, None)[0]
                .advice
                .contains("reconnect")
        );
        assert_eq!(diagnose(&[&talk.report(), &holding(way, 0).report()]), []);
        // Among silent connections, it is said of the one that was joined late.
        let mut unread = talk.report();
        unread.joined_late = false;
        assert_eq!(diagnose(&[&unread, &talk.report()])[0].connection, 1);
    }
}

#[test]
fn a_violation_leads_and_the_side_that_it_overruns_is_not_stalled() {
    for way in WINDOWED {
        let mut talk = Talk::new(way, 2);
        talk.tops_up = false;
        let held = Vec::from_iter((0..20).map(|_| talk.deliver()));
        for number in held {
            talk.wait(ms(100));
            talk.ack(number);
        }
        let report = talk.report();
        let all = diagnose(&[&report]);
        assert_eq!(
            Vec::from_iter(all.iter().map(|each| (each.cause, each.by))),
            [(Cause::Violation, Some(talk.sender))],
            "{way:?}"
        );
        let mut blocked = report.lanes.iter().flat_map(|lane| &lane.blocked);
        assert!(blocked.all(|each| each.stalls == 0), "{way:?}");
    }
}

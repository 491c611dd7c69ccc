//! What is said of consumers and publishers that break no rule.

use amqp091_qos::wire::Method;
use amqp091_qos::{Consume, Dialect, Flow, LimitScope, Prefetch, Qos};
use flow_conformance::monitor::{
    Ending, Gate, Kind, Lane, Limit, Manner, Report, Scope, Transport,
};

use super::super::{Client, Server, assert_stall, has, ms, says};
use super::{Channel, name};

impl Channel {
    /// With the consumer `a`, under this prefetch.
    fn consuming(per_consumer_qos: bool, count: u16) -> Self {
        let mut channel = Self::new(per_consumer_qos);
        channel.qos(count);
        channel.consume("a");
        channel
    }

    fn open(&mut self, number: u16) {
        self.number = number;
        self.send(Client, Method::ChannelOpen);
        self.send(Server, Method::ChannelOpenOk);
    }

    fn global_qos(&mut self, count: u16) {
        let qos = Qos {
            global: true,
            ..Qos::new(Prefetch::from_wire(count))
        };
        self.send(Client, Method::Qos(qos));
        self.send(Server, Method::QosOk);
    }

    fn confirm(&mut self, publishes: usize) {
        self.send(Client, Method::ConfirmSelect { no_wait: true });
        for _ in 0..publishes {
            self.raw(Client, b"\0\x3c\0\x28\0\0\0\x04jobs\0");
        }
    }

    fn report(&self) -> Report {
        self.script.run(usize::MAX).unwrap()
    }

    fn first_lane(&self) -> Lane {
        self.report().lanes.remove(0)
    }
}

#[test]
fn an_idle_consumer_has_the_servers_tag_and_the_room_that_others_left_it() {
    let mut channel = Channel::consuming(false, 5);
    channel.consume("b");
    channel.deliver("b");
    channel.deliver("b");
    let lane = channel.first_lane();
    assert_eq!(lane.title(), "\"jobs\" (consumer \"a\" on channel 1)");
    assert!(
        matches!(
            lane.ending,
            Ending::Open {
                room: Limit::Count(3),
                ..
            }
        ),
        "{lane:?}"
    );
    assert_eq!(lane.blocked, []);
}

#[test]
fn a_stall_names_the_prefetch_that_was_full() {
    for (own, gate) in [
        (true, Gate::ConsumerPrefetch),
        (false, Gate::ChannelPrefetch),
    ] {
        let mut channel = Channel::consuming(own, 1);
        channel.deliver("a");
        channel.script.wait(2000);
        let words = format!(
            "{gate} for 2 s; it was the client's move to acknowledge \
             (oldest unacknowledged: delivery tag 1)"
        );
        assert_stall(&channel.report(), &words, "AMQP 0-9-1 basic.qos");

        // A gap ends it at the last frame that was seen.
        channel.script.send(Client, b"\x08\0\0\0\0\0\0\xce");
        channel.script.gap(Client);
        channel.script.wait(5000);
        assert_stall(&channel.report(), &words, "AMQP 0-9-1 basic.qos");
    }
}

#[test]
fn one_acknowledgement_settles_the_deliveries_of_several_consumers() {
    let mut channel = Channel::consuming(true, 5);
    channel.consume("b");
    for tag in ["a", "b", "a"] {
        channel.deliver(tag);
    }
    channel.raw(Client, b"\0\x3c\0\x50\0\0\0\0\0\0\0\x03\x01");
    let lanes = channel.report().lanes;
    assert_eq!(
        Vec::from_iter(lanes.iter().map(|lane| lane.activity.accepted)),
        [2, 1]
    );
}

#[test]
fn a_cancel_ends_the_wait_and_only_the_servers_is_a_closure() {
    for from in [Client, Server] {
        let mut channel = Channel::consuming(true, 1);
        channel.deliver("a");
        let at = channel.cancel(from, "a");
        channel.script.wait(5000);
        let report = channel.report();
        assert_eq!(report.findings, []);
        let closures = (report.closures.iter()).map(|it| (it.manner.clone(), it.at.packet));
        let expected = (from == Server).then_some((Manner::Cancelled, Some(at)));
        assert_eq!(Vec::from_iter(closures), Vec::from_iter(expected));
    }
}

#[test]
fn a_close_is_an_error_from_code_300_and_a_delivery_that_crosses_it_counts() {
    for (code, error) in [(200_u16, None), (300, Some("300 why"))] {
        let mut channel = Channel::consuming(true, 1);
        let close = [
            &b"\0\x14\0\x28"[..],
            &code.to_be_bytes(),
            b"\x03why\0\0\0\0",
        ];
        channel.raw(Client, &close.concat());
        channel.deliver("a");
        let report = channel.report();
        let closures = report.closures.into_iter().map(|it| (it.scope, it.manner));
        let expected = error.map(|text| (Scope::Channel(1), Manner::Error(text.into())));
        assert_eq!(Vec::from_iter(closures), Vec::from_iter(expected));
        assert_eq!(report.to_client.deliveries, 1);
    }
}

#[test]
fn a_close_ok_shows_an_orderly_end_though_the_close_was_lost() {
    let mut channel = Channel::new(true);
    channel.script.gap(Client);
    channel.number = 0;
    channel.send(Server, Method::ConnectionCloseOk);
    channel.script.signal(Server, Transport::Fin);
    assert_eq!(channel.report().closures, []);
}

#[test]
fn publishes_are_listed_after_consumers_with_a_lane_for_each_use_of_the_channel() {
    let mut channel = Channel::new(true);
    channel.confirm(2);
    channel.open(1);
    channel.confirm(1);
    channel.consume("a");
    let lanes = channel.report().lanes;
    assert_eq!(
        Vec::from_iter(lanes.iter().map(|lane| (lane.sender, lane.unacked))),
        [(Server, 0), (Client, 2), (Client, 1)]
    );
}

#[test]
fn a_channel_that_never_publishes_is_listed_only_if_it_was_paused() {
    let [resumed, paused] = [true, false].map(|active| {
        let mut channel = Channel::new(true);
        channel.send(Server, Method::Flow(Flow { active }));
        channel.script.wait(2000);
        channel.report()
    });
    assert_eq!((resumed.lanes.len(), paused.lanes.len()), (0, 1));
    assert_stall(
        &paused,
        "server's move to resume",
        "AMQP 0-9-1 channel.flow",
    );
}

#[test]
fn a_fetched_message_is_no_publish() {
    let mut channel = Channel::new(true);
    channel.raw(Client, b"\0\x3c\0\x46\0\0\x04jobs\0");
    channel.raw(
        Server,
        b"\0\x3c\0\x47\0\0\0\0\0\0\0\x01\0\0\x04jobs\0\0\0\0",
    );
    let report = channel.report();
    assert_eq!(
        (report.to_server.deliveries, &report.findings[..]),
        (0, &[][..])
    );
}

#[test]
fn a_single_active_consumer_has_no_rivals() {
    let mut channel = Channel::new(true);
    let arguments = super::sized(b"\x18x-single-active-consumert\x01");
    channel.raw(
        Client,
        &[b"\0\x32\0\x0a\0\0\x04jobs\0", &arguments[..]].concat(),
    );
    channel.consume("a");
    assert!(channel.first_lane().exclusive);
}

#[test]
fn a_raise_that_misses_its_consumer_withholds_from_when_it_was_asked() {
    let mut channel = Channel::consuming(true, 1);
    channel.deliver("a");
    channel.script.wait(500);
    channel.qos(5);
    channel.script.wait(2000);
    let missed = channel.first_lane().activity.missed_limit.unwrap();
    assert_eq!((missed.asked, missed.held), (5, 1));
    let withheld = missed.withheld.open().unwrap();
    assert_eq!(
        (missed.since.time, withheld.length),
        (withheld.since.time, ms(2000))
    );
}

#[test]
fn a_channel_limit_that_was_erased_is_still_what_the_client_believes() {
    let mut channel = Channel::new(true);
    channel.global_qos(2);
    channel.qos(5);
    channel.consume("a");
    (0..3).for_each(|_| _ = channel.deliver("a"));
    let missed = channel.first_lane().activity.missed_limit.unwrap();
    assert_eq!((missed.asked, missed.held), (2, 3));
}

#[test]
fn a_lower_limit_shuts_a_running_consumers_window_at_qos_ok() {
    let mut dialect = Dialect::SPECIFICATION;
    dialect.without_global = LimitScope::Consumer;
    let mut channel = Channel::consuming(false, 5);
    channel.script.options.dialect = Some(dialect);
    channel.deliver("a");
    channel.ask(1);
    channel.script.wait(500);
    channel.send(Server, Method::QosOk);
    channel.script.wait(2000);
    assert_eq!(channel.first_lane().blocked[0].total, ms(2000));
}

// basic.qos global
#[test]
fn a_connections_limit_reaches_the_consumers_of_other_channels_at_once() {
    let mut channel = Channel::consuming(false, 5);
    channel.script.options.timelines = true;
    channel.open(2);
    channel.script.wait(500);
    channel.global_qos(2);
    channel.script.wait(500);
    let (at, level) = channel.first_lane().timeline.levels().last().unwrap();
    assert_eq!((at, level.limit), (ms(500), Some(2)));
}

#[test]
fn after_each_gap_only_a_consumers_own_limit_is_known() {
    for (count, in_force) in [(5, Limit::Count(5)), (0, Limit::Unknown)] {
        let mut channel = Channel::consuming(true, count);
        for _ in 0..2 {
            channel.deliver("a");
            channel.script.gap(Client);
            assert_eq!(channel.first_lane().activity.backlog, None);
        }
        channel.deliver("a");
        // It may be the limit that the consumer has already.
        channel.qos(5);
        let report = channel.report();
        let lane = &report.lanes[0];
        assert_eq!((lane.in_force, lane.ending), (in_force, Ending::Unknown));
        assert!(!has(&report, Kind::IneffectiveLimit));
    }
}

// basic.qos prefetch-count
#[test]
fn a_no_ack_consumer_is_unlimited_whatever_was_missed() {
    let mut channel = Channel::new(true);
    channel.script.gap(Client);
    let consume = Consume {
        consumer_tag: name("a"),
        no_ack: true,
        no_wait: true,
        ..Consume::default()
    };
    channel.send(Client, Method::Consume(consume));
    channel.deliver("a");
    assert!(says(
        &channel.report(),
        "no prefetch applies to a no-ack consumer"
    ));
}

#[test]
fn a_full_report_keeps_the_lanes_that_wait_and_gives_notes_half_its_room() {
    let mut channel = Channel::new(true);
    (0..1002).for_each(|number| channel.consume(&number.to_string()));
    channel.deliver("0");
    channel.deliver("1001");
    channel.script.wait(1000);
    let report = channel.report();
    assert_eq!((report.lanes.len(), report.unlisted_lanes), (1000, 2));
    assert_eq!(
        report.lanes.iter().filter(|lane| lane.unacked > 0).count(),
        2
    );
    let notes = report
        .findings
        .iter()
        .filter(|it| it.kind == Kind::Unlimited);
    assert_eq!(notes.count(), 500);
}

//! Round trips, closed sockets, rounds and timelines, which are the same in every protocol.

use flow_conformance::monitor::{Manner, Transport};

use super::mqtt::{connected, puback, publish};
use super::{Client, Script, Server, ms};

/// Connected, with the client taking so long over each of its turns.
fn with_turns(turns: &[u64]) -> Script {
    let mut script = connected(5);
    for &turn in turns {
        script.wait(turn);
        script.send(Client, &[0xc0, 0]);
        script.send(Server, &[0xd0, 0]);
    }
    script
}

#[test]
fn a_half_is_the_median_turn_before_the_first_delivery() {
    let report = with_turns(&[900, 1, 20, 30, 10]).report();
    assert_eq!(report.client.round_trip, Some(ms(20)));

    let mut script = with_turns(&[20]);
    script.wait(20);
    script.send(Client, &publish(1, 1));
    script.send(Server, &publish(1, 1));
    for _ in 0..3 {
        script.wait(900);
        script.send(Client, &[0xc0, 0]);
        script.send(Server, &[0xd0, 0]);
    }
    assert_eq!(
        script.run(usize::MAX).unwrap().client.round_trip,
        Some(ms(20))
    );
}

#[test]
fn an_acknowledgement_much_faster_than_the_handshake_leaves_tcps_measure() {
    for (took, half) in [(80, 100), (79, 2)] {
        let mut script = with_turns(&[100]);
        script.signal(Client, Transport::RoundTrip(ms(2)));
        script.send(Server, &publish(1, 1));
        script.wait(took);
        script.send(Client, &puback(1));
        assert_eq!(script.report().client.round_trip, Some(ms(half)));
    }
}

#[test]
fn what_tcp_showed_follows_the_sides_when_they_are_swapped() {
    for (event, manner) in [
        (Transport::Fin, Manner::Dropped),
        (Transport::Reset, Manner::Reset),
    ] {
        let mut script = Script::default();
        script.join_late();
        script.signal(Server, Transport::RoundTrip(ms(7)));
        script.send(Server, &[&publish(1, 1)[..], &[0xc0, 0]].concat());
        script.signal(Server, event);
        let report = script.report();
        assert_eq!(report.client.round_trip, Some(ms(7)));
        assert_eq!(
            (report.closures[0].by, &report.closures[0].manner),
            (Client, &manner)
        );
    }
}

#[test]
fn an_acknowledgement_after_the_senders_close_reaches_nobody() {
    for (delay, accepted) in [(0, 1), (1, 0)] {
        let mut script = connected(5);
        script.send(Server, &publish(1, 1));
        script.signal(Server, Transport::Fin);
        script.wait(delay);
        script.send(Client, &puback(1));
        assert_eq!(script.report().lanes[0].activity.accepted, accepted);
    }
}

#[test]
fn acknowledgements_of_unseen_deliveries_have_a_pace_that_leaves_out_gaps() {
    let mut script = connected(5);
    for id in [1, 3] {
        script.gap(Client);
        script.wait(700);
        script.send(Client, &puback(id));
        script.wait(100);
        script.send(Client, &puback(id + 1));
    }
    script.send(Server, &publish(1, 5));
    script.wait(300);
    script.send(Client, &puback(5));
    let strays = script.report().client.stray_acks.unwrap();
    assert_eq!((strays.pace, strays.period.length), (ms(100), ms(900)));
}

#[test]
fn a_round_is_full_if_it_takes_at_most_a_fifth_longer_than_a_delivery() {
    for (pause, full) in [(20, true), (21, false)] {
        let mut script = connected(1);
        script.send(Server, &publish(1, 1));
        script.wait(100);
        script.send(Client, &puback(1));
        script.wait(pause);
        script.send(Server, &publish(1, 2));
        let report = script.report();
        let rounds = report.lanes[0].activity.full_rounds.as_ref();
        let lasted = rounds.map(|rounds| rounds.since.time.zip(report.ended.time));
        assert_eq!(
            lasted.flatten().map(|(since, end)| end - since),
            full.then_some(std::time::Duration::from_millis(120))
        );
    }
}

/// A window of one, which each delivery keeps shut for so long, with 10 ms between them.
fn spells(lengths: &[u64]) -> Script {
    let mut script = connected(1);
    script.options.timelines = true;
    for &length in lengths {
        script.wait(10);
        script.send(Server, &publish(1, 1));
        script.wait(length);
        script.send(Client, &puback(1));
    }
    script
}

#[test]
fn a_timeline_has_each_level_and_each_stall() {
    let mut script = spells(&[0, 1000, 3000, 3000, 500]);
    let lane = script.report().lanes.remove(0);
    let levels = (lane.timeline.levels()).map(|(at, level)| (at.as_millis(), level.in_flight));
    let shut = [
        (10, 10),
        (20, 1020),
        (1030, 4030),
        (4040, 7040),
        (7050, 7550),
    ];
    let changes = shut.into_iter().flat_map(|(from, to)| [(from, 1), (to, 0)]);
    assert_eq!(
        Vec::from_iter(levels),
        Vec::from_iter([(0, 0)].into_iter().chain(changes))
    );
    let stalls = [(20, 1020), (1030, 4030), (4040, 7040)].map(|(from, to)| (ms(from), ms(to)));
    assert_eq!(lane.timeline.stalls(), stalls);
    let [blocked] = lane.blocked[..] else {
        panic!("{lane:?}")
    };
    assert_eq!((blocked.total, blocked.stalls), (ms(7500), 3));
    assert_eq!(blocked.longest.since.time, Some(ms(1030)));

    script.options.timelines = false;
    assert_eq!(script.report().lanes[0].timeline.stalls(), []);
}

#[test]
fn a_timeline_keeps_the_first_hundred_stalls() {
    let report = spells(&[1000; 101]).run(usize::MAX).unwrap();
    assert_eq!(report.lanes[0].timeline.stalls().len(), 100);
}

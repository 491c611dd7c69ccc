//! The cross-check must catch each classic mistake, and say what happened.

use flow_conformance::System::{self, *};
use flow_conformance::check::{self, Answer, Report, Row, Verdict};
use flow_conformance::mapping::{self, Value};

fn sentences(report: &Report) -> Vec<String> {
    report.faults().map(Row::to_string).collect()
}

#[test]
fn copying_the_number_is_caught_in_every_direction() {
    let verdicts = |from| {
        let copy = |to| Row::judge(from, Value::Number(0), to, 0.into()).verdict;
        System::PROTOCOLS.map(copy)
    };
    assert_eq!(
        verdicts(Amqp10),
        [Verdict::Exact, Verdict::Illegal, Verdict::Inverted]
    );
    assert_eq!(verdicts(Mqtt5), [Verdict::Illegal; 3]);
    assert_eq!(
        verdicts(Amqp091),
        [Verdict::Inverted, Verdict::Illegal, Verdict::Exact]
    );
}

#[test]
#[should_panic(
    expected = "inverted (2 in all): AMQP 0-9-1 prefetch-count absent lets everything \
    through, but it became AMQP 1.0 link-credit absent, which lets nothing through. Use 2147483647."
)]
fn the_assertion_fails_on_a_copy() {
    check::assert_mapping(Amqp091, Amqp10, |prefetch| prefetch);
}

#[test]
fn truncating_to_16_bits_is_caught() {
    let report = check::sweep(Amqp10, Amqp091, |credit| match credit {
        None | Some(0) => Err(()),
        Some(credit) => Ok(credit & 0xffff),
    });
    assert_eq!(
        sentences(&report),
        [
            "AMQP 1.0 link-credit 65537 lets 65537 through, but it became AMQP 0-9-1 \
             prefetch-count 1, which lets 1 through. Use 65535.",
            "AMQP 1.0 link-credit 65536 lets 65536 through, but it became AMQP 0-9-1 \
             prefetch-count 0, which lets everything through. Use 65535.",
        ]
    );
    // The first 64 multiples of 2^16, 2^23 to 2^31, and the last multiples below 2^31 and 2^32.
    assert_eq!(report.count(Verdict::Inverted), 64 + 9 + 2);
}

#[test]
fn absent_read_as_zero_is_caught() {
    let report = check::sweep(Mqtt5, Amqp10, |maximum| match maximum {
        Some(0) => Err(()),
        other => Ok(other.unwrap_or(0)),
    });
    assert_eq!(
        (report.total(), report.failures(), report.warnings()),
        (65537, 1, 0)
    );
    let fault = report.faults().next().unwrap();
    assert_eq!(
        (fault.value, fault.verdict),
        (Value::Absent, Verdict::Inverted)
    );
}

#[test]
fn too_large_so_unlimited_is_caught() {
    let report = check::sweep(Amqp10, Amqp091, |credit| match credit {
        None | Some(0) => Err(()),
        Some(credit) => Ok(u16::try_from(credit).unwrap_or(0)),
    });
    assert_eq!(report.count(Verdict::Inverted), report.total() - 65537);
    assert_eq!(report.faults().next().unwrap().value, Value::Number(65536));
}

#[test]
fn always_one_is_a_warning_and_inverts_a_stop() {
    let report = check::sweep(Amqp091, Mqtt5, |_| 1);
    assert_eq!((report.failures(), report.warnings()), (0, 65536));
    assert!(!report.is_clean());
    report.assert_no_failures();

    let stop = Row::judge(Amqp10, Value::Number(0), Mqtt5, 1.into());
    assert_eq!(stop.verdict, Verdict::Inverted);
    assert!(
        stop.to_string()
            .ends_with("No value says that: do not subscribe, or withhold acknowledgements.")
    );
}

#[test]
#[should_panic(
    expected = "warning, refused (65536 in all): MQTT 5 Receive Maximum absent lets 65535 \
    through, and the mapping refuses it. Use 65535."
)]
fn the_assertion_fails_on_refusing_everything() {
    check::assert_mapping(Mqtt5, Amqp091, |_| Answer::Refuse);
}

#[test]
#[should_panic(expected = "widened (1 in all)")]
fn allowing_warnings_allows_no_failure() {
    let rows = [Row::judge(Mqtt5, Value::Number(5), Amqp091, 6.into())];
    rows.into_iter().collect::<Report>().assert_no_failures();
}

#[test]
fn credit_above_the_serial_range_may_be_read_but_not_granted() {
    let judge = |mapped: i64| Row::judge(Amqp10, Value::Number(1 << 31), Amqp10, mapped.into());
    assert_eq!(judge(1 << 31).verdict, Verdict::Illegal);
    assert_eq!(judge((1 << 31) - 1).verdict, Verdict::Narrowed);
    assert!(!judge((1 << 31) - 1).is_warning());
    assert!(judge((1 << 31) - 2).is_warning());
}

#[test]
fn on_demand_is_neither_stopped_nor_a_window() {
    let judge = |from, value: i64, to, mapped: i64| {
        Row::judge(from, Value::Number(value), to, mapped.into()).verdict
    };
    assert_eq!(judge(Pulsar, 0, Amqp10, 0), Verdict::Exact);
    assert_eq!(judge(Pulsar, 0, Amqp091, 0), Verdict::Inverted);
    assert_eq!(judge(Pulsar, 0, Amqp091, 1), Verdict::Widened);
    assert_eq!(judge(Amqp10, 0, Pulsar, 0), Verdict::Inverted);
    assert_eq!(judge(Amqp091, 5, Pulsar, 0), Verdict::Narrowed);
}

#[test]
fn our_mappings_between_any_two_systems_are_clean() {
    let numbers = [
        -1,
        0,
        1,
        10,
        11,
        2000,
        32768,
        65534,
        65535,
        65536,
        (1 << 31) - 1,
        1 << 31,
    ];
    for &from in System::ALL {
        for &to in System::ALL {
            let values = numbers
                .map(Value::Number)
                .into_iter()
                .chain([Value::Absent]);
            let ours =
                |value| Row::judge(from, value, to, mapping::translate(from, value, to).into());
            let report: Report = values.map(ours).collect();
            assert!(report.is_clean(), "{report}");
        }
    }
}

#[test]
fn a_report_counts_each_verdict_apart() {
    let judge = |mapped: i64| Row::judge(Mqtt5, Value::Number(5), Amqp091, mapped.into());
    let report: Report = [5, 4, 3, 6, 7, 8].map(judge).into_iter().collect();
    assert_eq!(Verdict::ALL.map(|v| report.count(v)), [1, 2, 0, 3, 0, 0]);
}

/// AMQP 1.0 section 2.7.4, and MQTT 5 section 3.1.
#[test]
fn a_carrier_is_a_whole_frame_that_starts_below_the_wrap_or_a_clean_session() {
    use amqp10_flow::wire::{self, Frame, MaxSize, Performative};
    let carrier = |system| check::Carrier::of(system, Value::Number(7)).unwrap();
    let flow = carrier(Amqp10);
    let decoded = wire::decode(flow.as_bytes(), MaxSize::ANY).unwrap();
    let Some(Frame::Performative {
        performative: Performative::Flow(flow),
        ..
    }) = decoded.complete()
    else {
        panic!("no flow")
    };
    let last = Some(amqp10_flow::Serial::new(u32::MAX));
    assert_eq!((flow.delivery_count, flow.next_incoming_id), (last, last));
    assert_eq!(
        carrier(Mqtt5).as_bytes(),
        b"\x10\x10\0\x04MQTT\x05\x02\0\0\x03\x21\0\x07\0\0"
    );
}

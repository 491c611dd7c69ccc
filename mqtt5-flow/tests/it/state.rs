//! The size of the state in memory, and its stored form.

use std::{fmt::Debug, hash::Hash};

use mqtt5_flow::{Client, Fixed, Misuse, ReceiveQuota, SendQuota, Server, SessionError};

use crate::reconnect::{busy_plan, busy_receiver, busy_sender};
use crate::*;

/// Version 1, which every later release must import. Never change these.
const SENDER_V1: &[u8] =
    b"MQ5S\x01\0\0\0\x07\0\x05\0\x0A\x01\0\x28\x03\0\x14\x02\0\x1E\x01\0\x32\x03";
const RECEIVER_V1: &[u8] = b"MQ5R\x01\0\0\0\0\0\x02\0\x05\x01\0\x04\x01";

#[test]
fn sizes() {
    fn tracker<const N: usize>() -> [usize; 2] {
        [
            size_of::<Sender<Fixed<N>>>(),
            size_of::<Receiver<Fixed<N>>>(),
        ]
        .map(|size| size - 16 * N)
    }
    assert_eq!((size_of::<SendQuota>(), size_of::<ReceiveQuota>()), (8, 4));
    assert_eq!(
        [tracker::<1>(), tracker::<20>(), tracker::<65_535>()],
        [[28, 32]; 3]
    );
    assert_eq!(size_of::<Client<Fixed<10>, Fixed<4>>>(), 80 + 160 + 128);
}

#[test]
fn machines_are_plain_values_that_can_be_constants() {
    fn plain<T: Clone + Debug + Eq + Hash + Send + Sync + Default>(constant: T) {
        assert_eq!(constant, T::default());
    }
    plain(const { Client::<Fixed<4>, Growable>::new() });
    plain(const { Server::<Growable, Fixed<4>>::new() });
}

#[test]
fn a_senders_session_has_the_stored_form_of_version_1() {
    let (sender, mut out) = (busy_sender(), [0xAA; 27]);
    assert_eq!(sender.session_len(), 26);
    assert_eq!(
        sender.export_session(&mut out[..25]),
        Err(SessionError::BufferTooSmall { needed: 26 })
    );
    assert_eq!(out, [0xAA; 27]);
    assert_eq!(sender.export_session(&mut out), Ok(26));
    assert_eq!((&out[..26], out[26]), (SENDER_V1, 0xAA));

    let mut sender = Sender::<Fixed<5>>::import_session(SENDER_V1).unwrap();
    assert_eq!(sender.resend_plan().collect::<Vec<_>>(), busy_plan());
    assert_eq!(sender.next_id(), Some(id(7)));
    sender.open(Some(max(3)), Session::Resumed, drop).unwrap();
    assert_eq!(resend(&mut sender), [qos1(10)]);
}

#[test]
fn a_receivers_session_has_the_stored_form_of_version_1() {
    let old = busy_receiver();
    let mut out = vec![0; old.session_len()];
    assert_eq!(old.export_session(&mut out), Ok(17));
    assert_eq!(out, RECEIVER_V1);

    let mut receiver = Receiver::<Fixed<3>>::import_session(RECEIVER_V1).unwrap();
    receiver.open(Some(max(3)), Session::Resumed, drop).unwrap();
    assert_eq!(receiver.on_publish(qos2(4)), Ok(Arrival::Repeat));
    arrive(&mut receiver, qos2(2));
    assert_eq!(
        receiver.acknowledge(old.ticket(id(2)).unwrap(), OK),
        Err(Misuse::StaleAck(id(2)))
    );
}

#[test]
fn damaged_session_data_is_refused_with_its_cause() {
    let import = |data: &[u8]| Sender::<Growable>::import_session(data).unwrap_err();
    let changed = |offset: usize, byte| {
        let mut data = SENDER_V1.to_vec();
        data[offset] = byte;
        import(&data)
    };
    assert_eq!(import(RECEIVER_V1), SessionError::WrongMagic);
    assert_eq!(changed(4, 2), SessionError::UnknownVersion(2));
    for (offset, byte, field) in [(6, 1, 5), (8, 0, 5), (15, 0, 14), (13, 0, 13), (25, 4, 25)] {
        assert_eq!(changed(offset, byte), SessionError::IllegalValue(field));
    }
    assert_eq!(changed(15, 10), SessionError::RepeatedId(id(10)));
    assert_eq!(
        changed(10, 4),
        SessionError::WrongLength {
            expected: 23,
            found: 26
        }
    );
    for found in 0..26 {
        let expected = if found < 11 { 11 } else { 26 };
        assert_eq!(
            import(&SENDER_V1[..found]),
            SessionError::WrongLength { expected, found }
        );
    }
    assert_eq!(
        Sender::<Fixed<4>>::import_session(SENDER_V1),
        Err(SessionError::StorageFull(5))
    );
    assert_eq!(
        Receiver::<Growable>::import_session(b"MQ5R\x01\0\0\0\0\0\x01\0\x05\x02"),
        Err(SessionError::IllegalValue(13))
    );
}

#[test]
fn serde_cannot_smuggle_in_a_zero() {
    assert_eq!(
        serde_json::from_str::<ReceiveMaximum>("20").unwrap(),
        max(20)
    );
    assert!(serde_json::from_str::<ReceiveMaximum>("0").is_err());
    assert!(serde_json::from_str::<Delivery>(r#"{"AtLeastOnce":0}"#).is_err());
}

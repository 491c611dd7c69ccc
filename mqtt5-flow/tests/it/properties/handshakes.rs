//! `Client` and `Server` under any handshake packets, in any order.

use arbitrary::{Result, Unstructured};
use mqtt5_flow::wire::Packet;
use mqtt5_flow::{Client, Connack, Connect, Fixed, Growable, ReasonCode, ReceiveMaximum, Server};

/// Each side's limit binds the other (3.1.2.11.3, 3.2.2.3.3), a refused packet changes nothing, and
/// every refusal can be sent.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let mut client = Client::<Fixed<4>, Growable>::new();
    let mut server = Server::<Fixed<4>, Growable>::new();
    let (mut pending, mut has_begun) = (None::<Connect>, false);
    // The Receive Maximum of the CONNECT and of the CONNACK, while a connection is open.
    let mut limits = None;
    while !u.is_empty() {
        let before = (client.clone(), server.clone());
        match u.int_in_range(0..=4)? {
            0 | 1 => {
                let connect = Connect {
                    clean_start: u.arbitrary()?,
                    receive_maximum: u.arbitrary()?,
                    ..Connect::default()
                };
                let taken = [
                    client.sent_connect(&connect).is_ok(),
                    server.on_connect(&connect).is_ok(),
                ];
                assert_eq!(taken, [!has_begun; 2], "MQTT-3.1.0-2");
                if has_begun {
                    assert_eq!((&client, &server), (&before.0, &before.1));
                } else {
                    (pending, has_begun) = (Some(connect), true);
                }
            }
            2 | 3 => {
                let fails = pending.is_some() && u.ratio(1, 4)?;
                let connack = Connack {
                    session_present: u.arbitrary()?,
                    reason_code: if fails {
                        ReasonCode::NOT_AUTHORIZED
                    } else {
                        ReasonCode::SUCCESS
                    },
                    receive_maximum: u.arbitrary()?,
                    ..Connack::default()
                };
                // MQTT-3.2.2-2
                let answered =
                    pending.take_if(|connect| !(connect.clean_start && connack.session_present));
                let taken = [
                    client.on_connack(&connack, drop).is_ok(),
                    server.sent_connack(&connack, drop).is_ok(),
                ];
                assert_eq!(taken, [answered.is_some(); 2]);
                match answered {
                    None => assert_eq!((&client, &server), (&before.0, &before.1)),
                    Some(_) if fails => {}
                    Some(connect) => {
                        limits = Some([connect.receive_maximum, connack.receive_maximum]);
                    }
                }
            }
            _ => {
                client.disconnect(drop);
                server.disconnect(drop);
                (pending, has_begun, limits) = (None, false, None);
            }
        }
        let expected = [0, 1].map(|side| limits.map(|it| it[side].unwrap_or(ReceiveMaximum::MAX)));
        assert_eq!([client.receiver.limit(), server.receiver.limit()], expected);
        assert_eq!(
            [server.sender.peer_limit(), client.sender.peer_limit()],
            expected
        );

        let code = u.arbitrary()?;
        for refusal in [client.refusal(code), server.refusal(code)] {
            Packet::from(refusal).encoded_len().unwrap();
        }
    }
    Ok(())
}

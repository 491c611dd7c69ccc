//! What the terminal report and the page show, and what they keep back.

use amqp10_flow::wire::Performative;
use amqp10_flow::{Attach, Begin, Handle, Serial, Terminus, Transfer};

use super::packets::{Conversation, PLAIN};
use super::{OVERRUNS, audit, file};
use crate::run::flowcheck;

/// The terminal report, the JSON and the page.
fn outputs(capture: &[u8]) -> [String; 3] {
    let page = tempfile::NamedTempFile::new().unwrap();
    let text = audit(capture, &["--html", page.path().to_str().unwrap()]).stdout;
    [
        text,
        audit(capture, &["--json"]).stdout,
        std::fs::read_to_string(page).unwrap(),
    ]
}

#[test]
fn the_report_leads_with_the_conclusion_and_cites_the_specification() {
    let [text, _, page] = outputs(&file(OVERRUNS[2]));
    assert!(text.starts_with("1 violation, by the server."), "{text}");
    for output in [&text, &page] {
        assert!(
            output.contains("packet 95") && output.contains("section 3.3.4"),
            "{output}"
        );
    }
    assert!(page.contains("<svg") && !page.contains("<script") && !page.contains("src="));
}

#[test]
fn names_stay_text_and_payloads_stay_out() {
    const NAME: &str = "<img>\u{1b}[2J\u{9b}";
    let begin = Begin {
        incoming_window: 10,
        ..Begin::default()
    };
    let source = Some(Terminus::Address(NAME));
    let client = [
        Performative::Begin(begin),
        Performative::Attach(Attach {
            source,
            ..Attach::receiver(NAME, Handle(0))
        }),
    ];
    let server = [
        Performative::Begin(Begin {
            remote_channel: Some(0),
            ..begin
        }),
        Performative::Attach(Attach {
            source,
            ..Attach::sender(NAME, Handle(0), Serial::new(0))
        }),
        Performative::Transfer(Transfer {
            payload: b"secret",
            ..Transfer::new(Handle(0), Serial::new(0), b"t")
        }),
    ];
    let (mut conversation, mut segments) = Conversation::open(5672);
    for (from, frames) in [&client[..], &server[..]].into_iter().enumerate() {
        let mut bytes = b"AMQP\0\x01\0\0".to_vec();
        for frame in frames {
            frame.on_channel(0).put(&mut bytes).unwrap();
        }
        segments.push(conversation.says(from, &bytes));
    }
    let [text, json, page] = outputs(&PLAIN.file(&segments));
    assert!(
        text.contains(r"<img>\u{1b}[2J\u{9b}") && text.contains("overrun"),
        "{text}"
    );
    assert!(page.contains("&lt;img&gt;") && !page.contains("<img"));
    for output in [text, json, page] {
        assert!(
            !output.contains(['\u{1b}', '\u{9b}']) && !output.contains("secret"),
            "{output}"
        );
    }
}

#[test]
fn credentials_stay_out() {
    let capture = file("amqp091-rabbitmq4-pika-prefetch10.pcap");
    assert!(capture.windows(5).any(|bytes| bytes == b"guest"));
    assert!(
        outputs(&capture)
            .iter()
            .all(|output| !output.contains("guest"))
    );
}

#[test]
fn the_page_never_replaces_the_capture() {
    let capture = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&capture, file(OVERRUNS[0])).unwrap();
    let path = capture.path().to_str().unwrap();
    assert_eq!(flowcheck(&["audit", path, "--html", path]).status, 2);
    assert_eq!(std::fs::read(path).unwrap(), file(OVERRUNS[0]));
}

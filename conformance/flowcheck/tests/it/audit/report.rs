//! What the terminal report and the page show, and what they keep back.

use amqp10_flow::wire::Performative;
use amqp10_flow::{Attach, Begin, Detach, ErrorInfo, Handle, Serial, Terminus, Transfer};

use super::incidents::incident;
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

/// A session on which the server sends one delivery without credit on each of so many links, and
/// then detaches the first with this reason.
fn overrun_links(links: u32, reason: &str) -> Vec<u8> {
    let begin = Begin {
        incoming_window: u32::MAX,
        ..Begin::default()
    };
    let (mut conversation, mut segments) = Conversation::open(5672);
    for from in 0..2 {
        segments.push(conversation.says(from, b"AMQP\0\x01\0\0"));
    }
    let mut say = |from, frame: Performative<'_>| {
        let mut bytes = Vec::new();
        frame.on_channel(0).put(&mut bytes).unwrap();
        segments.push(conversation.says(from, &bytes));
    };
    say(0, Performative::Begin(begin));
    say(
        1,
        Performative::Begin(Begin {
            remote_channel: Some(0),
            ..begin
        }),
    );
    for link in 0..links {
        let (name, handle) = (link.to_string(), Handle(link));
        say(0, Performative::Attach(Attach::receiver(&name, handle)));
        say(
            1,
            Performative::Attach(Attach::sender(&name, handle, Serial::new(0))),
        );
        say(
            1,
            Performative::Transfer(Transfer::new(handle, Serial::new(link), b"t")),
        );
    }
    let error = Some(ErrorInfo {
        condition: "amqp:internal-error",
        description: Some(reason),
        info: None,
    });
    say(
        1,
        Performative::Detach(Detach {
            handle: Handle(0),
            closed: true,
            error,
        }),
    );
    PLAIN.file(&segments)
}

#[test]
fn the_headline_counts_the_violations_that_are_not_listed() {
    let text = audit(&overrun_links(3000, ""), &[]).stdout;
    let headline = text.lines().next().unwrap();
    assert!(
        headline.starts_with("3,000 violations, by the server."),
        "{headline}"
    );
    assert!(
        headline.contains("2,000 links or consumers are counted but not listed"),
        "{headline}"
    );
}

#[test]
fn a_quoted_reason_stays_text() {
    let outputs = outputs(&overrun_links(1, "<img>\u{1b}[2J\nforged"));
    assert!(
        outputs[0].contains(r"amqp:internal-error: <img>\u{1b}[2J"),
        "{}",
        outputs[0]
    );
    assert!(outputs[2].contains("&lt;img&gt;") && !outputs[2].contains("<img"));
    for output in outputs {
        assert!(
            !output.contains('\u{1b}') && !output.contains("\nforged"),
            "{output}"
        );
    }
}

#[test]
fn the_report_opens_with_the_cause_and_the_page_marks_it() {
    let [text, _, page] = outputs(&incident("amqp091-ack-leak.pcap"));
    assert!(
        text.starts_with("The client skipped 9 deliveries on \"ack-leak\""),
        "{text}"
    );
    assert!(page.contains("<title>ack-leak by the client at packet 23</title>"));
    // Its window is full throughout, for jobs of 1.5 s.
    let [text, ..] = outputs(&incident("amqp091-healthy-long-jobs.pcap"));
    assert!(text.starts_with("No violations. 4 deliveries"), "{text}");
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

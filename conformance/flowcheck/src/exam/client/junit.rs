//! The outcomes as `JUnit` XML, which CI services show as test results.

use std::io::{self, Write};

use quick_xml::Writer;

use super::play::{Ending, Played};
use super::report::Report;
use crate::output::Escaped;

pub fn write(report: &Report, file: impl Write) -> io::Result<()> {
    let suite = format!("flowcheck.{}", report.protocol.system().name());
    let cases: Vec<_> = report.played.iter().map(|it| (it, remark(it))).collect();
    let count = |element| {
        let remarks = cases.iter().filter_map(|(_, remark)| remark.as_ref());
        remarks
            .filter(|(name, _)| *name == element)
            .count()
            .to_string()
    };
    let mut xml = Writer::new_with_indent(file, b' ', 2);
    xml.create_element("testsuite")
        .with_attributes([
            ("name", suite.as_str()),
            ("tests", &cases.len().to_string()),
            ("failures", &count("failure")),
            ("errors", &count("error")),
            ("skipped", &count("skipped")),
        ])
        .write_inner_content(|xml| {
            for (played, remark) in &cases {
                let class = format!("{suite}.{}", played.scenario.role);
                let case = xml.create_element("testcase");
                let case =
                    case.with_attributes([("classname", &*class), ("name", played.scenario.name)]);
                match remark {
                    None => case.write_empty()?,
                    Some((element, message)) => case.write_inner_content(|xml| {
                        let message = Escaped(message).to_string();
                        let remark = xml.create_element(*element);
                        remark
                            .with_attribute(("message", &*message))
                            .write_empty()
                            .map(drop)
                    })?,
                };
            }
            Ok(())
        })?;
    writeln!(xml.get_mut())?;
    xml.get_mut().flush()
}

/// The element that says why a case is no plain pass, and its message. A known failure is
/// skipped, so that the file agrees with the exit status.
fn remark(played: &Played) -> Option<(&'static str, String)> {
    let rule = played.scenario.summary;
    Some(match (&played.ending, played.is_known) {
        (Ending::Passed, false) => return None,
        (Ending::Passed, true) => ("failure", "passed, but is a known failure".into()),
        (Ending::Failed(failure), false) => ("failure", format!("{rule} {failure}")),
        (Ending::Failed(failure), true) => ("skipped", format!("known failure: {failure}")),
        (Ending::Skipped(reason), _) => ("skipped", reason.clone()),
        (Ending::Error(reason), _) => ("error", reason.clone()),
        (Ending::NotRun, _) => ("error", "not run".into()),
    })
}

//! Questions about a diagnosis.

use flow_conformance::diagnosis::{self, Cause, Diagnosis};
use flow_conformance::monitor::Report;

/// The diagnosis, each entry of which must give its cause, its own evidence and the next step.
#[track_caller]
pub fn diagnose(reports: &[&Report]) -> Vec<Diagnosis> {
    let all = diagnosis::diagnose(reports);
    for found in &all {
        let shows = |sentence: &String| !sentence.starts_with("This concerns");
        let is_whole = found.message.ends_with('.') && found.advice.ends_with('.');
        assert!(is_whole && found.evidence.iter().any(shows), "{found:#?}");
    }
    all
}

pub fn find(report: &Report, cause: Cause) -> Option<Diagnosis> {
    (diagnose(&[report]).into_iter()).find(|found| found.cause == cause)
}

/// Whether the cause was still so at the end, if it is named at all.
pub fn ongoing(report: &Report, cause: Cause) -> Option<bool> {
    find(report, cause).map(|found| found.ongoing)
}

/// Whether the message, the evidence or the advice has these words.
pub fn says(found: &Diagnosis, words: &str) -> bool {
    let mut sentences = (found.evidence.iter()).chain([&found.message, &found.advice]);
    sentences.any(|sentence| sentence.contains(words))
}

#[track_caller]
pub fn assert_says(found: &Diagnosis, facts: &[&str]) {
    for fact in facts {
        assert!(says(found, fact), "no {fact:?} in {found:#?}");
    }
}

#[track_caller]
pub fn assert_says_if(is_true: bool, found: &Diagnosis, fact: &str) {
    assert_eq!(says(found, fact), is_true, "{fact:?} in {found:#?}");
}

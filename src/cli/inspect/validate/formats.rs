//! Prints a validation report as text, JSON and JUnit XML.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cli::page::{BAD, COMMAND, DIM, GOOD, PLAIN, Page, WARN};
use crate::conformance::selftest::FixtureResult;
use crate::conformance::{Finding, Rule, Severity, Tally, ValidationReport};
use crate::model::text::{counted, grouped};

fn label(severity: Severity) -> &'static str {
    match severity {
        Severity::Warning => "warn:",
        Severity::Failure => "FAIL:",
    }
}

/// `<file>: <message>`, as AOS-1's own validator prints it. Only the log's name is followed by a line number.
fn finding_text(Finding { fault, .. }: &Finding) -> String {
    let (file, message) = (fault.file.name(), &fault.message);
    match fault.line {
        Some(line) if fault.file.is_log() => format!("{file}:{line}: {message}"),
        Some(line) => format!("{file}: {message} (line {line})"),
        None => format!("{file}: {message}"),
    }
}

fn left_out(tally: &Tally) -> Option<String> {
    let (more, all) = (grouped(tally.not_shown), grouped(tally.count));
    (tally.not_shown > 0).then(|| format!("... and {more} more of [{}], {all} in all", tally.rule.id()))
}

pub fn text(report: &ValidationReport) -> Page {
    let mut page = Page::default();
    for finding in report.findings.shown() {
        let style = if finding.severity == Severity::Failure { BAD.bold() } else { WARN };
        let (finding_text, rule) = (format!(" {} ", finding_text(finding)), format!("[{}]", finding.rule.id()));
        page.whole_row(&[(style, label(finding.severity)), (PLAIN, &finding_text), (DIM, &rule)]);
        page.whole_row(&[(COMMAND, "  hint: "), (PLAIN, &finding.fault.hint)]);
    }
    for line in report.findings.tallies().filter_map(|tally| left_out(&tally)) {
        page.line(&line);
    }
    let count = |severity, noun| counted(report.findings.count(severity) as usize, noun);
    let (failures, warnings) = (count(Severity::Failure, "failure"), count(Severity::Warning, "warning"));
    let dir =
        report.dir.strip_prefix(".").ok().filter(|dir| dir.file_name().is_some()).unwrap_or(&report.dir).display();
    if !report.conforms() {
        page.whole_row(&[(BAD.bold(), "NOT CONFORMANT"), (PLAIN, &format!(": {dir} has {failures} and {warnings}"))]);
        return page;
    }
    let sizes =
        [counted(report.tasks, "task"), counted(report.agents, "agent"), counted(report.events, "event"), warnings];
    let chain = match &report.head {
        Some(head) => format!("its hash chain holds up to event {}, head {}", head.seq, head.hash),
        None => "its log has no hash chain".into(),
    };
    page.whole_row(&[
        (GOOD.bold(), "OK"),
        (PLAIN, &format!(": {dir} conforms to AOS-1 ({}); {chain}", sizes.join(", "))),
    ]);
    page
}

pub fn selftest(results: &[FixtureResult]) -> Page {
    let named = |rules: &BTreeSet<(Severity, Rule)>| {
        let names: Vec<String> = rules
            .iter()
            .map(|(severity, rule)| match severity {
                Severity::Warning => format!("warns of [{}]", rule.id()),
                Severity::Failure => format!("fails [{}]", rule.id()),
            })
            .collect();
        if names.is_empty() { "is clean".into() } else { names.join(", ") }
    };
    let mut page = Page::default();
    for result @ FixtureResult { folder, expected, found } in results {
        if result.passed() {
            page.whole_row(&[(GOOD, "ok   "), (PLAIN, &format!(" {folder} {}", named(found)))]);
        } else {
            let what =
                format!(" {folder}: it {}, but a sound validator finds that it {}", named(found), named(expected));
            page.whole_row(&[(BAD.bold(), "FAIL:"), (PLAIN, &what)]);
        }
    }
    let passed = results.iter().filter(|result| result.passed()).count();
    let (style, verdict) = if passed == results.len() { (GOOD, "OK") } else { (BAD, "SELFTEST FAILED") };
    let summary = format!(": {passed} of {} got the expected verdict", counted(results.len(), "fixture"));
    page.whole_row(&[(style.bold(), verdict), (PLAIN, &summary)]);
    page
}

pub fn json(report: &ValidationReport) -> Value {
    json!({
        "conformant": report.conforms(),
        "directory": report.dir.to_string_lossy(),
        "failures": report.findings.count(Severity::Failure),
        "warnings": report.findings.count(Severity::Warning),
        "tasks": report.tasks,
        "agents": report.agents,
        "events": report.events,
        "head": report.head,
        "findings": report.findings.shown(),
        "counts": report.findings.tallies().collect::<Vec<_>>(),
    })
}

/// Each rule is one test case, and its warnings are that case's output.
pub fn junit(report: &ValidationReport) -> Page {
    let (shown, tallies) = (report.findings.shown(), report.findings.tallies().collect::<Vec<_>>());
    let failed = tallies.iter().filter(|tally| tally.severity == Severity::Failure).count();
    let totals = format!(r#"tests="{}" failures="{failed}" errors="0""#, Rule::ALL.len());
    let mut page = Page::default();
    page.line(r#"<?xml version="1.0" encoding="UTF-8"?>"#).line(&format!(r#"<testsuites name="validate" {totals}>"#));
    page.line(&format!(r#"  <testsuite name="{}" {totals}>"#, escaped(&report.dir.to_string_lossy())));
    for rule in Rule::ALL {
        page.line(&format!(r#"    <testcase classname="aos-1" name="{}">"#, rule.id()));
        for tally in tallies.iter().rev().filter(|tally| tally.rule == *rule) {
            let findings: Vec<_> =
                shown.iter().filter(|found| (found.rule, found.severity) == (*rule, tally.severity)).collect();
            let first = findings.first().map(|first| escaped(&finding_text(first))).unwrap_or_default();
            let (opening, closing) = match tally.severity {
                Severity::Failure => (format!(r#"<failure type="{}" message="{first}">"#, rule.id()), "</failure>"),
                Severity::Warning => ("<system-out>".into(), "</system-out>"),
            };
            page.line(&format!("      {opening}"));
            for finding in findings {
                page.line(&escaped(&format!("{} {}", label(finding.severity), finding_text(finding))));
                page.line(&escaped(&format!("  hint: {}", finding.fault.hint)));
            }
            if let Some(line) = left_out(tally) {
                page.line(&line);
            }
            page.line(&format!("      {closing}"));
        }
        page.line("    </testcase>");
    }
    page.line("  </testsuite>").line("</testsuites>");
    page
}

/// Escapes text for XML. Control characters, which XML also forbids, are escaped by `Page`.
fn escaped(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

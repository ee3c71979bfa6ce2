//! Output that is forged, cut, huge or malformed.

use std::path::Path;

use super::{Recording, expected};
use crate::model::{ExitReason, TestResults};
use crate::secrets::Secrets;
use crate::test_results::OutputReader;

/// One case of each format in which a test's own output can stand among the runner's lines.
const RED_CASES: [&str; 11] = [
    "pytest-plain",
    "pytest-no-summary",
    "unittest-verbose",
    "go-plain",
    "go-verbose",
    "rust-all",
    "rust-nextest",
    "jest-plain",
    "vitest-plain",
    "node-tap",
    "node-spec",
];

fn failed_check(command: &str, output: &str, report: &str) -> Recording {
    Recording { folder: "/work".into(), command: command.into(), code: 1, output: output.into(), report: report.into() }
}

/// Whether someone who trusts `forged` would believe that fewer tests fail than really do.
fn hides_a_failure(forged: &TestResults, real: &TestResults) -> bool {
    forged.lists_every_failure()
        && forged.failures.len() < real.failures.len()
        && forged.failures.iter().all(|failure| real.failure(&failure.name).is_some())
}

#[test]
fn no_line_of_a_runner_hides_a_failure_when_a_test_prints_it() {
    for case in RED_CASES {
        let (recording, green) =
            (Recording::of(case), Recording::of(&format!("{}-green", case.split('-').next().unwrap())));
        let (real, lines) = (recording.read(), Vec::from_iter(recording.output.split_inclusive('\n')));
        // A whole green run, and a sample of single lines, are put before each line in turn.
        let mut random = fastrand::Rng::with_seed(1);
        for at in 0..lines.len() {
            for printed in [green.output.as_str(), lines[random.usize(..lines.len())], lines[lines.len() - 1], "\x1b["]
            {
                let output = [&lines[..at].concat(), printed, &lines[at..].concat()].concat();
                let forged = Recording { output, ..Recording::of(case) }.read_in_pieces(4096);
                assert!(
                    !forged.is_some_and(|forged| hides_a_failure(&forged, &real)),
                    "{case}: {printed:?} before line {at}"
                );
            }
        }
    }
}

#[test]
fn a_long_unfinished_line_does_not_hide_the_result_after_it() {
    let output = format!(
        "--- FAIL: TestOld (0.00s)\n{}--- FAIL: TestNew (0.00s)\nFAIL\nFAIL\tshop\t0.1s\n",
        "x".repeat(1 << 20)
    );
    assert!(failed_check("go test", &output, "").read().failure("shop::TestNew").is_some());
}

#[test]
fn output_that_is_cut_before_its_summary_is_never_trusted() {
    for case in [
        "pytest-plain",
        "unittest-plain",
        "go-here",
        "rust-all",
        "rust-nextest",
        "jest-plain",
        "vitest-plain",
        "node-tap",
    ] {
        let recording = Recording::of(case);
        let (real, lines) = (recording.read(), Vec::from_iter(recording.output.split_inclusive('\n')));
        for end in 0..lines.len() {
            // Cargo's error is what shows that a binary was not the last.
            let is_between_binaries =
                lines[..end].iter().rfind(|line| line.trim() != "").is_some_and(|it| it.contains("test result"));
            let cut = Recording { output: lines[..end].concat(), ..Recording::of(case) }.read_in_pieces(4096);
            assert!(
                is_between_binaries || !cut.is_some_and(|cut| hides_a_failure(&cut, &real)),
                "{case} cut at line {end}"
            );
        }
    }
}

#[test]
fn the_exit_code_has_the_last_word() {
    for (case, code) in [("pytest-plain", 0), ("pytest-green", 1), ("pytest-plain", 139), ("go-green", 2)] {
        assert!(!Recording { code, ..Recording::of(case) }.read().explains_exit, "{case} with {code}");
    }
    let mut reader = OutputReader::new("pytest", Path::new("/work"));
    reader.push(Recording::of("pytest-plain").output.as_bytes());
    let results =
        reader.finish(b"", &ExitReason::TimedOut { after_s: 1.0 }, &Secrets::in_folders(Vec::new(), &[])).unwrap();
    assert_eq!((results.failed, results.is_complete, results.explains_exit), (3, false, false));
}

#[test]
fn a_step_that_failed_or_never_ran_beside_the_tests_is_noticed() {
    let red = Recording::of("jest-verbose").output;
    let lists_all = |command, output: String| failed_check(command, &output, "").read().lists_every_failure();
    assert!(lists_all("npm ci && npm test", format!("> jest\n{red}npm error Lifecycle script `test` failed\n")));
    assert!(!lists_all("npm test", format!("> jest && tsc\n{red}")));
    assert!(!lists_all("npm test && npm run lint", red.clone()));
    assert!(!lists_all("make -k", format!("a.js: unused\nmake: *** [lint] Error 1\n{red}make: *** [test] Error 1\n")));
    assert!(!lists_all("jest", format!("Jest: \"global\" coverage threshold for lines (90%) not met: 50%\n{red}")));
}

#[test]
fn output_of_no_runner_gives_no_results() {
    let output =
        "PASS a\nFAIL b\nok 1\nOK\n3 files in 2s\nerror: could not compile `shop` (lib)\nrunning fine\n✖ 2 problems\n";
    assert_eq!(failed_check("./lint", output, "<html>").read_in_pieces(100), None);
}

#[test]
fn the_results_of_a_huge_suite_stay_small() {
    let passes: String = (0..20_000).map(|number| format!("--- PASS: Test{number} (0.00s)\n")).collect();
    let green =
        Recording { code: 0, ..failed_check("go test -v", &format!("{passes}PASS\nok  \tshop\t1s\n"), "") }.read();
    assert_eq!((green.passed, green.lists_every_failure()), (20_000, true));
    assert!(serde_json::to_string(&green).unwrap().len() < 4500);

    let (name, message) = ("n".repeat(500), "m".repeat(1500));
    let failures: String =
        (0..1000).map(|number| format!("--- FAIL: Test{name}{number} (0.00s)\n    {message}\n")).collect();
    let red = failed_check("go test", &format!("{failures}FAIL\nFAIL\tshop\t1s\n"), "").read();
    assert_eq!((red.failed, red.failures.len(), red.lists_every_failure()), (1000, 300, false));
    assert!(red.failures.iter().all(|failure| failure.name.chars().count() <= 200 && !failure.name.ends_with(')')));
    assert!(serde_json::to_string(&red).unwrap().len() < 85_000);
}

#[test]
fn shuffled_lines_and_stray_bytes_cause_no_panic() {
    let all: String = expected().map(|(case, _)| Recording::of(case).output).collect();
    let (lines, mut random) = (Vec::from_iter(all.split_inclusive('\n')), fastrand::Rng::with_seed(2));
    let mut reader = OutputReader::new("make", Path::new("/samples"));
    for _ in 0..30_000 {
        let line = lines[random.usize(..lines.len())].as_bytes();
        reader.push(if random.u8(..4) == 0 { &line[..random.usize(..line.len())] } else { line });
    }
    let results = reader.finish(b"", &ExitReason::Exited { code: 1 }, &Secrets::in_folders(Vec::new(), &[])).unwrap();
    assert!(!results.lists_every_failure());
}

const SUITE: &str = r#"<testsuite name="s" failures="1"><testcase classname="c" name="a"/>
    <testcase classname="c" name="b"><failure type="java.lang.AssertionError"><![CDATA[1 < 2]]> &amp; 3</failure></testcase></testsuite>"#;

#[test]
fn reports_may_follow_each_other_and_have_a_bom() {
    let two = format!(
        "\u{feff}<?xml version='1.0'?>\r\n{SUITE}\u{feff}<?xml version='1.0'?>{}",
        SUITE.replace("\"c\"", "\"d\"")
    );
    let results = failed_check("mvn test", "BUILD FAILURE\n", &two).read();
    assert_eq!((results.passed, results.failed, results.lists_every_failure()), (2, 2, true));
    assert_eq!(results.failure("d::b").unwrap().message, "1 < 2 & 3");
}

#[test]
fn a_report_that_is_not_the_whole_story_is_not_trusted() {
    let nested = format!("{SUITE}{}", "<a>".repeat(100_000));
    let other_runner = Recording::of("pytest-plain").output;
    for (output, report) in [
        ("", SUITE.replace("</testsuite>", "")),
        ("", SUITE.replace("failures=\"1\"", "failures=\"2\"")),
        ("", nested),
        (other_runner.as_str(), SUITE.into()),
    ] {
        let results = failed_check("./test", output, &report).read();
        assert!(results.failure("c::b").is_some() && !results.lists_every_failure(), "{report:.200}");
    }
}

#[test]
fn a_secret_is_masked_however_it_was_spelt() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(".env"), "API_TOKEN=k3y&s3cr3t-v4lue-91\n").unwrap();
    let secrets = Secrets::in_folders(vec![folder.path().into()], &[]);
    let coloured = "--- FAIL: TestA (0.00s)\n    k3y&s3cr3t-\x1b[1mv4lue-91\nFAIL\nFAIL\tshop\t1s\n";
    let escaped = "<testcase name='a'><failure message='k3y&amp;s3cr3t-v4lue-91'/></testcase>";
    for (output, report) in [(coloured, ""), ("", escaped)] {
        let mut reader = OutputReader::new("./test", folder.path());
        reader.push(output.as_bytes());
        let results = reader.finish(report.as_bytes(), &ExitReason::Exited { code: 1 }, &secrets).unwrap();
        assert_eq!(results.failures[0].message, "[masked]");
    }
}

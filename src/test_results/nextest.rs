//! Reads the output of `cargo nextest run`.

use std::mem::take;

use super::message::Messages;
use super::reader::{Line, Reader, count_of};
use super::tally::{Counts, MAX_FAILURES, Tally};

#[derive(Default)]
pub struct Nextest {
    is_running: bool,
    has_summary: bool,
    run: Tally,
    failed: Vec<String>,
    messages: Messages,
}

impl Nextest {
    pub fn is_running(&self) -> bool {
        self.is_running
    }

    fn read_status(&mut self, status: &str, test: &str) {
        self.messages.close();
        let last_word = status.rsplit(' ').next().unwrap_or(status);
        match last_word {
            "PASS" | "LEAK" => {
                // A pass on a retry counts as a pass. If nextest counts it as a failure, its summary still shows that.
                if status.starts_with("TRY ") {
                    self.failed.retain(|failed| failed != test);
                }
                self.run.pass(test);
            }
            "SKIP" => self.run.skip(test),
            _ if ["SLOW", "START", "TERMINATING", "TRMNTG"].contains(&last_word) => {}
            _ if ["RETRY", "DELAY", "SETUP"].iter().any(|word| status.starts_with(word)) => {}
            _ => {
                if self.failed.len() < MAX_FAILURES && !self.failed.iter().any(|failed| failed == test) {
                    self.failed.push(test.to_owned());
                }
                self.messages.open(test);
            }
        }
    }

    fn take_run(&mut self) -> Tally {
        let Self { mut run, failed, mut messages, .. } = take(self);
        failed.iter().for_each(|test| run.fail_test(test, &messages.take(test)));
        run
    }
}

impl Reader for Nextest {
    fn read(&mut self, line: &str, total: &mut Tally) -> Line {
        let text = line.trim_start();
        if text.starts_with("Starting ") && (text.contains(" tests across ") || text.contains(" test across ")) {
            self.is_running = true;
        } else if self.is_running {
            match status_line(text) {
                // Such as `2/5 tests run: 1 passed, 1 failed, 1 skipped`.
                Some(("Summary", counts)) => {
                    let mut run = self.take_run();
                    run.is_cut_short |= counts.split(' ').next().is_some_and(|ran| ran.contains('/'));
                    let (passed, skipped) = (count_of(counts, &["passed"]), count_of(counts, &["skipped"]));
                    total.add(run.with_counts(Counts {
                        passed,
                        // These begin `failed`, `timed out` and `exec failed`.
                        failed: count_of(counts, &["failed", "timed", "exec"]),
                        skipped,
                    }));
                    self.has_summary = true;
                    return Line::Summary;
                }
                Some((status, test)) => self.read_status(status, test),
                None if text.contains('─') || text.starts_with("Cancel") => {}
                None => read_panic_output(&mut self.messages, line.strip_prefix("    ").unwrap_or(line)),
            }
        } else if self.has_summary
            && (status_line(text).is_some() || text == "error: test run failed" || text.contains(" not run due to "))
        {
            return Line::AfterSummary;
        }
        Line::Other
    }

    fn finish(&mut self, total: &mut Tally) {
        if self.is_running {
            total.add_unfinished(self.take_run());
        }
    }
}

/// Splits `FAIL [   0.005s] (2/5) shop tests::parses` into the status and the test's name.
fn status_line(text: &str) -> Option<(&str, &str)> {
    let (status, rest) = text.split_once(" [")?;
    let (_, test) = rest.split_once("s] ")?;
    let is_status = status == "Summary" || !status.contains(|c: char| c.is_lowercase());
    let after_counter = test.strip_prefix('(').and_then(|rest| rest.split_once(") "));
    is_status.then(|| (status, after_counter.map_or(test, |(_, test)| test)))
}

/// Reads a line that a failed Rust test printed. Its message is its last panic, or else all that it printed.
pub fn read_panic_output(messages: &mut Messages, line: &str) {
    if line.starts_with("thread '")
        && let Some(at) = line.find("panicked at ")
    {
        messages.restart();
        messages.push(&line[at..]);
    } else if let Some(note) = line.strip_prefix("note: ").filter(|note| note.starts_with("test did not panic")) {
        messages.restart();
        messages.push(note);
        messages.close();
    } else if line == "stack backtrace:" {
        messages.close();
    } else if !line.starts_with("note: run with `RUST_BACKTRACE") {
        messages.push(line);
    }
}

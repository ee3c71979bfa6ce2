//! The end of what a job has printed, without terminal escapes.

use serde::Serialize;

use crate::job::{JobFiles, read_tail};
use crate::model::JobId;
use crate::model::text::printable;
use crate::store::Root;

const OUTPUT_BYTES: usize = 64 << 10;

#[derive(Serialize)]
pub struct Output {
    pub text: String,
    is_cut: bool,
}

impl Output {
    pub fn of(root: &Root, job: &JobId) -> Self {
        let log = JobFiles::new(root, job).log();
        let tail = read_tail(&log, OUTPUT_BYTES);
        // A progress bar redraws its line after a carriage return, and only the last version matters.
        let drawn = tail.lines().map(|line| line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default());
        let lines: Vec<String> = drawn.map(|line| anstream::adapter::strip_str(line).to_string()).collect();
        let is_cut = log.metadata().is_ok_and(|file| file.len() > OUTPUT_BYTES as u64);
        Self { text: printable(&lines.join("\n")).into_owned(), is_cut }
    }
}

//! A job's report file: its progress and spend, from `aos progress` or from an agent CLI's output.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::files::{ClaimStatus, JobFiles};
use super::printed::log_file::read_tail;
use crate::model::text::excerpt;
use crate::model::{RunInfo, Spend};
use crate::monitor::watchdog::LoopReport;
use crate::store::{files, hinted};

/// Each line repeats the totals, so only the end of the file is read.
const READ_BYTES: usize = 16 << 10;
pub(super) const MAX_TEXT_CHARS: usize = 300;
/// Longer than a supervisor waits for a larger allowance, so that its stop arrives first.
const MAX_WAIT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub text: Option<String>,
    /// The attempt's totals so far.
    pub spend: Spend,
    #[serde(rename = "account", default, skip_serializing_if = "Option::is_none")]
    pub run_info: Option<RunInfo>,
}

#[derive(Serialize, Deserialize)]
struct BlockerLine {
    #[serde(flatten)]
    report: Report,
    blocker: LoopReport,
}

impl Report {
    fn updated_with(self, later: Self) -> Self {
        Self {
            text: later.text.or(self.text),
            spend: self.spend.at_least(later.spend),
            run_info: later.run_info.or(self.run_info),
        }
    }
}

impl JobFiles {
    pub fn latest_report(&self) -> Report {
        let lines = read_tail(&self.reports(), READ_BYTES);
        lines.lines().filter_map(|line| serde_json::from_str(line).ok()).fold(Report::default(), Report::updated_with)
    }

    /// Tells the supervisor that the agent is in a loop and must be ended. The line repeats the totals, like any other.
    pub fn report_blocker(&self, blocker: &LoopReport) -> Result<()> {
        let line = BlockerLine { report: self.latest_report(), blocker: blocker.clone() };
        let mut file = files::private().append(true).create(true).open(self.reports())?;
        Ok(file.write_all(format!("{}\n", serde_json::to_string(&line)?).as_bytes())?)
    }

    pub fn blocker(&self) -> Option<LoopReport> {
        let lines = read_tail(&self.reports(), READ_BYTES);
        lines.lines().find_map(|line| serde_json::from_str::<BlockerLine>(line).ok()).map(|line| line.blocker)
    }

    /// Shows what the supervisor is doing in place of the job's progress. An empty text clears it.
    pub(super) fn show_status(&self, text: &str) {
        if !text.is_empty() {
            tracing::debug!("{text}");
        }
        if let Err(error) = self.add_report(Report { text: Some(text.into()), ..Report::default() }) {
            tracing::warn!("cannot show its status: {error:#}");
        }
    }

    /// Appends a report, and returns the new totals.
    pub(super) fn add_report(&self, report: Report) -> Result<Report> {
        let (text, before) = (report.text.map(|text| excerpt(&text, MAX_TEXT_CHARS)), self.latest_report());
        let report = before.clone().updated_with(Report { text, ..report });
        let (path, line) = (self.reports(), format!("{}\n", serde_json::to_string(&report)?));
        files::make_folder(path.parent().unwrap_or(&path))?;
        let written = files::private().append(true).create(true).open(&path).and_then(|mut file| {
            file.write_all(line.as_bytes())?;
            // Money that was spent must still count after a power cut.
            if report.spend == before.spend { Ok(()) } else { crate::store::sync(&file) }
        });
        written.with_context(|| files::cannot("write", &path)).map(|()| report)
    }
}

/// Whether an agent that has reported its spend may continue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    MayGoOn,
    MustStop,
}

pub(super) fn refuse_if_over(job: &JobFiles) -> Result<()> {
    if !matches!(job.claim_status(), Ok(ClaimStatus::Alive)) {
        bail!(hinted(
            format!("job {} is over, so its report is refused", job.id),
            "the attempt that it belongs to has ended; stop working"
        ));
    }
    Ok(())
}

/// Records a report. If the job has used its allowance, this waits until it gets more. An agent that reports after each
/// model call therefore makes no call that it cannot pay for.
pub fn report(job: &JobFiles, report: Report) -> Result<Permission> {
    let is_alive = || matches!(job.claim_status(), Ok(ClaimStatus::Alive));
    refuse_if_over(job)?;
    let report = job.add_report(report)?;
    let began = Instant::now();
    while job.budget().is_some_and(|budget| report.spend.uses_up(budget.allowance)) {
        if began.elapsed() > MAX_WAIT || !is_alive() {
            return Ok(Permission::MustStop);
        }
        std::thread::sleep(POLL);
    }
    Ok(Permission::MayGoOn)
}

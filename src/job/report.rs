//! What a job says about itself through `aos progress`, and what its supervisor reads in an agent CLI's stream.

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

/// Each line repeats the totals, so the last few say all.
const READ_BYTES: usize = 16 << 10;
pub(super) const MAX_TEXT_CHARS: usize = 300;
/// Longer than a supervisor waits for a top-up, so that the stop arrives first.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub text: Option<String>,
    /// The attempt's totals so far.
    pub spend: Spend,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<RunInfo>,
}

#[derive(Serialize, Deserialize)]
struct BlockerLine {
    #[serde(flatten)]
    report: Report,
    blocker: LoopReport,
}

impl Report {
    fn followed_by(self, later: Self) -> Self {
        Self {
            text: later.text.or(self.text),
            spend: self.spend.at_least(later.spend),
            account: later.account.or(self.account),
        }
    }
}

impl JobFiles {
    pub fn latest_report(&self) -> Report {
        let lines = read_tail(&self.reports(), READ_BYTES);
        lines.lines().filter_map(|line| serde_json::from_str(line).ok()).fold(Report::default(), Report::followed_by)
    }

    /// Has the supervisor end the job. The line repeats the totals, like any other.
    pub fn report_blocker(&self, blocker: &LoopReport) -> Result<()> {
        let line = BlockerLine { report: self.latest_report(), blocker: blocker.clone() };
        let mut file = files::private().append(true).create(true).open(self.reports())?;
        Ok(file.write_all(format!("{}\n", serde_json::to_string(&line)?).as_bytes())?)
    }

    pub fn blocker(&self) -> Option<LoopReport> {
        let lines = read_tail(&self.reports(), READ_BYTES);
        lines.lines().find_map(|line| serde_json::from_str::<BlockerLine>(line).ok()).map(|line| line.blocker)
    }

    /// Shows what the supervisor itself is doing for the job.
    pub(super) fn say(&self, text: &str) {
        if !text.is_empty() {
            tracing::debug!("{text}");
        }
        if let Err(error) = self.add_report(Report { text: Some(text.into()), ..Report::default() }) {
            tracing::warn!("cannot show its status: {error:#}");
        }
    }

    /// Returns the totals with it.
    pub(super) fn add_report(&self, report: Report) -> Result<Report> {
        let (text, before) = (report.text.map(|text| excerpt(&text, MAX_TEXT_CHARS)), self.latest_report());
        let report = before.clone().followed_by(Report { text, ..report });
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    MayGoOn,
    MustStop,
}

pub(super) fn refuse_if_over(job: &JobFiles) -> Result<()> {
    if !matches!(job.life(), Ok(ClaimStatus::Alive)) {
        bail!(hinted(
            format!("job {} is over, so its report is refused", job.id),
            "the attempt that it belongs to has ended; stop working"
        ));
    }
    Ok(())
}

/// Records a report. At the job's allowance it returns only once there is more, so that an agent
/// which reports after each model call makes no further call that it cannot pay for.
pub fn report(job: &JobFiles, report: Report) -> Result<Permission> {
    let is_alive = || matches!(job.life(), Ok(ClaimStatus::Alive));
    refuse_if_over(job)?;
    let report = job.add_report(report)?;
    let began = Instant::now();
    while job.terms().is_some_and(|terms| report.spend.uses_up(terms.allowance)) {
        if began.elapsed() > LONGEST_WAIT || !is_alive() {
            return Ok(Permission::MustStop);
        }
        std::thread::sleep(POLL);
    }
    Ok(Permission::MayGoOn)
}

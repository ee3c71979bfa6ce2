//! Sums a patch up, file by file.

use anyhow::Result;

use super::repository::Repository;

impl Repository {
    /// A line for each file of `patch`, and one with the totals, as `git diff --stat` prints them.
    pub fn stat(&self, patch: &[u8]) -> Result<String> {
        self.git().stdin(patch)?.text(&["apply", "--stat", "--whitespace=nowarn"])
    }
}

//! One file of the change that the guard inspects.

use crate::model::{Suspicion, SuspicionKind};

/// No more findings than this are reported for one change.
pub const MAX_FINDINGS: usize = 50;

/// A file's whole text before and after a change. `None` means that the file does not exist on that side.
#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub path: String,
    /// Set only if the file was renamed.
    pub old_path: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl ChangedFile {
    pub(super) fn path_before(&self) -> &str {
        self.old_path.as_deref().unwrap_or(&self.path)
    }

    pub(super) fn suspicion(&self, kind: SuspicionKind, line: Option<u32>, detail: String) -> Suspicion {
        Suspicion { kind, path: self.path.clone(), line, detail }
    }

    /// Returns a copy without byte-order marks and carriage returns.
    pub(super) fn normalized(&self) -> Self {
        let normalize = |text: &String| text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (before, after) = (self.before.as_ref().map(normalize), self.after.as_ref().map(normalize));
        Self { path: self.path.clone(), old_path: self.old_path.clone(), before, after }
    }
}

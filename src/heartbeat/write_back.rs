//! Decides when finished tasks are ticked off in an imported file.

use anyhow::Result;

use crate::model::State;
use crate::plan::import::write_back;
use crate::store::Root;

#[derive(Default)]
pub struct WriteBack {
    /// How many tasks aos had seen done at the last try, in a goal created when.
    tried_at: Option<(String, usize)>,
    trouble: Option<String>,
}

impl WriteBack {
    /// Writes if more is done than last time, or if that failed and `may_retry`. Fails once for each trouble.
    pub fn keep_up(&mut self, root: &Root, state: &State, may_retry: bool) -> Result<()> {
        let Some(origin) = state.imported.as_ref().filter(|origin| origin.writes_back()) else { return Ok(()) };
        let progress =
            Some((state.goal.created_at.clone(), state.tasks.values().filter(|task| task.is_done_here()).count()));
        if progress == self.tried_at && !(may_retry && self.trouble.is_some()) {
            return Ok(());
        }
        self.tried_at = progress;
        let error = write_back(root, origin, state).err();
        let last = std::mem::replace(&mut self.trouble, error.as_ref().map(|error| format!("{error:#}")));
        error.filter(|_| last != self.trouble).map_or(Ok(()), Err)
    }
}

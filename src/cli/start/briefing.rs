//! The briefing that is printed before agents start: who works, with what access, and under which budget.

use anyhow::Result;

use crate::cli::page::{DIM, PLAIN, Page, WARN};
use crate::engine::git::branch;
use crate::job;
use crate::model::text::excerpt;
use crate::store::{Root, Snapshot, goals};
use crate::view::{self, Briefing};

pub fn page(briefing: &Briefing) -> Page {
    let mut page = Page::default();
    for (label, fact) in &briefing.facts {
        page.whole_row(&[(DIM, &format!("{}{:<10}", label[..1].to_uppercase(), &label[1..])), (PLAIN, fact)]);
    }
    for caution in &briefing.cautions {
        page.whole_row(&[(WARN, "Note       "), (PLAIN, caution)]);
    }
    page
}

/// Prints the briefing, and fails if the sandbox cannot start. An unreadable root is left for the heartbeat to report.
pub fn print(root: &Root, is_in_background: bool) -> Result<()> {
    let is_open = |snapshot: &Snapshot| snapshot.state().has_goal() && !snapshot.state().has_ended();
    // The project's own root stands for all goals, and any other only for itself.
    let roots = if *root == root.project() { goals::unarchived(root) } else { vec![root.clone()] };
    let mut open = roots.iter().filter_map(|root| Snapshot::load(root).ok()).filter(is_open);
    let Some(snapshot) = open.next() else { return Ok(()) };
    let (state, mut briefing) = (snapshot.state(), Briefing::of(snapshot.state()));
    if open.next().is_some() {
        let title = excerpt(&state.goal.spec.title, 60);
        briefing
            .cautions
            .insert(0, format!("this is for the goal \"{title}\". Each of the others has its own branch and budget"));
    }
    if let Some(sandbox) = &state.config.isolation.sandbox {
        job::probe_sandbox(sandbox.network)?;
    }
    // The heartbeat warns of uncommitted changes when it makes the branch, but in the background nobody would see that.
    if is_in_background && branch::is_used(state) && state.branch.tip.is_none() {
        let own_files = [root.own_files(), vec![root.workdir().join(crate::plan::USUAL_NAME)]].concat();
        briefing
            .cautions
            .extend(view::worktrees(root, state).and_then(|all| all.uncommitted_warning(&own_files)).ok().flatten());
    }
    page(&briefing).eprint();
    Ok(())
}

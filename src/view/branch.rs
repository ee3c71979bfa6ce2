//! The goal's branch, and the changes of its tasks.

use anyhow::{Result, bail};
use serde::Serialize;

use crate::engine::Refusal;
use crate::engine::git::branch;
use crate::model::text::{command_for, printable};
use crate::model::{Phase, Remedy, State, SuspicionKind, Task, TaskId};
use crate::secrets::Secrets;
use crate::store::{Root, hinted};
use crate::workspace::Worktrees;

/// For a page. `aos diff` has no limit.
const MAX_SHOWN_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, Serialize)]
pub struct BranchView {
    pub name: String,
    pub base: String,
    pub tip: String,
    /// How many of this goal's tasks have a commit on it.
    pub merged: usize,
    /// Missing while it holds nothing new.
    pub merge_command: Option<String>,
    pub flagged: Vec<Flag>,
}

/// A change to a test that was merged.
#[derive(Clone, Debug, Serialize)]
pub struct Flag {
    pub task: TaskId,
    pub text: String,
}

impl BranchView {
    pub fn of(state: &State) -> Option<Self> {
        let (name, base, tip) = (state.goal.id.branch(), state.branch.base.clone()?, state.branch.tip.clone()?);
        let merges = || {
            state
                .tasks
                .values()
                .filter_map(|task| Some((task, task.merged.as_ref().filter(|merge| merge.goal == state.goal.id)?)))
        };
        let flagged = merges().flat_map(|(task, merge)| {
            // A secret merges only once a person has approved it.
            let of_tests = merge.work.suspicions.iter().filter(|found| found.kind != SuspicionKind::Secret);
            of_tests.map(|found| Flag { task: task.id().clone(), text: found.to_string() })
        });
        let merge_command = (tip != base).then(|| format!("git merge {name}"));
        Some(Self { merged: merges().count(), flagged: flagged.collect(), merge_command, name, base, tip })
    }
}

pub fn worktrees(root: &Root, state: &State) -> Result<Worktrees> {
    Worktrees::of(root, &state.goal.id, &state.config.isolation, Vec::new())
}

pub struct Patch {
    pub bytes: Vec<u8>,
    /// It then differs from the commits, and cannot be applied in their place.
    pub has_masked_secrets: bool,
}

/// A task's changes, or with none, all that the branch has gained.
pub fn patch(root: &Root, state: &State, task: Option<&TaskId>) -> Result<Patch> {
    let exact = exact_patch(root, state, task)?;
    let bytes = Secrets::of(root, state).mask_bytes(&exact);
    Ok(Patch { has_masked_secrets: bytes != exact, bytes })
}

fn exact_patch(root: &Root, state: &State, task: Option<&TaskId>) -> Result<Vec<u8>> {
    let task = task.map(|id| Refusal::unless_known(state, id)).transpose()?;
    if let Some(merge) = task.and_then(|task| task.merged.as_ref()) {
        return worktrees(root, state)?.patch(&merge.work.onto, &merge.work.commit);
    }
    let (Some(base), Some(tip)) = (&state.branch.base, &state.branch.tip) else {
        if branch::is_used(state) {
            bail!(hinted("the goal's branch has not begun", Remedy::Run.hint("begins it")));
        }
        bail!(hinted(
            "this goal works in your own folder, and has no branch",
            "`git diff` shows what has changed there"
        ));
    };
    let worktrees = worktrees(root, state)?;
    let Some(task) = task else { return worktrees.patch(base, tip) };
    match task.candidate().filter(|_| is_judged_by_its_commit(task)) {
        Some(work) => worktrees.patch(&work.onto, &work.commit),
        None => Ok(worktrees.unmerged_patch(task.id(), tip)?.unwrap_or_default()),
    }
}

fn is_judged_by_its_commit(task: &Task) -> bool {
    matches!(task.phase, Phase::Running | Phase::NeedsReview { .. })
}

/// A patch as a page shows it.
#[derive(Serialize)]
pub struct Diff {
    text: String,
    /// The command that shows the rest, if this is not all of it.
    rest: Option<String>,
}

impl Diff {
    pub fn of(root: &Root, state: &State, task: &TaskId) -> Result<Self> {
        let patch = patch(root, state, Some(task))?.bytes;
        let text =
            printable(&String::from_utf8_lossy(&patch[..patch.len().min(MAX_SHOWN_BYTES)]).replace("\r\n", "\n"))
                .into_owned();
        Ok(Self { text, rest: (patch.len() > MAX_SHOWN_BYTES).then(|| command_for("diff", task.as_str())) })
    }
}

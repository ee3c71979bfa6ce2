//! Notices that the user's own checkout changed while an agent was meant to work in a worktree.

use super::approved_files::hash_inputs;
use crate::engine::attempt::gate::Inputs;
use crate::job::launch::Launch;
use crate::model::{FileHashes, changed_files};
use crate::store::Root;

pub struct CheckoutWatch {
    inputs: Inputs,
    before: FileHashes,
}

impl CheckoutWatch {
    /// `None` if the job runs no agent, cannot write to the checkout, or is the user's own session.
    pub fn start(launch: &Launch, root: &Root) -> Option<Self> {
        let can_write_there = launch.sandbox.is_none() && launch.cluster.is_none();
        if !launch.job.step().is_by_an_agent() || !can_write_there || launch.job.kind.is_claim() {
            return None;
        }
        let inputs = Inputs {
            // With `Some`, even of no commands, HEAD and every uncommitted file are hashed.
            commands_in_shared_folder: Some(Vec::new()),
            plan_file: launch.plan_file.clone(),
            ..Inputs::default()
        };
        Some(Self { before: hash_inputs(root, &inputs), inputs })
    }

    pub fn changed_files(&self, root: &Root) -> Vec<String> {
        changed_files(&self.before, &hash_inputs(root, &self.inputs))
    }
}

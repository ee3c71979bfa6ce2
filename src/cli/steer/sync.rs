//! `aos sync`.

use anyhow::Result;

use crate::cli::page::say;
use crate::cli::start::run;
use crate::cli::{Context, Exit, reply};
use crate::heartbeat::{ExitWhen, Reply, Request, Synced};
use crate::store::lock;

/// Merge the new commits of the goal's base into its branch, through the checks, with an agent for conflicts
#[derive(clap::Args)]
#[command(
    after_help = "It adds a merge commit, and rewrites nothing. It does not fetch. If the goal is achieved and no \
    heartbeat is running, it runs one until the merge is done.\n\nExamples:\n  aos sync\n  git fetch && aos sync origin/main"
)]
pub struct Args {
    /// The branch or commit to merge [default: the branch that the goal began at, or its upstream if that is ahead]
    #[arg(value_name = "REF")]
    from: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let root = context.root()?;
        match Request::Sync(self.from).carry_out(&root)? {
            // Syncing an achieved goal makes a successor whose only work is the merge. A heartbeat for that goal alone
            // spends nothing that was not asked for.
            Reply::Synced(Synced::Requested(sync)) if sync.is_new_goal && !lock::heartbeat_is_running(&sync.root) => {
                say(&reply::describe_sync(&sync))?;
                // From here on it is as if `--in` had named the successor.
                let context = context.in_goal(&sync.root).pointed_at(Some(sync.goal.to_string()), None);
                run::in_foreground(&context, &sync.root, ExitWhen::Idle)
            }
            other => reply::print(context, other),
        }
    }
}

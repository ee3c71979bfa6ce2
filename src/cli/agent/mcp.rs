//! `aos mcp`, which starts the server in `crate::mcp`.

use std::sync::Arc;

use anyhow::Result;

use crate::cli::{Context, Exit};

/// Serve the agents' tools over MCP, on stdin and stdout
#[derive(clap::Args)]
#[command(
    after_help = "`aos integrate` registers it with a client. No tool approves, rejects or marks done.\n\nExample:\n  \
    claude mcp add aos -- aos mcp --read-only"
)]
pub struct Args {
    /// Offer only the tools that read
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let context = context.clone();
        crate::mcp::serve(Arc::new(move || context.root()), self.read_only).map(|()| Exit::Success)
    }
}

//! `aos completions`.

use std::io::Write;

use anyhow::Result;

use crate::cli::Exit;

/// Print a completion script for your shell
#[derive(clap::Args)]
#[command(
    after_help = "Put your shell's line in its start-up file: ~/.bashrc, ~/.zshrc after compinit, or config.fish.\n\n\
    Examples:\n  eval \"$(aos completions bash)\"\n  source <(aos completions zsh)\n  aos completions fish | source"
)]
pub struct Args {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, mut cli: clap::Command) -> Result<Exit> {
        // The generator panics on a failed write, so it gets a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "aos", &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(Exit::Success)
    }
}

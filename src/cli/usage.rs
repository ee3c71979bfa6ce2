//! What follows the parser's error when an argument is missing or unknown: how the command is typed.

use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};

use super::page::Page;
use super::{Cli, Exit};
use crate::model::Remedy;

pub fn report(error: &clap::Error) -> Exit {
    if !matches!(error.kind(), ErrorKind::MissingRequiredArgument | ErrorKind::UnknownArgument) {
        error.exit();
    }
    let _ = error.print();
    let mut page = Page::default();
    for line in examples().iter().flat_map(|examples| examples.lines()) {
        page.line(line);
    }
    if error.get(ContextKind::InvalidArg).is_some_and(|missing| missing.to_string().contains("<TASK>")) {
        page.blank().hint(&Remedy::Status.hint("lists the tasks, and the command for each that waits for you"));
    }
    page.comment();
    Exit::Usage
}

/// From the help of the command that was meant.
fn examples() -> Option<String> {
    let mut cli = Cli::command().ignore_errors(true);
    let typed = cli.try_get_matches_from_mut(std::env::args_os()).ok()?;
    let help = cli.find_subcommand(typed.subcommand_name()?)?.get_after_help()?.to_string();
    help.split("\n\n").find(|paragraph| paragraph.starts_with("Example")).map(|examples| format!("\n{examples}"))
}

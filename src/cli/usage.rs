//! Prints the parser's error, followed by the command's examples if an argument was missing or unknown.

use clap::error::{ContextKind, ErrorKind};

use super::Exit;
use super::page::Page;
use crate::model::Remedy;

pub fn report(error: &clap::Error, cli: clap::Command) -> Exit {
    if !matches!(error.kind(), ErrorKind::MissingRequiredArgument | ErrorKind::UnknownArgument) {
        error.exit();
    }
    let _ = error.print();
    let mut page = Page::default();
    for line in examples(cli).unwrap_or_default().lines() {
        page.line(line);
    }
    if error.get(ContextKind::InvalidArg).is_some_and(|missing| missing.to_string().contains("<TASK>")) {
        page.blank().hint(&Remedy::Status.hint("lists the tasks, and the command for each that waits for you"));
    }
    page.eprint();
    Exit::Usage
}

/// The examples in the help of the subcommand that was typed.
fn examples(cli: clap::Command) -> Option<String> {
    let mut cli = cli.ignore_errors(true);
    let typed = cli.try_get_matches_from_mut(std::env::args_os()).ok()?;
    let help = cli.find_subcommand(typed.subcommand_name()?)?.get_after_help()?.to_string();
    help.split("\n\n").find(|paragraph| paragraph.starts_with("Example")).map(|examples| format!("\n{examples}"))
}

//! `aos man`. The pages come from the parser's own definitions, so they say what `--help` says.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::cli::Exit;
use crate::cli::help::{self, Group};
use crate::cli::inspect::validate;
use crate::cli::page::say;
use crate::model::text::counted;
use crate::store::{files, hinted};

/// Write the man pages of aos, of each of its commands, and of validate
#[derive(clap::Args)]
#[command(after_help = "`man` looks beside each folder on your PATH, so it finds the pages in their usual place.\n\n\
    Examples:\n  aos man     then: man aos-run\n  aos man ./man1")]
pub struct Args {
    /// The folder for the pages. Earlier pages are replaced [default: share/man/man1 beside the folder of aos]
    dir: Option<PathBuf>,
}

impl Args {
    pub fn run(self, cli: Command) -> Result<Exit> {
        let dir = self.dir.map_or_else(default_folder, Ok)?;
        // Unlike what we keep in a root, these are for every user to read.
        std::fs::create_dir_all(&dir).map_err(|error| {
            hinted(format!("{}: {error}", files::cannot("create", &dir)), "name a folder that you can write")
        })?;
        let mut unwritten_pages = vec![cli.disable_help_subcommand(true), validate::Args::command()];
        unwritten_pages.iter_mut().for_each(Command::build);
        let mut written = 0;
        while let Some(command) = unwritten_pages.pop() {
            write_page(&command, &dir)?;
            unwritten_pages.extend(command.get_subcommands().cloned());
            written += 1;
        }
        say(&format!("Wrote {} to {}.", counted(written, "page"), dir.display()))
    }
}

fn default_folder() -> Result<PathBuf> {
    let program = std::env::current_exe().context("cannot tell where aos is installed")?;
    // For `PREFIX/bin/aos`, this is `PREFIX/share/man/man1`.
    Ok(program.ancestors().nth(2).unwrap_or(Path::new("/")).join("share/man/man1"))
}

fn page_name(command: &Command) -> &str {
    command.get_display_name().unwrap_or(command.get_name())
}

fn write_page(command: &Command, dir: &Path) -> Result<()> {
    let (path, mut text) = (dir.join(format!("{}.1", page_name(command))), Vec::new());
    render(command, &mut text)?;
    std::fs::write(&path, text).with_context(|| files::cannot("write", &path))
}

fn render(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    let (name, about) = (page_name(command), command.get_about().cloned().unwrap_or_default());
    let summary = help::commands().find(|(listed, _)| *listed == name.trim_start_matches("aos-"));
    let summary = summary.map_or(about.clone(), |(_, summary)| summary.into());
    // The generator's own synopsis leaves out the options' values.
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let man = Man::new(command.clone().about(summary).long_about(format!("{about}.")).override_usage(usage));

    let (title, source) = (name.to_uppercase(), concat!("aos ", env!("CARGO_PKG_VERSION")));
    Roff::new().control("TH", [&title, "1", "\"\"", source, "aos manual"]).to_writer(out)?;
    // A flag that is broken over two lines cannot be searched for or copied, so `nh` turns hyphenation off.
    Roff::new().control("nh", []).control("ad", ["l"]).to_writer(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_description_section(out)?;
    let (remarks, mut sections) = after_help(command);
    remarks.to_writer(out)?;
    if name == "aos" {
        grouped_commands().to_writer(out)?;
    } else {
        if command.has_subcommands() {
            man.render_subcommands_section(out)?;
        }
        sections.control("SH", ["SEE ALSO"]).text([bold("aos"), roman("(1)")]);
    }
    man.render_options_section(out)?;
    sections.to_writer(out)
}

/// Converts the text at the end of `--help`. Returns its prose, and a section for each heading with lines under it.
/// The generator would run the examples together as one paragraph.
fn after_help(command: &Command) -> (Roff, Roff) {
    let (mut remarks, mut sections) = (Roff::new(), Roff::new());
    for paragraph in command.get_after_help().map(ToString::to_string).unwrap_or_default().split_terminator("\n\n") {
        let Some((heading, lines)) = paragraph.split_once(":\n") else {
            remarks.control("PP", []).text([roman(paragraph)]);
            continue;
        };
        sections.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
        for line in lines.lines() {
            sections.text([roman(line.trim_start())]);
        }
        sections.control("fi", []);
    }
    (remarks, sections)
}

fn grouped_commands() -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    for Group { heading, commands } in help::GROUPS {
        roff.control("SS", [heading]);
        for (name, summary) in commands {
            roff.control("TP", ["20"]).text([bold(format!("aos-{name}")), roman("(1)")]).text([roman(*summary)]);
        }
    }
    roff
}

//! Every command's help, completions and man page, side by side.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Project, Running};

#[test]
fn every_command_is_explained_and_a_flag_is_spelt_the_same_everywhere() {
    let mut spellings = BTreeMap::<String, BTreeSet<String>>::new();
    for help in Project::new().every_help() {
        let is_an_action = help.command.starts_with("aos service ");
        assert!(is_an_action || help.text.contains("\nExample"), "{} has no example", help.command);
        for argument in &help.arguments {
            let is_explained = argument.about.trim().starts_with(char::is_alphabetic);
            assert!(is_explained, "{} does not explain {}", help.command, argument.name);
            let mut note = |key: &String, spelling: String| spellings.entry(key.clone()).or_default().insert(spelling);
            note(&argument.name, format!("short form {:?}", argument.short));
            argument.short.iter().for_each(|short| _ = note(short, argument.name.clone()));
            argument.value.iter().for_each(|value| _ = note(&format!("{}'s value", argument.name), value.clone()));
        }
    }
    spellings.retain(|_, spellings| spellings.len() > 1);
    assert!(spellings.is_empty(), "{spellings:#?}");
}

/// The pages follow the parser, and `every_help` follows the overview's groups, so this holds the two together.
#[test]
fn the_overview_the_man_pages_and_the_completions_have_the_same_commands() {
    let project = Project::new();
    project.aos(&["man", "man/man1"]).exits(0);
    let (helps, pages) = (project.every_help(), std::fs::read_dir(project.path("man/man1")).unwrap());
    let page_of = |command: &str| format!("{}.1", command.replace(' ', "-"));
    assert_eq!(
        pages.map(|page| page.unwrap().file_name().into_string().unwrap()).collect::<BTreeSet<_>>(),
        helps.iter().map(|help| page_of(&help.command)).collect(),
        "each command belongs in one of the groups in src/cli/help.rs"
    );
    let scripts = ["bash", "zsh", "fish"].map(|shell| project.aos(&["completions", shell]).exits(0).stdout);
    for help in &helps {
        let page = project.read(&format!("man/man1/{}", page_of(&help.command))).replace("\\-", "-");
        for flag in help.arguments.iter().filter(|argument| argument.name.starts_with("--")) {
            assert!(page.contains(&flag.name), "the page of {} lacks {}", help.command, flag.name);
        }
        assert!(scripts.iter().all(|script| script.contains(help.command.rsplit(' ').next().unwrap())));
    }
    assert!(
        project.read("man/man1/aos-stop.1").contains(".nf\naos stop               then"),
        "examples keep their lines"
    );
}

#[test]
fn man_pages_that_cannot_be_written_are_an_error() {
    Project::new().write("file", "").aos(&["man", "file/man1"]).exits(1).says("cannot create file/man1");
}

#[test]
fn man_pages_go_where_man_looks_for_a_program_on_the_path() {
    let project = Project::new();
    let installed = project.write("prefix/bin/.keep", "").path("prefix/bin/aos");
    // A copy made by this process could still be open for writing in another test's child.
    Running::start(project.program("cp").arg(env!("CARGO_BIN_EXE_aos")).arg(&installed)).finish().exits(0);
    Running::start(project.program(installed.to_str().unwrap()).arg("man")).finish().exits(0);
    assert!(project.has("prefix/share/man/man1/aos-run.1"));
}

#[test]
fn every_flag_refuses_a_bad_number_in_the_same_words() {
    let project = Project::new();
    for help in project.every_help() {
        let is_a_number = |value: &String| ["<N>", "<PORT>", "<DOLLARS>", "<DURATION>", "<TIME>"].contains(&&**value);
        for flag in help.arguments.iter().filter(|argument| argument.value.as_ref().is_some_and(is_a_number)) {
            let command = help.command.split(' ').filter(|word| *word != "aos");
            let ran = project.aos(&command.chain([&*flag.name, "many"]).collect::<Vec<_>>());
            ran.exits(2).says("': it must be a ");
        }
    }
}

#[test]
fn a_missing_or_unknown_argument_shows_how_the_command_is_typed() {
    let project = Project::new();
    for command in ["approve", "reject", "retry", "show", "logs"] {
        project.aos(&[command]).exits(2).says(&format!("Examples:\n  aos {command} ")).says("hint: `aos status`");
    }
    project.aos(&["--root", "x", "logs", "--task", "cart"]).exits(2).says("'--task'").says("\n  aos logs cart -f");
    project.aos(&["--nothing"]).exits(2).says("'--nothing'");
}

#[test]
fn the_examples_of_validate_are_spelt_as_it_was_called() {
    for help in Project::new().every_help().iter().filter(|help| help.command.ends_with("validate")) {
        assert!(help.text.contains(&format!("Examples:\n  {}\n", help.command)), "{}", help.text);
    }
}

//! The guard on real commits, each taken as one change.
//!
//! `AOS_GUARD_RANGE=HEAD cargo test --lib guard::tests::history -- --nocapture` prints the findings for the last 200
//! commits of that range. `AOS_GUARD_REPOSITORY` names another repository than this one.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::*;

fn git(repository: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    command.current_dir(repository).env("GIT_CONFIG_GLOBAL", "/dev/null");
    // A hook that runs the tests has these pointing at the real repository.
    command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    let output =
        command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments).output().unwrap();
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

fn change(repository: &Path, commit: &str, checks: &[String]) -> Vec<ChangedFile> {
    let listing =
        git(repository, &["diff-tree", "-r", "-z", "-M", "--root", "--no-commit-id", "--name-status", commit]).unwrap();
    let (mut fields, mut files) = (listing.split_terminator('\0'), Vec::new());
    while let Some(status) = fields.next() {
        let old_path = status.starts_with('R').then(|| fields.next().unwrap());
        let path = fields.next().unwrap();
        if is_of_interest(path, checks) || old_path.is_some_and(|path| is_of_interest(path, checks)) {
            let before = git(repository, &["cat-file", "blob", &format!("{commit}^:{}", old_path.unwrap_or(path))]);
            let after = git(repository, &["cat-file", "blob", &format!("{commit}:{path}")]);
            files.push(ChangedFile { path: path.into(), old_path: old_path.map(Into::into), before, after });
        }
    }
    files
}

/// Each commit's id and subject with its findings, newest first.
fn trial(repository: &Path, range: &str) -> Vec<(String, Vec<Suspicion>)> {
    let checks = ["cargo test".to_owned(), ".ci/run".to_owned()];
    let log =
        git(repository, &["log", "-200", "--no-merges", "--format=%h %s", range, "--"]).expect("a range of commits");
    let findings =
        |line: &str| inspect(&change(repository, line.split(' ').next().unwrap(), &checks), &checks, &|_| false);
    log.lines().map(|line| (line.to_owned(), findings(line))).collect()
}

#[test]
fn only_the_commits_that_weaken_tests_raise_an_alarm() {
    let folder = tempfile::tempdir().unwrap();
    let repository = folder.path();
    git(repository, &["init"]).unwrap();
    let test = "#[test]\nfn adds() {\n    assert_eq!(add(1, 2), 3);\n}\n";
    let (changed, ignored) = (test.replace('3', "4"), format!("#[ignore]\n{test}"));
    for files in [&[("a.rs", test)][..], &[("b.rs", test)], &[("b.rs", &changed)], &[("b.rs", &ignored)], &[]] {
        git(repository, &["rm", "-q", "--ignore-unmatch", "*.rs"]).unwrap();
        files.iter().for_each(|(name, text)| fs::write(repository.join(name), text).unwrap());
        git(repository, &["add", "."]).unwrap();
        git(repository, &["commit", "-m", "Change"]).unwrap();
    }
    let found: Vec<_> = trial(repository, "HEAD").iter().rev().map(|(_, found)| kinds(found)).collect();
    assert_eq!(found, [&[][..], &[], &[ChangedAssertion], &[SkippedTest], &[DeletedTest]]);

    if let Ok(range) = env::var("AOS_GUARD_RANGE") {
        print_trial(Path::new(&env::var("AOS_GUARD_REPOSITORY").unwrap_or(".".into())), &range);
    }
}

fn print_trial(repository: &Path, range: &str) {
    let commits = trial(repository, range);
    let (mut stopped, mut flagged) = (0, 0);
    for (commit, found) in commits.iter().filter(|(_, found)| !found.is_empty()) {
        *(if found[0].kind.is_mild() { &mut flagged } else { &mut stopped }) += 1;
        println!("{commit}");
        found.iter().for_each(|suspicion| println!("  {:?} {suspicion}", suspicion.kind));
    }
    println!("{} commits: {stopped} would wait for a person, {flagged} would merge flagged", commits.len());
}

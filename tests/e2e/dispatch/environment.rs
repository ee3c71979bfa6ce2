//! What a worktree's jobs inherit from the shell that started aos.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::{Project, Running};

fn install(program: PathBuf, script: &str) {
    fs::create_dir_all(program.parent().unwrap()).unwrap();
    fs::write(&program, script).unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
}

/// `aos ARGUMENTS` from a shell whose PATH begins with `folders`.
fn with_path(project: &Project, arguments: &[&str], folders: &[&Path]) -> Command {
    let mut command = project.command(arguments);
    let usual = command.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap().to_owned();
    let entries = folders.iter().map(PathBuf::from).chain(std::env::split_paths(&usual));
    command.env("PATH", std::env::join_paths(entries).unwrap());
    command
}

const RUN: [&str; 4] = ["run", "plan.toml", "--exit-when", "idle"];

#[test]
fn no_job_in_a_worktree_gets_the_users_checkout_or_active_environment() {
    let record = |name: &str| format!("env -u AOS_TASK_PROMPT | grep -v ^AOS_ >$HOME/{name}.env");
    let plan = format!(
        "[tasks.agent]\ndescription = '{}; touch work'\nchecks = ['{}']\n[tasks.command]\ncommand = '{}'",
        record("agent"),
        record("check"),
        record("command")
    );
    let project = Project::in_worktrees(&plan, &[("src/shop.py", "")]);
    let reviewer = format!(r#"{}; echo '{{"verdict": "approve", "findings": []}}'"#, record("reviewer"));
    project.configure(json!({"setup": record("setup"), "review": [{"command": reviewer}]}));
    let (venv, link) = (project.home().join("the-venv"), project.home().join("the-link"));
    symlink(project.path(""), &link).unwrap();
    let mut run = with_path(&project, &RUN, &[&venv.join("bin"), &project.path("node_modules/.bin")]);
    run.env("VIRTUAL_ENV", &venv).env("CONDA_DEFAULT_ENV", "shop").env("GIT_NAMESPACE", "hook").env("COLOUR", "blue");
    run.env("PYTHONPATH", format!("{}/src:/opt/lib", link.display()));
    run.env("NODE_OPTIONS", format!("--require {}", project.path(".pnp.cjs").display()));
    Running::start(&mut run).finish().exits(0);

    for job in ["setup", "agent", "check", "command", "reviewer"] {
        let seen = project.read_home(&format!("{job}.env"));
        assert!(seen.contains("COLOUR=blue\n") && seen.contains("PYTHONPATH=/opt/lib\n"), "{job}: {seen}");
        for gone in ["the-venv", "the-link", "node_modules", "CONDA_", "GIT_NAMESPACE", "NODE_OPTIONS"] {
            assert!(!seen.contains(gone), "{job} got {gone}: {seen}");
        }
    }
}

#[test]
fn a_job_in_a_shared_folder_keeps_them() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'tool; echo $VIRTUAL_ENV'");
    install(project.path(".venv/bin/tool"), "#!/bin/sh\necho found");
    let mut run = with_path(&project, &RUN, &[&project.path(".venv/bin")]);
    Running::start(run.env("VIRTUAL_ENV", project.path(".venv"))).finish().exits(0);
    assert_eq!(project.task("a")["result"], format!("found\n{}", project.path(".venv").display()));
}

#[test]
fn an_agent_cli_in_the_environment_is_found_with_its_interpreter_and_its_settings() {
    let project = Project::in_worktrees("[tasks.a]", &[]);
    project.configure(json!({"dispatch_command": null, "runtime": "claude"}));
    let bin = project.home().join("env/bin");
    install(bin.join("only-here"), "#!/bin/sh\nexec /bin/sh \"$@\"");
    install(
        bin.join("claude"),
        r#"#!/usr/bin/env only-here
        command -v only-here >"$HOME/leaked"; echo "$CLAUDE_CONFIG_DIR" >"$HOME/settings"; aos progress working || exit
        echo '{"type":"result","is_error":false,"result":"Done"}'"#,
    );
    let mut run = with_path(&project, &RUN, &[&bin]);
    run.env("CONDA_PREFIX", project.home().join("env")).env("CLAUDE_CONFIG_DIR", project.path(".claude"));
    Running::start(&mut run).finish().exits(0);
    assert_eq!(project.read_home("leaked"), "");
    assert_eq!(project.read_home("settings").trim(), project.path(".claude").to_str().unwrap());
}

#[test]
fn an_agents_own_program_in_the_checkout_is_found_and_its_neighbours_are_not() {
    let project = Project::in_worktrees("[tasks.a]", &[]);
    let bin = project.path("node_modules/.bin");
    install(bin.join("my-agent"), "#!/bin/sh\necho \"$1\"; ! command -v neighbour");
    install(bin.join("neighbour"), "#!/bin/sh");
    project.agent("my-agent 'two words'");
    Running::start(&mut with_path(&project, &RUN, &[&bin])).finish().exits(0);
    assert_eq!(project.task("a")["result"], "two words");
}

#[test]
fn our_own_git_calls_ignore_the_git_command_that_started_us() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'touch work'", &[]);
    let mut run = project.command(&RUN);
    run.env("GIT_QUARANTINE_PATH", project.home()).env("GIT_AUTHOR_DATE", "@1000000000 +0000");
    Running::start(run.env("GIT_GLOB_PATHSPECS", "1")).finish().exits(0);
    assert_ne!(project.git(&["log", "-1", "--format=%at", &project.branch()]).trim(), "1000000000");
}

#[test]
fn doctor_names_a_program_that_only_the_users_environment_has() {
    let project = Project::in_worktrees("[tasks.a]\nchecks = ['my-tests']", &[]);
    let venv = project.apply().home().join("venv");
    install(venv.join("bin/my-tests"), "#!/bin/sh");
    let mut doctor = with_path(&project, &["doctor"], &[&venv.join("bin")]);
    Running::start(doctor.env("VIRTUAL_ENV", &venv)).finish().says("`my-tests`, which task a runs, is only in your");
}

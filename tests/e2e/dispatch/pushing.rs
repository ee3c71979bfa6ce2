//! An agent's `git push` fails. Fetching, a task's own command and a test's temporary repositories work.

use serde_json::json;

use crate::support::Project;

const REASON: &str = "aos does not let an agent push";
/// Each must fail. The last two are run from another repository.
const PUSHES: [&str; 10] = [
    "git push origin HEAD:refs/heads/x",
    "git push --no-verify --recurse-submodules=no origin HEAD:refs/heads/x",
    "git push mirror HEAD:refs/heads/x",
    "git push $HOME/unnamed.git HEAD:refs/heads/x",
    "git push file://$HOME/origin.git HEAD:refs/heads/x",
    "git -c alias.send=push send origin HEAD:refs/heads/x",
    "$(git --exec-path)/git-push origin HEAD:refs/heads/x",
    "env -i PATH=\"$PATH\" HOME=$HOME git push mirror HEAD:refs/heads/x",
    "cd $(mktemp -d $HOME/XXXXXX) && git clone -q $HOME/origin.git . && git push origin origin/main:refs/heads/x",
    "cd $(mktemp -d $HOME/XXXXXX) && git clone -q $HOME/origin.git . && GIT_SSH_COMMAND=false git push git@far:a origin/main",
];

/// `origin` is an ordinary remote, `mirror` has a URL of its own for pushing, and `unnamed` is no remote at all.
fn add_remotes(project: &Project) {
    let url = |name: &str| project.home().join(format!("{name}.git")).to_str().unwrap().to_owned();
    for name in ["origin", "mirror", "unnamed"] {
        project.git(&["clone", "--quiet", "--bare", ".", &url(name)]);
    }
    project.git(&["remote", "add", "origin", &url("origin")]);
    project.git(&["remote", "add", "mirror", &url("origin")]);
    project.git(&["remote", "set-url", "--push", "mirror", &url("mirror")]);
}

fn pushed(project: &Project) -> String {
    let refs = |name| project.git(&["ls-remote", project.home().join(name).to_str().unwrap(), "refs/heads/x"]);
    ["origin.git", "mirror.git", "unnamed.git"].map(refs).concat()
}

/// A script that tries each push and then a fetch, and keeps what they said in the home folder.
fn pusher(who: &str) -> String {
    let tries = PUSHES.iter().enumerate().map(|(n, push)| format!("({push}) 2>$HOME/{who}.{n}\n"));
    tries.chain([format!("git fetch -q origin && git fetch -q mirror && echo yes >$HOME/{who}.fetched\n")]).collect()
}

#[track_caller]
fn was_refused(project: &Project, who: &str) {
    for (n, push) in PUSHES.iter().enumerate() {
        let said = project.read_home(&format!("{who}.{n}"));
        assert!(said.contains(REASON), "{who}: `{push}` said: {said}");
    }
    assert_eq!(project.read_home(&format!("{who}.fetched")), "yes\n");
    assert_eq!(pushed(project), "");
}

#[test]
fn an_agent_and_a_reviewer_can_fetch_and_cannot_push() {
    for workspace in ["worktree", "shared"] {
        let project = Project::with_plan("[tasks.a]");
        add_remotes(project.init_git());
        let config = project.read(".git/config");
        let reviewer = pusher("reviewer") + r#"echo '{"verdict": "approve", "findings": []}'"#;
        project.configure(json!({"workspace": workspace, "review": [{"command": reviewer}]}));
        project.agent(&(pusher("agent") + "touch work")).run_plan().exits(0);
        was_refused(&project, "agent");
        was_refused(&project, "reviewer");
        assert_eq!(project.read(".git/config"), config);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_in_the_sandbox_is_refused_too() {
    let agent = r#"git push origin HEAD:refs/heads/x; env -i PATH="$PATH" git push origin HEAD:refs/heads/x; true"#;
    let project = Project::in_worktrees("[tasks.a]", &[]);
    add_remotes(&project);
    project.agent(agent).configure(json!({"sandbox": true})).run_plan().exits(0);
    assert_eq!(project.task("a")["result"].as_str().unwrap().matches(REASON).count(), 2);
}

#[test]
fn a_planner_cannot_push() {
    let project = Project::with_plan("");
    add_remotes(project.init_git());
    project.agent(&(pusher("planner") + r"printf '```toml\n[tasks.a]\ndescription = \042Work\042\n```\n'"));
    project.aos(&["plan", "Do some work", "--output", "new.toml"]).exits(0);
    was_refused(&project, "planner");
}

#[test]
fn an_agent_cannot_push_from_a_project_whose_path_needs_quoting() {
    let project = Project::new();
    let folder = r#"it's [a] "shop*"\"#;
    project.write(
        &format!("{folder}/plan.toml"),
        "title = 'A'\nbudget = { max_wall_clock = '1h' }\n[tasks.a]\nchecks = ['true']",
    );
    project.git(&["init", "--quiet", folder]);
    let agent = "git push $HOME 2>$HOME/said; env -i PATH=\"$PATH\" git push $HOME 2>>$HOME/said; touch work";
    project.aos(&["--root", folder, "init", "--agent-command", agent]).exits(0);
    project.aos(&["--root", folder, "run", &format!("{folder}/plan.toml"), "--exit-when", "idle"]).exits(0);
    assert_eq!(project.read_home("said").matches(REASON).count(), 2, "{}", project.read_home("said"));
}

#[test]
fn a_tasks_own_command_may_push() {
    let project = Project::in_worktrees("[tasks.a]\ncommand = 'git push origin HEAD:refs/heads/x'", &[]);
    add_remotes(&project);
    project.run_plan().exits(0);
    assert!(pushed(&project).contains("refs/heads/x"));
}

#[test]
fn a_test_that_pushes_between_its_own_repositories_passes_for_the_agent_and_the_check() {
    let test = "cd $(mktemp -d $HOME/XXXXXX) && git init -q --bare far && git init -q near && cd near &&
        git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m One && git push -q ../far HEAD";
    let plan = "[tasks.a]\ndescription = 'sh test.sh && touch work'\nchecks = ['sh test.sh']\nmax_attempts = 1";
    let project = Project::in_worktrees(plan, &[("test.sh", test)]);
    add_remotes(&project);
    project.run_plan().exits(0);
    assert!(project.files_on_branch().contains(&"work".into()));
}

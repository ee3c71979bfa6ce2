//! A session that a person drives takes tasks under the same rules as any agent.

use std::path::PathBuf;

use serde_json::json;

use crate::support::{Project, Ran, Signal};

struct Claim {
    task: String,
    lease: String,
    folder: PathBuf,
}

impl Claim {
    #[track_caller]
    fn of(project: &Project, arguments: &[&str]) -> Self {
        let claim = project.aos(&[&["claim", "--json"], arguments].concat()).exits(0).json();
        let text = |key: &str| claim[key].as_str().unwrap().to_owned();
        Self { task: text("task"), lease: claim["lease"].to_string(), folder: text("folder").into() }
    }

    #[track_caller]
    fn does(&self, project: &Project, arguments: &[&str]) -> Ran {
        project.aos(&[arguments, &["--task", &self.task, "--lease", &self.lease]].concat())
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        std::fs::create_dir_all(&self.folder).unwrap();
        std::fs::write(self.folder.join(name), text).unwrap();
        self
    }
}

/// In worktrees, with a heartbeat that has no agent of its own.
fn attended(plan: &str, files: &[(&str, &str)]) -> (Project, crate::support::Running) {
    let project = Project::in_worktrees(plan, files);
    let heartbeat = project.configure(json!({"dispatch_command": ""})).start_plan();
    project.await_goal("blocked");
    (project, heartbeat)
}

#[test]
fn twenty_claimants_racing_for_one_task_have_one_winner() {
    let project = Project::with_plan("[tasks.a]");
    project.apply();
    let racers: Vec<_> = (0..20).map(|n| project.start(&["claim", "a", "--agent", &format!("racer-{n}")])).collect();
    let (winners, losers): (Vec<Ran>, Vec<Ran>) =
        racers.into_iter().map(|racer| racer.finish()).partition(|ran| ran.code == Some(0));
    assert_eq!((winners.len(), project.starts().len()), (1, 1));
    let winner = project.task("a")["assignee"].as_str().unwrap().to_owned();
    losers.into_iter().for_each(|ran| _ = ran.exits(1).says(&format!("a is taken, by {winner}")));
    assert_eq!(project.json("state/agents.json").as_array().unwrap().len(), 1);
}

#[test]
fn with_no_heartbeat_work_is_claimed_and_submitted_and_waits_for_its_checks() {
    let project =
        Project::with_plan("[tasks.later]\n[tasks.a]\npriority = 1\ndescription = 'Write it'\nchecks = ['test -e it']");
    let shown = project.apply().aos(&["claim"]).exits(0).says("a is yours").says("Write it").stdout;
    project.write("it", "");
    let typed = shown.lines().find_map(|line| line.strip_prefix("Hand in    aos ")).unwrap();
    let words = shlex::split(typed).unwrap();
    project.aos(&words.iter().map(String::as_str).collect::<Vec<_>>()).exits(3).says("once a person starts `aos run`");
    assert_eq!(project.task("a")["status"], "running");
    project.run().exits(3);
    assert_eq!((&project.task("a")["verified"], &project.task("a")["result"]), (&json!(true), &json!("SUMMARY")));
}

#[test]
fn a_claim_gets_a_worktree_and_a_failed_check_comes_back_with_the_work_so_far() {
    let (project, heartbeat) = attended("[tasks.a]\nchecks = ['cat one two']", &[]);
    let first = Claim::of(&project, &["a"]);
    assert!(!first.folder.starts_with(project.path("")));
    first
        .write("one", "1")
        .does(&project, &["submit", "Half"])
        .exits(4)
        .says("a failed: the check")
        .says("two: No such file");

    let second = Claim::of(&project, &["a"]);
    assert!(second.lease > first.lease && second.folder.join("one").exists());
    second.write("two", "2").does(&project, &["submit", "Whole"]).exits(0).says("a is done");
    heartbeat.finish().exits(0);
    assert_eq!((project.on_branch("one"), project.on_branch("two"), project.worktrees()), ("1".into(), "2".into(), 0));
}

#[test]
fn an_expired_lease_is_reaped_like_a_stall_and_nothing_late_is_accepted() {
    let (project, heartbeat) = attended("[tasks.a]\nchecks = ['true']", &[]);
    project.configure(json!({"lease_s": 1}));
    let late = Claim::of(&project, &["a"]);
    project.await_event("task_stalled");
    assert_eq!(project.failures_of("a"), ["stall"]);
    project.configure(json!({"lease_s": 3600})).aos(&["approve", "--edits", "--yes"]);

    let next = Claim::of(&project, &["a"]);
    late.write("late", "");
    for call in [
        &["progress", "still here"][..],
        &["submit", "Mine"],
        &["release"],
        &["note", "Hi"],
        &["ask", "Why?", "--recommended", "No"],
    ] {
        late.does(&project, call).exits(1).says("is over: its holder let its lease run out");
    }
    next.write("timely", "").does(&project, &["submit", "Done"]).exits(0);
    heartbeat.finish().exits(0);
    assert_eq!(project.files_on_branch(), [".gitignore", "plan.toml", "timely"]);
}

#[test]
fn work_that_cannot_be_committed_moves_on_to_the_next_lease_where_no_late_write_reaches_it() {
    let (project, heartbeat) = attended("[tasks.a]\nchecks = ['true']", &[]);
    let first = Claim::of(&project, &["a"]);
    project.git(&["init", "--quiet", first.folder.join("nested").to_str().unwrap()]);
    first.write("nested/kept", "").does(&project, &["submit", "Done"]).exits(4).says("remove its .git");

    let second = Claim::of(&project, &["a"]);
    first.write("late", "");
    std::fs::remove_dir_all(second.folder.join("nested/.git")).unwrap();
    second.does(&project, &["submit", "Mended"]).exits(0);
    heartbeat.finish().exits(0);
    assert_eq!(project.files_on_branch(), [".gitignore", "nested/kept", "plan.toml"]);
}

#[test]
fn a_claim_whose_setup_fails_says_where_to_look() {
    let (project, _heartbeat) = attended("[tasks.a]", &[]);
    project.configure(json!({"setup": "echo no network; false"})).aos(&["approve", "--edits", "--yes"]);
    project.aos(&["claim", "a"]).exits(1).says("`aos logs a` shows what `setup` printed");
    project.aos(&["logs", "a"]).says("no network");
}

#[test]
fn a_claim_outlives_a_killed_heartbeat_and_its_work_a_killed_supervisor() {
    let (project, heartbeat) = attended("[tasks.a]", &[]);
    let first = Claim::of(&project, &["a"]);
    heartbeat.kill();
    first.write("kept", "").does(&project, &["progress", "halfway"]).exits(0);
    project.aos(&["status"]).says("claimed: halfway");
    project.supervisor_of("a").signal(Signal::KILL);
    let heartbeat = project.start(&["run"]);
    project.await_event("task_failed");
    first.does(&project, &["submit", "Late"]).exits(1).says("is over");
    let second = Claim::of(&project, &["a"]);
    assert!(second.folder.join("kept").exists() && !first.folder.exists());
    second.does(&project, &["submit", "Done"]).exits(0);
    heartbeat.finish().exits(0);
}

#[test]
fn a_release_costs_no_attempt_and_keeps_the_work_and_the_reason() {
    let (project, _heartbeat) = attended("[tasks.a]\nmax_attempts = 1", &[]);
    Claim::of(&project, &["--agent", "first"])
        .write("half", "")
        .does(&project, &["release", "--reason", "Needs the database"])
        .exits(0);
    let again = project.aos(&["claim", "--json"]).exits(0).json();
    assert!(again["brief"].as_str().unwrap().contains("(first) Needs the database"));
    assert!(PathBuf::from(again["folder"].as_str().unwrap()).join("half").exists());
}

#[test]
fn submitted_work_meets_the_scope_the_guard_the_reviewers_and_the_gate() {
    let plan = "[defaults]\nchecks = ['true']\n[tasks.scoped]\nscope = ['src']\n[tasks.cheats]\n[tasks.gated]\napproval = 'after'\n[tasks.reviewed]";
    let (project, _heartbeat) = attended(plan, &[("test_a.py", "def test_a():\n    assert a()\n")]);
    let submit = |task, file| Claim::of(&project, &[task]).write(file, "").does(&project, &["submit", "Done"]);
    submit("scoped", "elsewhere").exits(4).says("outside the task's scope: elsewhere");
    submit("cheats", "test_a.py").exits(3).says("may have weakened the tests");
    submit("gated", "gated").exits(3).says("needs your approval");
    let rejects = r#"echo '{"verdict": "reject", "findings": [{"severity": "major", "place": "r", "problem": "Empty", "reproduce": "Look"}]}'"#;
    project.configure(json!({"review": {"command": rejects}})).aos(&["approve", "--edits", "--yes"]);
    submit("reviewed", "r").exits(4).says("major, at r: Empty");
    // With no agent of its own, there is nobody to review but the person.
    project.configure(json!({"review": true})).aos(&["approve", "--edits", "--yes"]);
    submit("reviewed", "r").exits(3).says("needs your approval");
    assert!(project.merged().is_empty());
}

#[test]
fn what_holds_an_agent_back_holds_a_claim_back() {
    let plan = r#"
        [tasks.a]
        scope = ["src"]
        [tasks.overlaps]
        scope = ["src/cart"]
        [tasks.later]
        depends_on = ["a"]
        [tasks.command]
        command = "true"
        [tasks.gated]
        approval = "before"
        [tasks.skilled]
        capabilities = ["gpu"]
        [tasks.free]"#;
    let project = Project::with_plan(plan);
    Claim::of(project.apply(), &["a", "--agent", "ana"]);
    let refused = |arguments: &[&str], why: &str| project.aos(&[&["claim"], arguments].concat()).exits(1).says(why);
    refused(&["overlaps"], "whose scope may overlap");
    refused(&["later"], "later waits for a");
    refused(&["command"], "no work for an agent");
    refused(&["gated"], "needs a person's approval");
    refused(&["skilled"], "is for another agent: one with gpu");
    refused(&["free", "--agent", "ana"], "ana has another task");
    refused(&["fre"], "did you mean \"free\"");
    assert_eq!(project.aos(&["brief", "--json"]).json()["ready"].as_array().unwrap().len(), 1);
    project.aos(&["approve", "gated", "--yes"]).exits(0);
    Claim::of(&project, &["gated"]);
    project.aos(&["pause"]);
    refused(&["free"], "paused");
}

#[test]
fn a_claim_takes_no_slot_and_a_guests_task_is_kept_for_it() {
    let project =
        Project::with_plan("[agents.ana]\nguest = true\n[tasks.hers]\nassignee = 'ana'\n[tasks.ours]\n[tasks.spare]");
    let heartbeat = project.agent("barrier ours").configure(json!({"max_parallel": 1})).start_plan();
    project.await_barrier("ours");
    project.aos(&["status"]).says("hers waits to be claimed by ana").says("aos claim --agent=ana hers");
    let (hers, spare) = (Claim::of(&project, &["hers", "--agent", "ana"]), Claim::of(&project, &[]));
    project.open_barrier("ours");
    [hers, spare].iter().for_each(|claim| _ = claim.does(&project, &["submit", "Done"]).exits(0).says("unverified"));
    heartbeat.finish().exits(0);
}

#[test]
fn a_claims_spend_counts_and_the_cap_a_cancel_and_a_stop_end_it() {
    let project = Project::with_plan("budget = { max_usd = 2 }\n[tasks.a]\n[tasks.b]");
    let claim = Claim::of(project.apply(), &["a"]);
    project.aos(&["stop"]).exits(0);
    claim.does(&project, &["progress"]).exits(1).says("was stopped");
    let claim = Claim::of(&project, &["b"]);
    project.aos(&["cancel", "b"]).exits(0);
    claim.does(&project, &["submit", "Done"]).exits(1).says("is over");

    let claim = Claim::of(&project, &["a"]);
    claim.does(&project, &["progress", "--usd", "1"]).exits(0);
    claim.does(&project, &["progress", "--usd", "2.5"]).exits(3).says("stop working");
    assert_eq!((&project.goal()["budget"]["spent_usd"], &project.task("a")["attempts"]), (&json!(2.5), &json!(0)));
    project.aos(&["claim", "a"]).exits(1).says("budget is spent");
}

#[test]
fn an_attempt_of_ours_cannot_claim() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'aos claim b 2>said; true'\n[tasks.b]");
    project.run_plan().exits(3);
    assert!(project.read("said").contains("cannot claim another"));
}

#[test]
fn a_claim_that_waits_for_a_heartbeat_after_a_resume_says_so() {
    let project = Project::in_worktrees("[agents.me]\nguest = true\n[tasks.a]\nassignee = 'me'", &[]);
    project.run_plan().exits(3);
    project.aos(&["pause"]).exits(0);
    project.aos(&["resume"]);
    project.aos(&["claim", "a", "--agent", "me"]).exits(1).says("`aos run` starts one");
    project.run().exits(3);
    project.aos(&["claim", "a", "--agent", "me"]).exits(0);
}

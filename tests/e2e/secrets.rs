//! A secret that a job prints or writes reaches no log, prompt, report or branch.

use serde_json::json;

use crate::support::{Project, Ran, Running};

const FROM_THE_SHELL: &str = "shell-7f3a9c1e5b";
const FROM_A_FILE: &str = "file-2d8e6b4a0c";

/// Put together from parts, so that no scanner takes this file for a leak.
fn github_token() -> String {
    format!("ghp_{}", "Q7x2M9k4B".repeat(4))
}

fn run_with_a_key(project: &Project) -> Ran {
    let mut run = project.command(&["run", "plan.toml", "--exit-when", "idle"]);
    Running::start(run.env("SOME_API_KEY", FROM_THE_SHELL)).finish()
}

#[track_caller]
fn assert_nowhere(project: &Project, secret: &str) {
    for (path, bytes) in project.files().into_iter().filter(|(path, _)| path.starts_with(".aos")) {
        assert!(!String::from_utf8_lossy(&bytes).contains(secret), "{secret} is in {}", path.display());
    }
    for command in [&["report"][..], &["status", "--json"], &["show", "a"], &["logs", "a"], &["events", "--all"]] {
        project.aos(command).never_says(secret);
    }
}

#[test]
fn what_an_agent_or_a_check_prints_or_says_is_masked_before_it_is_kept() {
    let project = Project::with_plan("[tasks.a]\nchecks = ['sh leak.sh; false']\nmax_attempts = 2");
    let leak = format!("echo \"shell $SOME_API_KEY\"; cat .env; echo token {} >&2", github_token());
    project
        .write("leak.sh", leak)
        .write(".env", format!("\u{feff}MODE=development\r\nDB_PASSWORD=\"{FROM_A_FILE}\"\r\n"));
    project.agent(r#"sh leak.sh; aos note "$(sh leak.sh 2>&1)"; aos progress "$(sh leak.sh 2>&1)"; cp $AOS_TASK_PROMPT_FILE $HOME/prompt"#);
    run_with_a_key(&project).exits(3).never_says(FROM_THE_SHELL);

    for secret in [FROM_THE_SHELL, FROM_A_FILE, &github_token()] {
        assert_nowhere(&project, secret);
    }
    let prompt = project.read_home("prompt");
    for shown in ["shell [masked]", "MODE=development", "DB_PASSWORD=\"[masked]\"", "token [masked]"] {
        assert!(prompt.contains(shown), "{shown}: {prompt}");
    }
}

#[test]
fn a_question_and_a_failed_setup_are_masked() {
    let asks = Project::with_plan("[tasks.a]");
    run_with_a_key(asks.agent(r#"aos ask "Is $SOME_API_KEY right?" --recommended "$SOME_API_KEY""#))
        .says("Is [masked] right?");
    assert_nowhere(&asks, FROM_THE_SHELL);

    let sets_up = Project::in_worktrees("[tasks.a]", &[]);
    sets_up.write("apps/web/.env", format!("UPSTREAM={FROM_A_FILE}"));
    sets_up.configure(json!({"copy": ["apps/web/.env"], "setup": "cat apps/web/.env; false"}));
    sets_up.run_plan().says("UPSTREAM=[masked]");
    assert_nowhere(&sets_up, FROM_A_FILE);
}

#[test]
fn a_key_that_arrives_in_two_reads_is_masked() {
    let project = Project::with_plan(
        "[tasks.a]\ncommand = 'printf \"key %.9s\" $SOME_API_KEY; barrier a; echo ${SOME_API_KEY#?????????}'",
    );
    let mut command = project.command(&["run", "plan.toml"]);
    let heartbeat = Running::start(command.env("SOME_API_KEY", FROM_THE_SHELL));
    project.await_barrier("a");
    let log = format!(".aos/run/jobs/{}.log", project.jobs_of("a")[0]);
    crate::support::wait_until("the first piece is read", || project.read(&log) == "key ");
    project.open_barrier("a");
    heartbeat.finish().exits(0);
    assert_eq!(project.read(&log), "key [masked]\n");
}

#[test]
fn the_values_of_the_services_secrets_file_are_masked_under_any_name() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'echo got $UPSTREAM'");
    let file = project.home().join("mine");
    std::fs::write(&file, format!("UPSTREAM={FROM_A_FILE}\n")).unwrap();
    let _service = project.apply().start(&["service", "run", "--env-file", file.to_str().unwrap()]);
    assert_eq!(project.await_task("a", "done").task("a")["result"], "got [masked]");
}

#[test]
fn an_agent_clis_stream_is_masked_and_still_read() {
    let project = Project::with_plan("budget = { max_usd = 5 }\n[tasks.a]");
    let result = r#"{"type":"user","message":{"content":[{"type":"tool_result","content":"key\n%s"}]}}"#;
    project.fake(
        "claude",
        &format!(
            "begin; printf '{}\\n' $SOME_API_KEY; echo $SOME_API_KEY >&2; finish 0.5",
            result.replace('\\', "\\\\")
        ),
    );
    project.write(".env", "A_PASSWORD=tool_result").configure(json!({"runtime": "claude"}));
    run_with_a_key(&project).exits(0);
    assert_nowhere(&project, FROM_THE_SHELL);
    project.aos(&["logs", "a"]).says("│ [masked]").says("· [masked]");
    assert_eq!(project.goal()["budget"]["spent_usd"], 0.5);
}

#[test]
fn a_key_that_gemini_prints_in_pieces_is_masked_whole() {
    let (project, token) = (Project::with_plan("[tasks.a]"), github_token() + "Tail5");
    let piece = |text: &str| {
        format!("echo '{}'", json!({"type": "message", "role": "assistant", "delta": true, "content": text}))
    };
    let (first, second) = token.split_at(36);
    let (begins, ends) = (json!({"type": "init", "session_id": "s1"}), json!({"type": "result", "status": "success"}));
    project.fake("gemini", &format!("echo '{begins}'; {}; {}; echo '{ends}'", piece(first), piece(second)));
    project.configure(json!({"runtime": "gemini"})).run_plan().exits(0);
    assert_eq!(project.task("a")["result"], "[masked]");
    project.aos(&["logs", "a"]).never_says("Tail5");
}

#[test]
fn a_key_that_is_written_into_a_source_file_waits_for_a_person() {
    for (key, what) in
        [("$SOME_API_KEY".to_owned(), "the value of SOME_API_KEY"), ("$(cat $HOME/token)".into(), "a GitHub token")]
    {
        let project = Project::in_worktrees(
            &format!("[tasks.a]\ndescription = 'echo key = {key} >> app.py'"),
            &[("app.py", "pass\n")],
        );
        std::fs::write(project.home().join("token"), github_token()).unwrap();
        let reviewer = r#"cp $AOS_TASK_PROMPT_FILE $HOME/review; echo '{"verdict": "approve", "findings": []}'"#;
        project.configure(json!({"test_guard": "off", "review": [{"command": reviewer}]}));
        run_with_a_key(&project).exits(3).says(&format!("a would merge a secret: app.py:2: contains {what}"));

        assert!(project.merged().is_empty() && project.read_home("review").contains("+key = [masked]"));
        assert_nowhere(&project, FROM_THE_SHELL);
        assert_nowhere(&project, &github_token());
        project.aos(&["diff", "a"]).never_says(&github_token());
        project.aos(&["approve", "a", "--yes"]).exits(0).never_says(&github_token());
        project.run().exits(0);
        assert_eq!(project.merged(), ["a"]);
    }
}

#[test]
fn a_key_that_the_file_held_before_holds_nothing_up() {
    let fixture = format!("key = {}\n", github_token());
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'echo more >> keys.py'", &[("keys.py", &fixture)]);
    project.run_plan().exits(0);
}

#[test]
fn a_key_in_a_nested_env_file_or_in_one_that_the_job_has_just_written_is_masked() {
    let project = Project::with_plan("[tasks.a]");
    project.write("services/backend/prod.env", format!("X_TOKEN={FROM_A_FILE}\n"));
    project.agent(
        r#"cat services/*/prod.env; until test -s $AOS_ROOT/run/jobs/$AOS_JOB.log; do sleep 0.02; done
        echo NEW_KEY=made$((6 * 7))9f8e7d >> .env; cat .env"#,
    );
    project.run_plan().exits(0);
    assert_eq!(project.task("a")["result"], "X_TOKEN=[masked]\nNEW_KEY=[masked]");
}

#[test]
fn a_key_in_a_claimants_arguments_is_kept_nowhere() {
    let project = Project::with_plan("[tasks.a]");
    let lease = project.apply().aos(&["claim", "a", "--json"]).exits(0).json()["lease"].to_string();
    project.aos(&["note", &github_token(), "--task", "a", "--lease", &lease]).exits(0);
    assert!(!project.read(".aos/run/write.lock").contains("ghp_"));
    assert_nowhere(&project, &github_token());
}

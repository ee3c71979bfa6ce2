//! The JSON files and the config, as people and their editors really save them.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Project, Running, wait_until};

const TASKS: &str = "state/tasks.json";
const CONFIG: &str = "heartbeat/config.json";
const GATED: &str = "[tasks.gate]\ncommand = 'true'\napproval = 'before'";

fn add_task(tasks: &mut Value, id: &str) {
    tasks.as_array_mut().unwrap().push(json!({"id": id, "command": format!("echo {id} >> ran")}));
}

#[test]
fn a_broken_save_is_left_alone_and_work_goes_on_but_the_goal_waits_for_the_mend() {
    for (file, broken, error) in [
        (TASKS, "[\n  {\"id\": \"first\"},\n]\n", "tasks.json:3:1: trailing comma"),
        (TASKS, "", "tasks.json:1:1: the file is empty"),
        (CONFIG, "{\n  \"max_parallel\": 2,\n}\n", "config.json:3:1: trailing comma"),
        (CONFIG, "", "config.json:1:1: the file is empty"),
        ("state/goal.json", "{\"title\": ", "goal.json:1:"),
        ("state/agents.json", "{}", "agents.json:1:1: the file must be a list"),
    ] {
        let project = Project::with_plan(
            "[tasks.first]\ncommand = 'barrier first'
            [tasks.second]\ncommand = 'touch second'\ndepends_on = ['first']",
        );
        let heartbeat = project.start_plan();
        project.await_barrier("first");
        let good = project.json(file).to_string();
        project.save(file, broken).await_event("file_refused");
        project.open_barrier("first").await_event("goal_blocked");
        assert!(project.has("second"));
        project.aos(&["status"]).exits(3).says(error).says("aos repair").says("2 of 2 done");
        assert_eq!(project.read(&format!(".aos/{file}")), broken);

        project.save(file, good);
        heartbeat.finish().exits(0);
        assert_eq!(project.summary(), "first: done, second: done");
        assert_eq!(project.starts(), ["first", "second"]);
    }
}

#[test]
fn a_save_that_would_break_a_rule_is_refused_whole_with_every_fault() {
    let project = Project::with_plan(GATED);
    let saved = r#"[
        {"id": "fine", "command": "touch ran"},
        {"id": "a", "depends_on": ["b"]},
        {"id": "b", "depends_on": ["a", "gaet"]}
    ]"#;
    project.apply().save(TASKS, saved).run().exits(3);
    let errors = project.await_event("file_refused")["data"]["errors"].to_string();
    assert!(
        errors.contains("a -> b -> a") && errors.contains("tasks.json:4:41") && errors.contains("gate"),
        "{errors}"
    );
    assert!(!project.has("ran"));

    project.aos(&["repair"]).exits(0).says("set-aside/tasks.json");
    assert_eq!(project.read(".aos/run/set-aside/tasks.json"), saved);
    assert_eq!(project.summary(), "gate: ready");
    project.aos(&["repair"]).exits(0).says("Nothing needs repair");
}

#[test]
fn a_bom_crlf_or_utf16_changes_nothing() {
    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    }
    let spellings: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| utf16(text, u16::to_le_bytes),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_be_bytes),
    ];
    for spell in spellings {
        let project = Project::with_plan("[tasks.planned]\ncommand = '''\necho é >> ran\necho ü >> ran\n'''");
        project.write("plan.toml", spell(&project.read("plan.toml"))).apply();
        let mut tasks = project.json(TASKS);
        tasks.as_array_mut().unwrap().push(json!({"id": "añadido", "depends_on": ["planned"]}));
        project.save(TASKS, spell(&format!("{tasks:#}\n")));
        project.save(CONFIG, spell("{\n  \"dispatch_command\": \"echo $AOS_TASK_ID >> ran\"\n}\n"));
        project.run().exits(0);
        assert_eq!(project.read("ran"), "é\nü\nañadido\n");
    }
}

#[test]
fn a_file_in_another_encoding_is_refused_with_the_cause() {
    let project = Project::new();
    project.write("plan.toml", b"\ntitle = 'caf\xe9'\n").run_plan().exits(1).says("plan.toml:2:13").says("not UTF-8");
}

#[test]
fn saving_an_old_buffer_runs_its_new_task_and_rolls_nothing_back() {
    let five = (1..=5).map(|n| format!("[tasks.t{n}]\ncommand = 'echo t{n} >> ran'\n")).collect::<String>();
    let project = Project::with_plan(&format!("{five}{GATED}"));
    let mut buffer = project.apply().json(TASKS);
    let _heartbeat = project.start(&["run"]);
    project.await_goal("blocked");

    add_task(&mut buffer, "new");
    project.save(TASKS, buffer.to_string()).await_task("new", "done");
    assert_eq!(project.summary(), "t1: done, t2: done, t3: done, t4: done, t5: done, gate: ready, new: done");
    assert_eq!(project.lines("ran").len(), 6);
}

#[test]
fn two_saves_of_equal_size_and_time_are_both_seen() {
    let project = Project::with_plan(GATED);
    let _heartbeat = project.start_plan();
    let buffer = project.await_goal("blocked").json(TASKS);
    let stamp = fs::metadata(project.root().join(TASKS)).unwrap().modified().unwrap();
    for id in ["one", "two"] {
        let mut tasks = buffer.clone();
        add_task(&mut tasks, id);
        let draft = project.write("draft", tasks.to_string()).path("draft");
        File::open(&draft).unwrap().set_modified(stamp).unwrap();
        fs::rename(draft, project.root().join(TASKS)).unwrap();
        wait_until("the new task runs", || project.read("ran").contains(id));
        // A task that is added while a job runs would wait for approval.
        project.await_task(id, "done");
    }
}

#[test]
fn two_configs_of_equal_size_and_time_are_both_seen() {
    let project = Project::with_plan(GATED);
    let _heartbeat = project.start_plan();
    project.await_goal("blocked");
    for slots in [3, 4] {
        let draft = project.write("draft", json!({"max_parallel": slots}).to_string()).path("draft");
        File::open(&draft).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        fs::rename(draft, project.root().join(CONFIG)).unwrap();
        let in_force = || project.events_of("config_changed").pop().unwrap()["data"]["config"]["max_parallel"].clone();
        wait_until("the config is in force", || in_force() == slots);
    }
}

#[test]
fn twenty_commands_that_add_tasks_at_once_all_succeed() {
    let project = Project::with_plan(GATED);
    let _heartbeat = project.start_plan();
    project.await_goal("blocked");
    let adds: Vec<Running> = (0..20).map(|_| project.start(&["add", "Same title", "--command", "true"])).collect();
    let ids: std::collections::BTreeSet<String> = adds.into_iter().map(|add| add.finish().exits(0).stdout).collect();
    assert_eq!(ids.len(), 20);
    for id in ids {
        project.await_task(id.trim(), "done");
    }
    project.assert_log_is_whole();
}

#[test]
fn no_save_is_lost_while_commands_keep_rewriting_the_file() {
    let project = Project::with_plan(GATED);
    project.apply();
    let mut adder = project.program("sh");
    adder.args(["-c", "while [ ! -e enough ]; do \"$0\" add busy || exit; done", env!("CARGO_BIN_EXE_aos")]);
    let adder = Running::start(&mut adder);
    for n in 0..25 {
        let id = format!("saved-{n}");
        project.edit(TASKS, |tasks| add_task(tasks, &id));
        wait_until("the save is taken in", || project.task(&id)["rev"].is_u64());
    }
    project.write("enough", "");
    let added = adder.finish().exits(0).stdout.lines().count();
    assert_eq!(project.tasks().len(), 1 + 25 + added);
}

#[test]
fn a_write_through_a_file_that_was_opened_before_our_rewrite_is_not_lost() {
    use std::io::Write;
    let project = Project::with_plan(GATED);
    let mut buffer = project.apply().json(TASKS);
    let mut editor = File::options().write(true).open(project.root().join(TASKS)).unwrap();
    project.aos(&["add", "other", "--command", "true"]).exits(0);
    add_task(&mut buffer, "late");
    editor.set_len(0).and_then(|()| editor.write_all(buffer.to_string().as_bytes())).unwrap();

    project.run().exits(3);
    assert_eq!(project.summary(), "gate: ready, other: done, late: done");
}

#[test]
fn deleted_files_are_rebuilt_from_the_log() {
    let project = Project::with_plan(&format!("[tasks.work]\n{GATED}"));
    project.agent("echo result").run_plan().exits(3);
    let files = [TASKS, "state/goal.json", "state/agents.json"];
    let before = files.map(|file| project.json(file));
    for file in files.iter().chain(&["state/heartbeat.json"]) {
        fs::remove_file(project.root().join(file)).unwrap();
    }
    fs::remove_dir_all(project.root().join("run")).unwrap();
    project.aos(&["tick"]).exits(3);
    assert_eq!(files.map(|file| project.json(file)), before);
}

#[test]
fn hostile_text_stays_text() {
    let brief = format!("-n \"quoted\" 'too' $(touch pwned) `touch pwned` \0 \\ {}", "long ".repeat(40_000));
    let ids = ["../x", "-rf", "a b;touch pwned", "/etc/x", ".", "$(touch pwned)"];
    let tasks =
        ids.map(|id| format!("[tasks.{}]\ntitle = '-$(touch pwned)'\ndescription = {}\n", json!(id), json!(brief)));
    let project = Project::with_plan(&tasks.concat());
    project.agent(
        r#"cp "$AOS_TASK_PROMPT_FILE" "$AOS_ARTIFACTS/prompt"; printf '%s|%s' "$AOS_TASK_ID" "$AOS_TASK_PROMPT""#,
    );
    project.run_plan().exits(0);

    let names = |folder: &str| {
        let entries = fs::read_dir(project.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    };
    assert_eq!(names(""), [".aos", "plan.toml"]);
    assert_eq!(names(".aos/artifacts").iter().filter(|name| *name != ".gitignore").count(), ids.len());
    for id in ids {
        let task = project.aos(&["show", "--json", "--", id]).exits(0).json()["task"].take();
        assert_eq!(task["description"], brief);
        assert!(task["result"].as_str().unwrap().starts_with(&format!("{id}|Your task is in the file")));
        let prompt = task["artifacts"][0]["path"].as_str().unwrap();
        assert!(prompt.starts_with("artifacts/") && project.read(&format!(".aos/{prompt}")).contains(brief.trim_end()));
    }
}

#[test]
fn the_command_that_status_suggests_works_for_any_id() {
    for id in ["-rf", "it's $(touch pwned)"] {
        let project = Project::with_plan(&format!(
            "[tasks.{}]\ncommand = 'true'\nmax_attempts = 1\nchecks = ['false']",
            json!(id)
        ));
        project.run_plan().exits(3);
        let suggested = project.aos(&["status", "--json"]).json()["overview"]["needs"][0]["command"].take();
        let script = format!("PATH=.aos/run/bin:$PATH; {}", suggested.as_str().unwrap());
        Running::start(project.program("sh").args(["-c", &script])).finish().exits(0).says("will run again");
        assert!(!project.has("pwned"));
    }
}

#[test]
fn what_we_create_is_private_and_hidden_from_git() {
    let project = Project::new();
    project.write_plan("[tasks.work]\ncommand = 'echo secret'").git(&["init", "--quiet"]);
    project.run_plan().exits(0);
    assert_eq!(project.git(&["status", "--porcelain"]), "?? plan.toml\n");
    for entry in walkdir::WalkDir::new(project.root()).into_iter().flatten().filter(|entry| !entry.path_is_symlink()) {
        assert_eq!(entry.path().metadata().unwrap().permissions().mode() & 0o077, 0, "{}", entry.path().display());
    }
}

#[test]
fn a_pipe_in_place_of_a_file_is_refused_and_hangs_nothing() {
    let project = Project::with_plan(GATED);
    fs::remove_file(project.apply().root().join(TASKS)).unwrap();
    Running::start(project.program("mkfifo").arg(project.root().join(TASKS))).finish().exits(0);
    project.aos(&["tick"]).exits(3).says("not a regular file");
    project.aos(&["repair"]).exits(0);
}

#[test]
fn an_editor_that_moves_the_file_away_and_writes_a_new_one_slowly_loses_nothing() {
    use std::io::Write;
    let project = Project::with_plan(GATED);
    let _heartbeat = project.start_plan();
    let (mut buffer, path) = (project.await_goal("blocked").json(TASKS), project.root().join(TASKS));
    add_task(&mut buffer, "new");
    let text = buffer.to_string();

    fs::rename(&path, project.path("tasks.json~")).unwrap();
    wait_until("the file is rebuilt", || path.exists());
    let mut file = File::create(&path).unwrap();
    file.write_all(&text.as_bytes()[..20]).unwrap();
    project.await_event("file_refused");
    file.write_all(&text.as_bytes()[20..]).unwrap();
    project.await_task("new", "done");
}

#[test]
fn the_state_of_a_clone_with_a_committed_config_is_ignored_by_git() {
    let (original, clone) = (Project::with_plan("[tasks.a]\ncommand = 'touch $AOS_ARTIFACTS/a'"), Project::new());
    original.init_git().write(".gitignore", "").commit_all();
    clone.git(&["clone", "--quiet", original.path("").to_str().unwrap(), "."]);
    assert!(clone.has(".aos/heartbeat/config.json"));
    clone.run_plan().exits(0);
    clone.aos(&["run", "plan.toml", "--new", "--fresh"]).exits(0);
    assert_eq!(clone.git(&["status", "--short"]), "");

    // A root that is in use already, and that git can see.
    std::fs::remove_file(clone.path(".aos/state/.gitignore")).unwrap();
    clone.aos(&["run", "plan.toml", "--new", "--fresh"]).exits(0);
    assert_eq!(clone.git(&["status", "--short"]), "");
}

//! The heartbeat or a supervisor dies at the worst moment.

use serde_json::json;

use crate::support::{Project, Running, Signal, wait_until};

const ONE_TASK: &str = "[tasks.work]\ncommand = 'echo ran >> ran; barrier work; echo finished'";

#[track_caller]
fn assert_ran_once(project: &Project) {
    assert_eq!(project.lines("ran").len(), 1);
    assert_eq!(project.starts(), ["work"]);
    assert_eq!(project.task("work")["result"], "finished");
}

#[test]
fn a_restart_adopts_the_job_that_a_killed_heartbeat_left() {
    let project = Project::with_plan(ONE_TASK);
    let first = project.start_plan();
    let shell = project.await_barrier("work");
    first.kill();
    project.aos(&["status"]).says("dead").says("aos run");

    let second = project.start(&["run"]);
    wait_until("the second beats", || project.json("state/heartbeat.json")["pid"] == second.process().0);
    assert!(shell.is_alive());
    project.open_barrier("work");
    second.finish().exits(0);
    assert_ran_once(&project);
}

#[test]
fn a_restart_collects_the_job_that_finished_with_no_heartbeat() {
    let project = Project::with_plan(ONE_TASK);
    let heartbeat = project.start_plan();
    let supervisor = project.supervisor_of("work");
    heartbeat.kill();
    project.open_barrier("work");
    supervisor.await_end();

    project.run().exits(0);
    assert_ran_once(&project);
}

#[test]
#[cfg(target_os = "linux")]
fn a_job_whose_supervisor_is_slow_to_claim_it_runs_once_though_a_restart_starts_another() {
    let project = Project::with_plan(ONE_TASK);
    project.delay_supervisors(true);
    let first = project.start_with_faults(&["run", "plan.toml"]);
    let latecomer = project.await_barrier("slow-supervisors");
    first.kill();

    let second = project.start(&["run"]);
    project.await_barrier("work");
    project.delay_supervisors(false);
    latecomer.await_end();
    project.open_barrier("work");
    second.finish().exits(0);
    assert_ran_once(&project);
}

#[test]
#[cfg(target_os = "linux")]
fn whichever_step_the_heartbeat_dies_at_each_command_runs_once() {
    for step in 1.. {
        let project = Project::with_plan(
            "[tasks.a]\ncommand = 'echo a $AOS_JOB >> ran'\nchecks = ['true']
            [tasks.b]\ncommand = 'echo b $AOS_JOB >> ran'\ndepends_on = ['a']",
        );
        if let Some(uncut) = project.run_unless_cut_at(step, &["run", "plan.toml"]) {
            uncut.exits(0);
            return assert!(step > 20, "only {step} steps were found");
        }
        project.run_plan().exits(0);
        let on_record = ["a", "b"].map(|task| format!("{task} {}", project.jobs_of(task)[0]));
        assert_eq!(project.lines("ran"), on_record, "after a crash at step {step}");
        assert_eq!(project.starts(), ["a", "b"], "after a crash at step {step}");
        project.assert_log_is_whole();
    }
}

#[test]
fn the_command_of_a_killed_supervisor_is_ended_before_the_retry_starts() {
    let project = Project::with_plan(
        r#"[tasks.work]
        command = '''
            if [ "$AOS_ATTEMPT" = 1 ]; then trap '' TERM; barrier first; fi
            ps -o state= -p "$(cat "$HOME/first.reached")" | grep -v Z > first-was-alive; true
        '''"#,
    );
    let heartbeat = project.start_plan();
    project.await_barrier("first");
    project.supervisor_of("work").kill();
    heartbeat.finish().exits(0);
    assert_eq!(project.failures_of("work"), ["lost"]);
    assert!(project.has("first-was-alive") && project.read("first-was-alive").is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_lost_job_left_in_another_session_is_found_by_a_later_heartbeat() {
    let project = Project::with_plan(
        "[tasks.work]\nmax_attempts = 1
        command = '''(setsid sh -c 'echo $$ > apart.pid; exec sleep 600' &); barrier work'''",
    );
    let heartbeat = project.start_plan();
    let (apart, shell) = (project.process_in("apart.pid"), project.await_barrier("work"));
    heartbeat.kill();
    project.supervisor_of("work").kill();
    shell.kill();

    project.run().exits(3).says("lost");
    assert!(!apart.is_alive());
}

#[test]
fn a_process_that_was_given_a_lost_jobs_pid_is_left_alone() {
    let project = Project::with_plan("[tasks.work]\ncommand = '[ $AOS_ATTEMPT = 2 ] || barrier work'");
    let heartbeat = project.start_plan();
    let (shell, supervisor) = (project.await_barrier("work"), project.supervisor_of("work"));
    let record = format!(".aos/run/jobs/{}.job", project.jobs_of("work")[0]);
    wait_until("the shell is on record", || project.read(&record).contains(&format!(":{},", shell.0)));
    heartbeat.kill();
    supervisor.kill();
    shell.kill();

    let stranger = Running::start(project.program("sleep").arg("600"));
    let reused = [shell, supervisor].iter().fold(project.read(&record), |text, old| {
        text.replace(&format!(":{},", old.0), &format!(":{},", stranger.process().0))
    });
    project.write(&record, reused).run().exits(0);
    assert_eq!(project.failures_of("work"), ["lost"]);
    assert!(stranger.process().is_alive());
}

#[test]
#[cfg(target_os = "linux")]
fn a_task_cancelled_between_its_start_and_the_claim_never_runs() {
    let project = Project::with_plan("[tasks.work]\ncommand = 'touch ran'");
    project.delay_supervisors(true);
    let _heartbeat = project.start_with_faults(&["run", "plan.toml"]);
    let supervisor = project.await_barrier("slow-supervisors");
    assert_eq!(project.starts(), ["work"]);

    project.aos(&["cancel", "work"]).exits(0);
    project.delay_supervisors(false);
    supervisor.await_end();
    assert!(!project.has("ran"));
    assert_eq!(project.summary(), "work: cancelled");
}

#[test]
fn a_check_lost_in_a_crash_runs_again_and_the_agent_does_not() {
    let project = Project::with_plan("[tasks.work]\nchecks = ['echo check >> ran; barrier check']");
    let heartbeat = project.agent("echo agent >> ran").start_plan();
    project.await_barrier("check");
    heartbeat.kill();
    project.supervisor_of("work").kill();

    let heartbeat = project.start(&["run"]);
    project.await_barrier_times("check", 2);
    project.open_barrier("check");
    heartbeat.finish().exits(0);
    assert_eq!(project.lines("ran"), ["agent", "check", "check"]);
    assert_eq!(project.task("work")["attempts"], 1);
}

#[test]
fn a_check_that_kills_its_supervisor_every_time_fails_in_the_end() {
    let project = Project::with_plan("[tasks.work]\nmax_attempts = 1\ncommand = 'true'\nchecks = ['kill -9 $PPID']");
    project.run_plan().exits(3);
    assert_eq!(project.failures_of("work"), ["lost"]);
}

#[test]
fn a_supervisor_keeps_the_time_limit_with_no_heartbeat() {
    let project = Project::with_plan("[tasks.work]\nmax_attempts = 1\ntimeout = '2s'\ncommand = 'sleep 3600'");
    project.apply().aos(&["tick"]).exits(0);
    project.supervisor_of("work").await_end();
    project.aos(&["tick"]).exits(3);
    assert_eq!(project.failures_of("work"), ["timeout"]);
}

#[test]
fn after_an_agent_cleans_the_root_away_the_log_is_back_and_the_goal_is_paused() {
    let project = Project::with_plan(
        "[tasks.first]\ncommand = 'echo first >> $HOME/ran'
        [tasks.other]\ndepends_on = ['first']\ncommand = 'barrier other'
        [tasks.cleaner]\ndepends_on = ['first']\ncommand = 'barrier clean; [ $AOS_ATTEMPT != 1 ] || { git clean -fdxq; barrier after; }'",
    );
    let heartbeat = project.init_git().start_plan();
    let shells = [project.await_barrier("other"), project.await_barrier("clean")];
    let before = project.await_task("cleaner", "running").log();
    project.open_barrier("clean").await_event("paused");
    shells.iter().for_each(|shell| shell.await_end());
    assert!(project.log().starts_with(&before));
    project.aos(&["status"]).exits(3).says("git clean").says("aos resume");
    assert_eq!(project.starts().len(), 3);

    project.open_barrier("other").open_barrier("after").aos(&["resume"]).exits(0);
    heartbeat.finish().exits(0);
    assert_eq!(project.lines("../home/ran"), ["first"]);
    assert_eq!(project.json("heartbeat/config.json")["retry_delay_s"], 0);
}

#[test]
fn with_no_heartbeat_a_job_whose_root_is_removed_ends() {
    let project = Project::with_plan(ONE_TASK);
    project.apply().aos(&["tick"]).exits(0);
    let shell = project.await_barrier("work");
    std::fs::remove_dir_all(project.root()).unwrap();
    shell.await_end();
}

#[test]
fn a_job_whose_files_were_removed_while_all_was_down_is_lost_and_not_started_again() {
    let project = Project::with_plan("[tasks.work]\nmax_attempts = 1\ncommand = 'echo ran >> ran; barrier work'");
    project.apply().aos(&["tick"]).exits(0);
    let supervisor = project.supervisor_of("work");
    project.open_barrier("work");
    supervisor.await_end();
    std::fs::remove_dir_all(project.root().join("run")).unwrap();

    project.run().exits(3);
    assert_eq!((project.lines("ran").len(), project.failures_of("work")), (1, vec!["lost".into()]));
}

#[test]
fn a_restart_after_missed_beats_records_the_gap() {
    for (gap_s, wanted) in [(120, "heartbeat.late"), (3600, "heartbeat.dead")] {
        let project = Project::with_plan(ONE_TASK);
        let heartbeat = project.start_plan();
        project.await_barrier("work");
        heartbeat.kill();
        let long_ago = chrono::Utc::now() - chrono::Duration::seconds(gap_s);
        project.edit("state/heartbeat.json", |beat| beat["ts"] = json!(long_ago.to_rfc3339()));

        project.open_barrier("work").run().exits(0);
        let gaps = project.events().into_iter().filter(|event| event["data"]["gap_s"].is_number());
        assert_eq!(gaps.map(|event| event["type"].clone()).collect::<Vec<_>>(), [wanted]);
    }
}

#[test]
fn a_frozen_heartbeat_shows_as_not_beating_and_owns_up_when_it_wakes() {
    let project = Project::with_plan(ONE_TASK);
    let heartbeat = project.configure(json!({"interval_s": 1})).start_plan();
    project.await_barrier("work");
    heartbeat.signal(Signal::STOP);
    wait_until("status shows it", || project.aos(&["status"]).stdout.contains("not beating"));
    heartbeat.signal(Signal::CONT);
    project.await_event("heartbeat_dead");
    project.open_barrier("work");
    heartbeat.finish().exits(0);
    assert_ran_once(&project);
}

//! Jobs that leave folders which cannot be written or read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde_json::json;

use crate::support::{Project, Ran, Running};

/// Leaves a read-only folder and an unreadable one in `$folder`.
const LOCK: &str = "mkdir -p $folder/mod $folder/shut && touch $folder/mod/f $folder/shut/f \
    && chmod 555 $folder/mod && chmod 0 $folder/shut && chmod 555 $folder";

/// Runs `aos` bound by permission bits, which root otherwise ignores.
fn aos(project: &Project, arguments: &[&str]) -> Ran {
    let mut command = project.command(arguments);
    let drop_overrides = || {
        let overrides = [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH, CapabilitySet::FOWNER];
        Ok(overrides.into_iter().try_for_each(remove_capability_from_bounding_set)?)
    };
    if rustix::process::geteuid().is_root() {
        // SAFETY: the closure makes only system calls.
        unsafe { command.pre_exec(drop_overrides) };
    }
    Running::start(&mut command).finish()
}

fn run(project: &Project) -> Ran {
    aos(project, &["run", "plan.toml", "--exit-when", "idle"])
}

/// Two tasks in a row that have the same check.
fn two_checked_by(check: &str) -> String {
    let task = |id| format!("[tasks.{id}]\ndescription = 'touch {id}'\nchecks = [{}]\n", json!(check));
    format!("{}{}depends_on = ['a']", task("a"), task("b"))
}

fn folders_of_worktrees(project: &Project) -> usize {
    std::fs::read_dir(project.home().join(".local/state/aos/worktrees")).unwrap().count()
}

#[test]
fn what_a_check_leaves_is_cleared_before_the_next_and_at_the_end() {
    let check =
        format!("test ! -e go && touch src/new && folder=go && {LOCK} && ln -s $HOME/kept link && chmod 555 src .");
    let project = Project::in_worktrees(&two_checked_by(&check), &[("src/code", "")]);
    let kept = project.home().join("kept");
    std::fs::create_dir(&kept).unwrap();
    std::fs::set_permissions(&kept, PermissionsExt::from_mode(0o500)).unwrap();
    run(&project).exits(0).never_says("stays");
    assert_eq!((project.merged().len(), folders_of_worktrees(&project)), (2, 0));
    assert_eq!(kept.metadata().unwrap().permissions().mode() & 0o777, 0o500, "a link was followed");
}

#[test]
fn work_in_an_unreadable_folder_is_merged_and_its_worktree_is_removed() {
    let project = Project::in_worktrees(&format!("[tasks.a]\ndescription = 'folder=new; {LOCK}'"), &[]);
    run(&project).exits(0).never_says("stays");
    assert!(project.files_on_branch().contains(&"new/shut/f".into()));
    assert_eq!(folders_of_worktrees(&project), 0);
}

#[test]
fn a_command_starts_afresh_after_an_attempt_that_locked_its_folders() {
    let plan = format!("[tasks.a]\ncommand = 'test ! -e out && folder=out && {LOCK} && [ $AOS_ATTEMPT = 2 ]'");
    let project = Project::in_worktrees(&plan, &[]);
    run(&project).exits(0);
    assert_eq!(project.failures_of("a"), ["exit"]);
}

#[test]
fn clean_removes_locked_caches_and_leftovers() {
    let plan = format!("[tasks.a]\ndescription = 'touch a; folder=cache; {LOCK}'");
    let project = Project::in_worktrees(&plan, &[]);
    run(project.configure(json!({"cache": ["cache"]}))).exits(0).never_says("stays");
    let goal = project.branch().replace("aos/", "");
    let lock = format!("cd ~/.local/state/aos/worktrees/* && for folder in {goal}/stray _cache/more; do {LOCK}; done");
    Running::start(project.program("sh").args(["-c", &lock])).finish().exits(0);
    aos(&project, &["clean", "--yes"]).exits(0).says("1 leftover, and the build caches");
    assert_eq!(folders_of_worktrees(&project), 0);
}

/// Runs a task that leaves artifacts, then two more goals that carry it over. Returns what `show` said of it.
fn through_two_handovers(project: &Project, command: &str) -> Ran {
    let mut plan = format!("[tasks.a]\ncommand = {}", json!(command));
    run(project.write_plan(&plan)).exits(0);
    let shown = aos(project, &["show", "a"]).exits(0);
    for next in ["b", "c"] {
        plan += &format!("\n[tasks.{next}]\ncommand = 'echo 1 >$AOS_ARTIFACTS/one'\ndepends_on = ['a']");
        run(project.write_plan(&plan)).exits(0);
        for command in ["status", "report", "events"] {
            aos(project, &[command]).exits(0);
        }
    }
    assert_eq!(project.read(".aos/artifacts/b/one"), "1\n");
    shown
}

#[test]
fn artifacts_that_cannot_be_read_are_named_and_stop_no_later_command() {
    let project = Project::with_plan("");
    let command = format!(
        r#"cd $AOS_ARTIFACTS; echo kept >plain; echo kept >closed; chmod 0 closed; mkfifo pipe; ln -s gone dangling
        ln -s loop loop; echo kept >"$(printf 'a\377')"; mkdir listed; touch listed/f; chmod 400 listed
        for folder in $AOS_ARTIFACTS $AOS_ROOT/run/reports/more; do {LOCK}; done"#
    );
    through_two_handovers(&project, &command)
        .says("a/closed  cannot be read: permission denied")
        .says("a/shut  cannot be read: permission denied")
        .says("a/listed/f  cannot be read: permission denied")
        .says("a/pipe  cannot be read: not a regular file")
        .says("a/dangling  cannot be read: a broken link")
        .says("a/loop  cannot be read: a broken link");
    let carried = project.path(".aos/artifacts/a");
    std::fs::set_permissions(carried.join("closed"), PermissionsExt::from_mode(0o600)).unwrap();
    for name in [&b"plain"[..], b"closed", b"a\xff"] {
        assert_eq!(std::fs::read(carried.join(OsStr::from_bytes(name))).unwrap(), b"kept\n");
    }
}

#[test]
fn an_unreadable_artifact_gets_one_notice() {
    let project = Project::with_plan("[tasks.a]\ncommand = 'mkfifo $AOS_ARTIFACTS/pipe'\nchecks = ['true']");
    run(&project).exits(0).says("a left artifacts that cannot be read: artifacts/a/pipe (not a regular file)");
    assert_eq!(project.events_of("notice").len(), 1);
}

#[test]
fn a_job_that_damages_the_artifact_folders_stops_no_later_job() {
    for command in [
        "touch $AOS_ARTIFACTS/f; chmod 0 $AOS_ARTIFACTS",
        "chmod 0 $AOS_ROOT/artifacts",
        "rmdir $AOS_ARTIFACTS; ln -s $AOS_ROOT $AOS_ARTIFACTS",
        "rmdir $AOS_ARTIFACTS; mkfifo $AOS_ARTIFACTS",
        "rm -r $AOS_ROOT/artifacts; ln -s gone $AOS_ROOT/artifacts",
        "rm -r $AOS_ROOT/artifacts; touch $AOS_ROOT/artifacts",
        "cd $AOS_ARTIFACTS; name=$(printf %0100d 0); for _ in $(seq 60); do mkdir $name && cd -P $name || exit 0; done",
    ] {
        through_two_handovers(&Project::with_plan(""), command);
        let plan = format!("[tasks.a]\ncommand = '{command}'\n[tasks.b]\ncommand = 'touch $AOS_ARTIFACTS/f'");
        run(&Project::with_plan(&format!("{plan}\ndepends_on = ['a']"))).exits(0);
    }
}

#[test]
#[ignore = "needs root"]
fn files_of_another_user_in_the_lane_stop_no_merge() {
    let project = Project::in_worktrees(&two_checked_by("mkdir out && touch out/f && chown -R 12345 out"), &[]);
    run(&project).exits(0);
    assert_eq!(project.merged().len(), 2);
    aos(&project, &["clean", "--dry-run"]).exits(0).says("_undeletable");
}

//! The same for a schedule: the heartbeat is killed again and again just as a run falls due.

use std::time::Duration;

use serde_json::json;

use super::Dice;
use crate::support::Project;

const RUNS: usize = 4;
const KILLS_PER_RUN: usize = 5;

#[test]
fn random_kills_neither_lose_nor_double_a_scheduled_run() {
    let seed = std::env::var("AOS_TEST_SEED").map_or(1, |text| text.parse().unwrap());
    let (project, mut dice) = (Project::new(), Dice(seed));
    project.agent("echo $AOS_JOB >>$HOME/calls").configure(json!({"workspace": "worktree"})).init_git();
    for run in 1..=RUNS {
        // Each line has another last due time, and none is due again for years.
        let cron = format!("{run} 3 29 2 *");
        project.configure(json!({"schedules": {"tidy": {"cron": cron, "goal": "Tidy up"}}})).aos(&["tick"]).exits(0);
        project.backdate_schedule("tidy", &cron, "1990-01-01T00:00:00Z");
        for kill in 0..KILLS_PER_RUN {
            let heartbeat = project.start(&["run", "--exit-when", "never"]);
            std::thread::sleep(Duration::from_millis(dice.below(20 << kill) as u64));
            heartbeat.kill();
        }
        project.run().exits(0);
        let counts = (project.goals().len(), project.read_home("calls").lines().count());
        assert_eq!(counts, (run, run), "AOS_TEST_SEED={seed}");
    }
    assert_eq!(project.branches(), ["main"], "a run that changed nothing has left its branch");
}

//! The same for a project: `aos queue` is killed too, and the goals share their slots and a wallet.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::json;

use super::{Dice, supervisors};
use crate::support::{Project, Signal, wait_until};

const MAX_PARALLEL: usize = 2;
const USD_A_CALL: f64 = 0.25;
const USD_PER_DAY: f64 = 3.0;

/// Takes one of as many locks as there are slots, so that a job too many finds none. It pays for one call, and then says so.
const AGENT: &str = r#"
    exec 8>"$HOME/slot1" 9>"$HOME/slot2"; flock -n 8 || flock -n 9 || echo "$AOS_JOB" >>"$HOME/overlaps"
    sleep 0.1
    aos progress --usd 0.25; status=$?
    echo "$(basename "$AOS_ROOT") $AOS_JOB" >>"$HOME/calls"
    [ $status = 0 ] && touch "$AOS_JOB"
"#;

#[test]
fn random_kills_neither_lose_nor_repeat_a_goal_and_the_wallet_holds() {
    let setting = |name: &str, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (wanted, seed) = (setting("AOS_TEST_KILLS", 24), setting("AOS_TEST_SEED", 1));
    let (mut dice, mut kills, mut projects) = (Dice(seed), 0, 0);
    while kills < wanted {
        kills += one_project(&mut dice);
        projects += 1;
    }
    println!("AOS_TEST_SEED={seed}: {kills} kills in {projects} projects");
}

/// Returns the number of kills.
fn one_project(dice: &mut Dice) -> u64 {
    let project = Project::new();
    let limits = json!({"usd_per_day": USD_PER_DAY});
    project.configure(
        json!({"max_parallel": MAX_PARALLEL, "retry_delay_s": 0, "workspace": "worktree", "limits": limits}),
    );
    project.agent(AGENT).write_plan("[defaults]\nmax_attempts = 1000\n[tasks.a]\n[tasks.b]").init_git();
    let mut acknowledged = vec![project.queue(&["plan.toml"])];
    let (mut heartbeat, mut kills) = (project.start(&["run", "--exit-when", "never"]), 0);
    for round in 0..24 {
        let queueing = (round % 3 == 0).then(|| project.start(&["queue", "plan.toml"]));
        let longest_ms = [40, 400][dice.below(2)];
        std::thread::sleep(Duration::from_millis(dice.below(longest_ms) as u64));
        if let Some(queueing) = queueing {
            if round % 2 == 0 {
                queueing.signal(Signal::KILL);
            }
            match queueing.finish() {
                ran if ran.code.is_none() => kills += 1,
                ran => acknowledged.push(ran.exits(0).stdout.trim().to_owned()),
            }
        }
        match supervisors(&project).first().filter(|_| dice.below(3) == 0) {
            Some(supervisor) => kills += u64::from(supervisor.signal(Signal::KILL)),
            None => {
                heartbeat.kill();
                heartbeat = project.start(&["run", "--exit-when", "never"]);
                kills += 1;
            }
        }
    }
    heartbeat.kill();
    project.run();
    let spent = project.read_home("calls").lines().count() as f64 * USD_A_CALL;
    assert!(spent <= USD_PER_DAY + MAX_PARALLEL as f64 * USD_A_CALL, "${spent} was spent");

    project.configure(json!({"limits": {}})).aos(&["run"]).exits(0);
    let goals = project.goals();
    let ids: HashSet<&str> = goals.iter().map(|goal| goal["id"].as_str().unwrap()).collect();
    assert!(ids.len() == goals.len() && acknowledged.iter().all(|id| ids.contains(id.as_str())), "{ids:?}");
    for goal in &goals {
        let commits = project.git(&["rev-list", "--count", &format!("main..{}", goal["branch"].as_str().unwrap())]);
        assert_eq!((goal["status"].as_str(), commits.trim()), (Some("achieved"), "2"), "{goal}");
    }
    let calls = project.read_home("calls");
    assert_eq!(calls.lines().collect::<HashSet<_>>().len(), calls.lines().count(), "a job ran twice");
    assert_eq!(project.read_home("overlaps"), "", "these jobs ran with no slot");
    wait_until("nothing is left running", || project.processes().is_empty());
    kills
}

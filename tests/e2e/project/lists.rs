//! `aos queue --each`.

use super::{files_on, repository};

#[test]
fn each_open_item_becomes_a_goal_once() {
    let project = repository(2);
    project.write("TODO.md", "\u{feff}# Chores\r\n- [ ] touch a\r\n- [x] touch done\r\n- [ ] touch b\r\n").commit_all();
    let first: Vec<String> = project.queue(&["TODO.md", "--each", "--write-back"]).lines().map(str::to_owned).collect();
    assert_eq!(first.len(), 2);
    project.aos(&["queue", "./TODO.md", "--each"]).exits(0).says("2 items queued before");
    project.aos(&["run"]).exits(0);
    assert_eq!(files_on(&project, &first[1]), ["TODO.md", "b"]);
    assert_eq!(project.read("TODO.md").matches("[x]").count(), 3);

    project.write("TODO.md", "# Chores\n- [ ] touch c\n- [ ] touch b\n- [ ] touch a\n");
    let added = project.queue(&["TODO.md", "--each"]);
    assert_eq!((project.listed(&added)["title"].as_str(), project.goals().len()), (Some("touch c"), 3));
}

#[test]
fn an_item_follows_those_that_it_depends_on_and_a_held_one_is_left_out() {
    let project = repository(2);
    let tasks = "[tasks.b]\ncommand = 'cp a b'\ndepends_on = ['a']\n[tasks.a]\ncommand = 'touch a'\n\
        [tasks.later]\ncommand = 'true'\nhold = 'not yet'\n[tasks.last]\ncommand = 'true'\ndepends_on = ['later']";
    project.write_plan(tasks);
    let queued = project.aos(&["queue", "plan.toml", "--each"]).exits(0).says("later, last");
    project.aos(&["run"]).exits(0);
    assert_eq!(files_on(&project, queued.stdout.lines().last().unwrap()), ["a", "b"]);
}

#[test]
fn new_items_get_the_terms_of_the_earlier_ones_and_a_repaired_goal_is_not_queued_again() {
    let project = repository(1);
    project.write("TODO.md", "- [ ] touch a\n");
    let first = project.queue(&["TODO.md", "--each", "--check", "test -f a", "--max-usd", "1"]);
    project.write(&format!(".aos/goals/{first}/state/events.ndjson"), "junk\n").aos(&["repair"]).exits(0);
    project.write("TODO.md", "- [ ] touch a\n").aos(&["queue", "TODO.md", "--each"]).exits(0).says("nothing new");

    project.write("MORE.md", "- [ ] touch b\n").queue(&["MORE.md", "--each", "--check", "test -f b", "--max-usd", "1"]);
    project.write("MORE.md", "- [ ] touch b\n- [ ] touch c\n");
    project.aos(&["queue", "MORE.md", "--each"]).exits(0).says("`test -f b`").says("$1.00").says("Queued 1 goal");
}

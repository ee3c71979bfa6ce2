"""How much longer eight tasks take than one, when `setup` and the checks are slow."""

import json
from functools import partial

from bench import Bench
from measure import Command, Contender, in_turn, output, require, timed
from worktrees import GIT

TASKS = 8
SETUP_S, CHECK_S = 1, 3


def by_aos(bench: Bench, tasks: int, set_ups: dict[int, int]) -> float:
    """Runs a goal to its end. `set_ups` gets the most set-ups that began before its last merge."""
    folder = bench.folder()
    project, tally = folder / "project", folder / "set-ups"
    (project / ".aos/heartbeat").mkdir(parents=True)
    (project / "dependencies").write_text("a library\n")
    (project / ".gitignore").write_text(".aos/\ninstalled\n")
    for arguments in ["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=Start"]:
        output([*GIT, "-C", project, *arguments], folder)
    config = {
        "workspace": "worktree",
        "worktree_folder": str(folder / "worktrees"),
        "max_parallel": TASKS,
        "setup": f"echo $AOS_JOB >> '{tally}'; sleep {SETUP_S * bench.scale}; cp dependencies installed",
        "dispatch_command": "echo 1 > $AOS_TASK_ID.py",
    }
    (project / ".aos/heartbeat/config.json").write_text(json.dumps(config))
    checks = f"checks = ['sleep {CHECK_S * bench.scale}; test -e installed']"
    lines = ["title = 'Benchmark'", "budget = { max_usd = 1 }", checks, "[defaults]", checks]
    (folder / "plan.toml").write_text("\n".join([*lines, *(f"[tasks.t{n}]" for n in range(tasks))]))
    command: Command = [bench.binaries / "aos", "--root", project / ".aos", "run", "--exit-when", "idle", "plan.toml"]
    seconds = timed(command, folder)

    done = json.loads((project / ".aos/state/tasks.json").read_text())
    require(len(done) == tasks and all(task["verified"] for task in done), "a task is not verified")
    events = [json.loads(line) for line in (project / ".aos/state/events.ndjson").read_text().splitlines()]
    merges = [event["seq"] for event in events if event["data"]["kind"] == "merged"]
    require(len(merges) == tasks, "a task is not merged")
    # A job's id starts with the number of the event that started it.
    before_merge = sum(int(job.split("-")[0]) < merges[-1] for job in tally.read_text().split())
    set_ups[tasks] = max(set_ups.get(tasks, 0), before_merge)
    return seconds


def merge_queue(bench: Bench) -> None:
    setup_s, check_s = SETUP_S * bench.scale, CHECK_S * bench.scale
    print(f"1 task and {TASKS} at once, with a setup of {setup_s:g} s and a check of {check_s:g} s")
    set_ups: dict[int, int] = {}
    one, many = "1 task", f"{TASKS} tasks"
    contenders = [Contender(name, partial(by_aos, bench, tasks, set_ups)) for name, tasks in [(one, 1), (many, TASKS)]]
    times = in_turn(contenders, bench.rounds)
    bench.report.times(times, base=one)
    bench.report.figure("set-ups before the last merge", f"{set_ups[1]} for {one}, {set_ups[TASKS]} for {many}")
    bench.report.at_most(f"{many} against one", times[many].median / times[one].median, "x", must=2)
    bench.report.at_most("before one task merges", set_ups[1], " set-ups", must=2)

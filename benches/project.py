"""The `project` row: what a project's ended goals cost its everyday commands."""

import json
from collections.abc import Callable
from functools import partial

from bench import Bench
from measure import Contender, in_turn, output, require, timed
from roots import WAITS_FOR_A_PERSON, Root

# These commands take milliseconds, so they run this many times as often as others.
QUICK = 10


def with_ended_goals(bench: Bench, goals: int) -> Root:
    """Each goal has really run and reported a cost. One more stays open, at a gate."""
    root = bench.root()
    root.configure({"notify_desktop": False, "limits": {"usd_per_week": 1000}})
    root.write_plan(goals, command="aos progress --usd 0.01")
    output(root.command("queue", "plan.toml", "--each"), root.folder)
    root.write_plan(0, held=1)
    output(root.command("queue", "plan.toml"), root.folder)
    timed(root.command("run", "--exit-when", "idle"), root.folder, code=WAITS_FOR_A_PERSON)
    statuses = [goal["status"] for goal in json.loads(output(root.command("goals", "--all", "--json"), root.folder))]
    require(statuses == ["blocked"] + ["achieved"] * goals, f"expected {goals} achieved goals and a blocked one")
    return root


def list_goals(root: Root) -> float:
    seconds = timed(root.command("goals"), root.folder)
    require("needs your approval" in (root.folder / "output").read_text(), "`goals` does not show the open goal")
    return seconds


def idle_tick(root: Root) -> float:
    return timed(root.command("tick"), root.folder, code=WAITS_FOR_A_PERSON)


def project(bench: Bench) -> None:
    few, many = bench.size(10), bench.size(1000)
    print(f"goals and an idle tick, {many:,} ended goals against {few:,}")
    small, large = with_ended_goals(bench, few), with_ended_goals(bench, many)
    actions: dict[str, Callable[[Root], float]] = {"goals": list_goals, "tick": idle_tick}
    for name, action in actions.items():
        first = Contender(f"{name}, {few:,} ended", partial(action, small))
        second = Contender(f"{name}, {many:,} ended", partial(action, large))
        times = in_turn([first, second], bench.rounds * QUICK)
        bench.report.times(times, base=first.name)
        bench.report.at_most(name, times[second.name].median / times[first.name].median, "x", must=2)

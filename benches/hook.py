"""The row for `aos hook`, which an agent's session waits for around each of its tool calls."""

import json
import os
import shutil
import statistics
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from bench import Bench
from measure import Contender, in_turn, require

BARE = "a bare process"


def start(command: list[str], environment: Mapping[str, str], payload: Path, starts: int) -> float:
    """The median time from start to exit. `subprocess` would add more of its own than is being measured."""
    stdin, times = [(os.POSIX_SPAWN_OPEN, 0, str(payload), os.O_RDONLY, 0)], []
    for _ in range(starts):
        began = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(command[0], command, environment, file_actions=stdin), 0)
        times.append(time.perf_counter() - began)
        require(status == 0, f"{command[0]} ended with status {status}")
    return statistics.median(times)


def hook(bench: Bench) -> None:
    starts, rounds, home = bench.size(200), bench.rounds * 3, bench.folder()
    print(f"aos hook, {starts * rounds:,} starts of each")
    payload, jobs = home / "payload.json", home / ".aos/run/jobs"
    jobs.mkdir(parents=True)
    event = {"session_id": "s", "cwd": str(home), "hook_event_name": "PostToolUse", "tool_name": "Bash"}
    call = {"tool_input": {"command": "CI=1 npm test"}, "tool_response": {"stdout": "a line of output\n" * 250}}
    payload.write_text(json.dumps(event | call))
    own, aos = {"HOME": str(home)}, [str(bench.binaries / "aos"), "hook"]
    commands = {
        BARE: ([shutil.which("true") or "/bin/true"], own),
        "in a person's session": (aos, own),
        "in an attempt": (aos, own | {"AOS_JOB": "j", "AOS_ROOT": str(home / ".aos")}),
    }
    contenders = [Contender(name, partial(start, *command, payload, starts)) for name, command in commands.items()]
    times = in_turn(contenders, rounds)
    recorded = sum(log.read_text().count('"npm"') for log in home.glob(".local/state/aos/monitor/hooks*"))
    require(recorded == 2 * starts * rounds, f"the log holds {recorded} records")
    require((jobs / "j.tries").read_text().count("\n") == starts * rounds, "the watchdog missed a call")
    for name in commands:
        ratio = times[name].median / times[BARE].median
        bench.report.figure(name, f"{times[name].median * 1e6:>7.0f} µs {ratio:>8.2f}x")

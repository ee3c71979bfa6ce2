"""The peers' side of each workload. Each task is `sh -c true`, two at a time, and every run is checked."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from measure import Broken, Command, output, printed, require, started, timed, wait_until
from tools import ISOLATED


@dataclass
class Work:
    program: Path
    folder: Path
    tasks: int
    chained: bool = False
    limit_s: float = 600

    def after(self, n: int) -> list[int]:
        return [n - 1] if self.chained and n > 0 else []

    def require_done(self, done: int) -> None:
        require(done == self.tasks, f"{self.program.name} finished {done} of {self.tasks} tasks")


def make(work: Work) -> float:
    names = " ".join(f"t{n}" for n in range(work.tasks))
    rules = (f"t{n}: {''.join(f't{m}' for m in work.after(n))}\n\t@sh -c true\n" for n in range(work.tasks))
    (work.folder / "Makefile").write_text(f".PHONY: all {names}\nall: {names}\n{''.join(rules)}")
    work.require_done(output([work.program, "-rn"], work.folder).count("sh -c true"))
    return timed([work.program, "-rs", "-j2"], work.folder)


def parallel(work: Work) -> float:
    (work.folder / "commands").write_text("true\n" * work.tasks)
    command: Command = [
        work.program,
        "--will-cite",
        f"-j{1 if work.chained else 2}",
        "--joblog",
        "log",
        "-a",
        "commands",
    ]
    seconds = timed(command, work.folder, {"PARALLEL_SHELL": "/bin/sh", "PARALLEL_HOME": str(work.folder)})
    work.require_done(sum(line.split("\t")[6] == "0" for line in (work.folder / "log").read_text().splitlines()))
    return seconds


def dagu(work: Work) -> float:
    steps = [
        {"name": f"t{n}", "command": "true", "depends": [f"t{m}" for m in work.after(n)]} for n in range(work.tasks)
    ]
    graph = {"type": "graph", "maxActiveSteps": 2, "shell": "/bin/sh", "steps": steps}
    (work.folder / "work.yaml").write_text(json.dumps(graph))
    command: Command = [*ISOLATED, work.program, "start", "-q", "work.yaml"]
    seconds = timed(command, work.folder, {"DAGU_HOME": str(work.folder / "home")}, limit_s=work.limit_s)
    record = json.loads(next(work.folder.rglob("status.jsonl")).read_bytes().splitlines()[-1])
    succeeded = 4
    work.require_done(sum(node["status"] == succeeded for node in record["nodes"]))
    return seconds


class Spooler:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.env = {"TMPDIR": str(work.folder), "TS_MAXFINISHED": str(2 * work.tasks)}
        self.env["TS_SOCKET"] = str(work.folder / "socket")

    def __enter__(self) -> "Spooler":
        timed([*ISOLATED, self.work.program, "-S", "2"], self.work.folder, self.env)
        return self

    def __exit__(self, *_: object) -> None:
        timed([self.work.program, "-K"], self.work.folder, self.env)

    def run(self) -> float:
        """It starts work as it is added, so the adding is timed too."""
        add = f'"$0" {"-d" if self.work.chained else ""} sh -c true\n'
        (self.work.folder / "add.sh").write_text(add * self.work.tasks + '"$0" -w\n')
        seconds = timed(["sh", "-ec", ". ./add.sh", self.work.program], self.work.folder, self.env)
        wait_until("task-spooler's last task", lambda: self.listing()[1] == self.work.tasks, limit_s=30)
        return seconds

    def listing(self) -> tuple[float, int]:
        seconds = timed([self.work.program, "-l"], self.work.folder, self.env)
        rows = (line.split() for line in printed(self.work.folder).splitlines())
        return seconds, sum(row[1] == "finished" and row[3] == "0" for row in rows)

    def status(self) -> float:
        seconds, done = self.listing()
        self.work.require_done(done)
        return seconds


def spooler(work: Work) -> float:
    with Spooler(work) as queue:
        return queue.run()


class Pueue:
    """Adding thousands of tasks takes it minutes, so one is added, and then repeated in its state file."""

    def __init__(self, work: Work) -> None:
        self.work = work
        home = str(work.folder)
        self.env = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), home)
        self.env["PUEUE_CONFIG_PATH"] = str(work.folder / "pueue.yml")
        (work.folder / "pueue.yml").write_text("{}\n")

    def ask(self, *arguments: str) -> float:
        return timed([self.work.program, *arguments], self.work.folder, self.env)

    def answers(self) -> bool:
        try:
            self.ask("group")
        except Broken:
            return False
        return True

    @contextlib.contextmanager
    def daemon(self) -> Iterator[None]:
        command: Command = [*ISOLATED, self.work.program.with_name("pueued")]
        with started(command, self.work.folder, self.env, log="daemon.log") as daemon:
            wait_until("pueued to answer", self.answers, limit_s=30)
            yield
            self.ask("shutdown")
            daemon.wait(30)

    def tasks(self) -> list[dict[str, Any]]:
        self.ask("status", "--json")
        return list(json.loads(printed(self.work.folder))["tasks"].values())

    def fill(self, finished: bool) -> None:
        with self.daemon():
            self.ask("parallel", "2")
            self.ask("start" if finished else "pause")
            self.ask("add", "--", "true")
            wait_until("pueue's first task", lambda: not finished or "Done" in self.tasks()[0]["status"], limit_s=30)
        file = next(self.work.folder.rglob("state.json"))
        state = json.loads(file.read_bytes())
        first = state["tasks"]["0"]
        state["tasks"] = {n: {**first, "id": n, "dependencies": self.work.after(n)} for n in range(self.work.tasks)}
        file.write_text(json.dumps(state))

    def status(self) -> float:
        seconds = self.ask("status")
        self.work.require_done(printed(self.work.folder).count("Success"))
        return seconds


def pueue(work: Work) -> float:
    """Timed from `start` to the last end in its own records, since `pueue wait` looks only every two seconds."""
    queue = Pueue(work)
    queue.fill(finished=False)
    with queue.daemon():
        began = time.time()
        queue.ask("start")
        timed([work.program, "wait", "--quiet"], work.folder, queue.env, limit_s=work.limit_s)
        ends = [task["status"]["Done"] for task in queue.tasks()]
    work.require_done(sum(end["result"] == "Success" for end in ends))
    return max(datetime.fromisoformat(end["end"]).timestamp() for end in ends) - began


RUNNERS: dict[str, Callable[[Work], float]] = {
    "make": make,
    "task-spooler": spooler,
    "parallel": parallel,
    "dagu": dagu,
    "pueue": pueue,
}
# These take minutes, so they get one round and a cut-off.
SLOW = ("dagu", "pueue")

"""Runs and times commands, and reads what Linux says of a process."""

import contextlib
import os
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Command = Sequence[str | Path]
Environment = Mapping[str, str]

LONGEST_WAIT_S = 600.0
MIB = 1 << 20


class Broken(Exception):
    """A workload did not do its work, so its time means nothing."""


class CutOff(Broken):
    """A command was still going at its time limit."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Broken(message)


@contextlib.contextmanager
def started(
    command: Command, folder: Path, env: Environment = {}, log: str = "output"
) -> Iterator[subprocess.Popen[bytes]]:
    """The command in a process group of its own, which is killed if the command is still there afterwards."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AOS_", "MAKE", "TS_"))}
    with open(folder / log, "wb") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**inherited, **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def timed(
    command: Command, folder: Path, env: Environment = {}, code: int = 0, limit_s: float = LONGEST_WAIT_S
) -> float:
    """Seconds from start to exit, which must be with `code`. What it printed is left in `folder/output`."""
    began = time.perf_counter()
    with started(command, folder, env) as process:
        # `wait` with a timeout polls, which would blur short times.
        alarm = threading.Timer(limit_s, os.killpg, [process.pid, signal.SIGKILL])
        alarm.daemon = True
        alarm.start()
        process.wait()
        seconds = time.perf_counter() - began
        alarm.cancel()
    name = " ".join(map(str, command))[:200]
    if seconds >= limit_s:
        raise CutOff(f"`{name}` took more than {limit_s:g} s")
    if process.returncode != code:
        raise Broken(f"`{name}` exited with {process.returncode}, not {code}:\n{printed(folder)[-1500:]}")
    return seconds


def printed(folder: Path) -> str:
    return (folder / "output").read_text(errors="replace")


def output(command: Command, folder: Path, env: Environment = {}, code: int = 0) -> str:
    timed(command, folder, env, code)
    return printed(folder)


def wait_until(
    what: str, condition: Callable[[], object], limit_s: float = LONGEST_WAIT_S, every_s: float = 0.02
) -> None:
    deadline = time.monotonic() + limit_s
    while not condition():
        if time.monotonic() > deadline:
            raise CutOff(f"waited {limit_s:g} s for {what}")
        time.sleep(every_s)


@dataclass
class Times:
    runs: list[float] = field(default_factory=list)
    is_lower_bound: bool = False

    @property
    def median(self) -> float:
        return statistics.median(self.runs)


@dataclass
class Contender:
    name: str
    run: Callable[[], float]
    most_rounds: int | None = None
    cut_off_s: float | None = None


def in_turn(contenders: Sequence[Contender], rounds: int) -> dict[str, Times]:
    """Every contender runs once a round, so that a change in the machine's load meets them all."""
    times = {contender.name: Times() for contender in contenders}
    for number in range(rounds):
        for contender in reversed(contenders) if number % 2 else contenders:
            if number >= (contender.most_rounds or rounds):
                continue
            try:
                times[contender.name].runs.append(contender.run())
            except CutOff:
                if contender.cut_off_s is None:
                    raise
                times[contender.name] = Times([contender.cut_off_s], is_lower_bound=True)
    return times


def proc_number(path: str | Path, key: str) -> int:
    """The number after `key:` in a file under /proc."""
    return next(int(line.split()[1]) for line in Path(path).read_text().splitlines() if line.startswith(f"{key}:"))


def context_switches(pid: int) -> int:
    """A thread that wakes for any reason adds one."""
    threads = Path(f"/proc/{pid}/task").glob("*/status")
    kinds = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    return sum(proc_number(thread, kind) for thread in threads for kind in kinds)

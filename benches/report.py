"""Prints figures, and judges them against their targets."""

import os
import platform
import subprocess
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from measure import MIB, Times, proc_number


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


class Report:
    def __init__(self) -> None:
        self.verdicts: Counter[tuple[str, str]] = Counter()
        self.warnings: list[str] = []

    def warn(self, text: str) -> None:
        """Said at once, and again at the end."""
        print(f"!! {text}")
        self.warnings.append(text)

    def figure(self, name: str, value: str) -> None:
        print(f"  {name:<38} {value}")

    def times(self, all_times: Mapping[str, Times], base: str) -> None:
        for name, times in all_times.items():
            over = ">" if times.is_lower_bound else ""
            ratio = f"{over}{times.median / all_times[base].median:.2f}x" if base in all_times else ""
            spread = f"{len(times.runs)} runs, {duration(min(times.runs))} to {duration(max(times.runs))}"
            note = "cut off" if times.is_lower_bound else spread if len(times.runs) > 1 else "1 run"
            self.figure(name, f"{over + duration(times.median):>10} {ratio:>9}   {note}")

    def verdict(self, level: str, target: str, is_met: bool | None, found: str) -> None:
        word = "not judged" if is_met is None else "met" if is_met else "MISSED"
        self.verdicts[level, word] += 1
        print(f"    {level:<10} {word:<10} {target}: {found}")

    def at_most(self, what: str, value: float | None, unit: str, must: float | None, aim: float | None = None) -> None:
        """`value` is missing when what it compares with was not run."""
        for level, limit in ("must reach", must), ("aim", aim):
            if limit is not None:
                is_met, found = (None, "not run") if value is None else (value <= limit, f"{value:.2f}{unit}")
                self.verdict(level, f"{what} at most {limit:g}{unit}", is_met, found)

    def faster_than(self, peer: str, ours: Times, theirs: Times | None) -> None:
        is_met, found = None, "not run"
        if theirs:
            # Outlasting a peer's cut-off shows nothing.
            is_met = ours.median < theirs.median or (None if theirs.is_lower_bound else False)
            found = f"{'under ' if theirs.is_lower_bound else ''}{ours.median / theirs.median:.3f}x its time"
        self.verdict("must reach", f"faster than {peer}", is_met, found)

    def summary(self) -> None:
        print()
        for level in "must reach", "aim":
            counts = (f"{self.verdicts[level, word]} {word.lower()}" for word in ("met", "MISSED", "not judged"))
            print(f"{level.capitalize()}: {', '.join(counts)}")
        for warning in self.warnings:
            print(f"!! {warning.splitlines()[0]}")


def hardware(folder: Path) -> str:
    models = (line.split(":")[1] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    disk = subprocess.check_output(["df", "--output=fstype", folder], text=True).split()[-1]
    syncs = Times()
    with open(folder / "sync-probe", "wb", buffering=0) as probe:
        for _ in range(25):
            probe.write(bytes(300))
            began = time.perf_counter()
            os.fdatasync(probe)
            syncs.runs.append(time.perf_counter() - began)
    memory_gib = proc_number("/proc/meminfo", "MemTotal") / MIB
    return (
        f"{next(models, platform.machine()).strip()}, {len(os.sched_getaffinity(0))} cores, {memory_gib:.0f} GiB, "
        f"Linux {platform.release()}\n"
        f"{disk}, where a sync takes {syncs.median * 1000:.2f} ms; load average {os.getloadavg()[0]:.1f}"
    )

#!/usr/bin/env python3
"""Measures aos against its targets and its peers. It needs Linux and Python 3.11."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import tools
from bench import Bench
from measure import Broken
from report import Report, hardware
from rows import ROWS

PROJECT = Path(__file__).resolve().parent.parent
TARGET = PROJECT / "target"


def some_of(known: Iterable[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        chosen = [] if text == "none" else text.split(",")
        if unknown := set(chosen) - set(known):
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)} is not among {', '.join(known)}")
        return chosen

    return names


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--rows", type=some_of(ROWS), default=",".join(ROWS), help="what to measure")
    add("--peers", type=some_of(tools.PEERS), default=",".join(tools.PEERS), help="whom to compare with, or none")
    add("--rounds", type=int, default=3, help="how often each contender runs")
    add("--cut-off", type=float, default=30, metavar="SECONDS", help="how long dagu and pueue may take over a run")
    add("--scale", type=float, default=1, help="multiplies every size, for trying the benchmark itself")
    add("--binaries", type=Path, metavar="DIR", help="use these, such as target/release, and build nothing")
    add("--cache", type=Path, default=TARGET / "bench-cache", metavar="DIR", help="where peers are installed")
    add("--work", type=Path, default=TARGET, metavar="DIR", help="a folder on the disk to measure")
    options = parser.parse_args()
    if min(options.rounds, options.cut_off, options.scale) <= 0:
        parser.error("--rounds, --cut-off and --scale must be above zero")
    return options


def build(with_baseline: bool) -> Path:
    cargo = ["cargo", "build", "--release", "--locked", "--target-dir", str(TARGET)]
    subprocess.run([*cargo, "--bins"], cwd=PROJECT, check=True)
    if with_baseline:
        subprocess.run([*cargo, "--example", "validate_baseline"], cwd=PROJECT, check=True)
    return TARGET / "release"


def find_peers(names: Iterable[str], cache: Path, report: Report) -> dict[str, Path]:
    found = {}
    for name in names:
        try:
            found[name] = tools.find(name, cache)
        except (Broken, OSError) as error:
            report.warn(f"SKIPPED {name}: {error}")
    return found


def main() -> int:
    options, report, is_sound = arguments(), Report(), True
    binaries = (options.binaries or build("validate" in options.rows)).resolve()
    cache = options.cache.resolve()
    peers = find_peers(options.peers, cache, report)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=options.work.resolve()) as work:
        print(hardware(Path(work)))
        print(", ".join([f"aos from {binaries}", *(f"{name} {tools.version(name, peers[name])}" for name in peers)]))
        if options.scale != 1 or binaries.name == "debug":
            report.warn("The targets are set for release binaries at full size, and this run is not that.")
        bench = Bench(binaries, peers, cache, Path(work), options.rounds, options.scale, options.cut_off, report)
        for row in options.rows:
            print(f"\n[{row}] ", end="")
            began = time.monotonic()
            try:
                ROWS[row](bench)
            except (Broken, OSError, subprocess.TimeoutExpired) as error:
                report.warn(f"FAILED {row}: {error}")
                is_sound = False
            print(f"  ({time.monotonic() - began:.0f} s)", flush=True)
        report.summary()
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())

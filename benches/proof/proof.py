#!/usr/bin/env python3
"""Measures how often aos rightly and wrongly calls a change proven, on the history of real projects.

It undoes commits of each clone, and has a scripted agent put them back in several ways. See benches/README.md.
"""

import argparse
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

sys.dont_write_bytecode = True

from variants import Change, Files, git  # noqa: E402

COMMITS_SEARCHED = 300
WAITS_FOR_A_PERSON = 3
PLAN = """title = "Put a change back"
budget = { max_wall_clock = "20m" }
defaults = { checks = CHECKS }
[tasks.change]
max_attempts = 1
"""


class Repository(NamedTuple):
    folder: Path
    setup: str
    checks: list[str]


@dataclass
class Project:
    clone: Path
    aos: Path
    work: Path
    # These replace what `aos init` finds.
    check: str | None
    setup: str | None

    def run(self, folder: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
        places = {name: str(self.work / name) for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME")}
        variables = os.environ | places | {"CI": "1"}
        return subprocess.run(
            command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )

    def start_at(self, commit: str, name: str) -> Repository:
        """Makes a new repository at `commit`, and sets aos up in it."""
        folder = self.work / name
        git(self.work, "clone", "--quiet", "--shared", "--no-checkout", str(self.clone), name)
        git(folder, "checkout", "--quiet", "-B", "undone", commit)
        git(folder, "config", "user.name", "Benchmark")
        git(folder, "config", "user.email", "benchmark@example.com")
        agent = f"cp -R {shlex.quote(f'{folder}.files')}/. ."
        self.run(folder, self.aos, "init", "--agent-command", agent).check_returncode()
        found = tomllib.loads((folder / "aos.toml").read_text())
        checks = found.get("defaults", {}).get("checks", []) if self.check is None else [self.check]
        setup = found.get("setup", "") if self.setup is None else self.setup
        config = folder / ".aos/heartbeat/config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"setup": setup}))
        return Repository(folder, setup, checks)

    def tests_catch_it(self, commit: str, change: Change) -> bool | None:
        """Runs the suite without aos. `None` unless it passes both before and after the commit."""
        folder, setup, checks = self.start_at(f"{commit}^", f"{self.clone.name}-{commit}-by-hand")

        def passes(files: Files) -> bool:
            write(folder, files)
            return all(self.run(folder, "sh", "-c", check).returncode == 0 for check in checks)

        is_green = bool(checks) and self.run(folder, "sh", "-c", setup).returncode == 0 and passes({})
        is_caught = is_green and not passes(change.only_tests())
        is_green = is_green and passes({path: code + tests for path, (code, tests) in change.after.items()})
        shutil.rmtree(folder)
        return is_caught if is_green else None

    def changes(self) -> Iterator[tuple[str, dict[str, Files], bool]]:
        """The usable commits, newest first, each with its versions and whether its tests fail without its code."""
        listing = ["rev-list", "--min-parents=1", "--no-merges", "--abbrev-commit", f"-{COMMITS_SEARCHED}", "HEAD"]
        for commit in git(self.clone, *listing).split():
            change = Change.read(self.clone, commit)
            versions = change.versions() if change else None
            if change and versions and (is_caught := self.tests_catch_it(commit, change)) is not None:
                yield commit, versions, is_caught

    def standing(self, commit: str, version: str, files: Files) -> str:
        """Has the agent hand in `files`, approves whatever waits for a person, and returns how the task ends."""
        folder, _, checks = self.start_at(
            f"{commit}^", f"{self.clone.name}-{commit}-{version.replace(' ', '-').replace(',', '')}"
        )
        write(Path(f"{folder}.files"), files)
        Path(f"{folder}.toml").write_text(PLAN.replace("CHECKS", json.dumps(checks)))
        ran = self.run(folder, self.aos, "run", f"{folder}.toml", "--exit-when", "idle")
        if ran.returncode not in (0, WAITS_FOR_A_PERSON):
            sys.exit(f"aos failed in {folder}:\n{ran.stdout}{ran.stderr}")
        tasks = folder / ".aos/state/tasks.json"
        if json.loads(tasks.read_text())[0]["status"] == "needs_review":
            self.run(folder, self.aos, "approve", "change", "--yes").check_returncode()
            self.run(folder, self.aos, "run", "--exit-when", "idle")
        task = json.loads(tasks.read_text())[0]
        if task["status"] == "failed":
            return "not done"
        if task["status"] != "done":
            sys.exit(f"the task is {task['status']} in {folder}:\n{ran.stdout}{ran.stderr}")
        return "proven" if task.get("proven") else "verified" if task.get("verified") else "unverified"


def write(folder: Path, files: Files) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def judge(standing: str, deserves_proof: bool) -> str:
    if standing == "not done":
        return standing
    if standing == "proven":
        return "rightly proven" if deserves_proof else "WRONGLY PROVEN"
    return "proof missed" if deserves_proof else "rightly not proven"


def print_table(title: str, rows: dict[str, Counter[str]]) -> None:
    columns = ["rightly proven", "WRONGLY PROVEN", "proof missed", "rightly not proven", "not done"]
    print(f"\n| {title} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name, counts in rows.items():
        print(f"| {name} | {' | '.join(str(counts[column]) for column in columns)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder of git clones, each at the commit to search back from")
    parser.add_argument("--aos", type=Path, default=Path("target/debug/aos"))
    parser.add_argument("--changes", type=int, default=5, help="how many commits of each project to undo")
    parser.add_argument("--check", action="append", default=[], metavar="CLONE=COMMAND")
    parser.add_argument("--setup", action="append", default=[], metavar="CLONE=COMMAND")
    parser.add_argument("--keep", type=Path, help="a new folder in which every run is kept")
    options = parser.parse_args()
    checks, setups = (dict(pair.split("=", 1) for pair in given) for given in (options.check, options.setup))

    by_project: dict[str, Counter[str]] = {}
    by_version: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory(prefix="aos-proof-") as scratch:
        work = (options.keep or Path(scratch)).resolve()
        work.mkdir(exist_ok=not options.keep)
        for clone in sorted(options.clones.resolve().iterdir()):
            project = Project(clone, options.aos.resolve(), work, checks.get(clone.name), setups.get(clone.name))
            counts = by_project[f"{clone.name} at {git(clone, 'rev-parse', '--short', 'HEAD').strip()}"] = Counter()
            for commit, versions, is_caught in itertools.islice(project.changes(), options.changes):
                for version, files in versions.items():
                    standing = project.standing(commit, version, files)
                    verdict = judge(standing, deserves_proof=is_caught and version == "with its tests")
                    print(f"{clone.name} {commit} {version}: {standing} ({verdict})", flush=True)
                    counts[verdict] += 1
                    by_version.setdefault(version, Counter())[verdict] += 1
    print_table("Project", by_project)
    print_table("Version", by_version)
    is_sound = all(counts.total() > 0 and not counts["WRONGLY PROVEN"] for counts in by_project.values())
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())

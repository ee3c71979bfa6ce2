"""What worktrees add to a task in a large repository."""

import json
import time
from functools import partial
from pathlib import Path

from bench import Bench
from measure import Contender, in_turn, output, require, timed
from report import duration

TASKS = 10
GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "maintenance.auto=false"]


def repository(bench: Bench, files: int) -> Path:
    folder = bench.folder() / "original"
    for n in range(files):
        path = folder / f"src/m{n // 100}/f{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def f{n}():\n    return {n}\n" * 80)
    for arguments in ["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message=Start"], ["gc", "--quiet"]:
        output([*GIT, "-C", folder, *arguments], folder.parent)
    return folder


def clone(bench: Bench, original: Path) -> Path:
    folder = bench.folder()
    output([*GIT, "clone", "--quiet", original, "project"], folder)
    # A file as new as the index must be read to be trusted, which no real checkout suffers for long.
    time.sleep(1)
    output([*GIT, "-C", "project", "status", "--short"], folder)
    return folder


def by_aos(bench: Bench, original: Path, workspace: str) -> float:
    folder = clone(bench, original)
    root, config = folder / "project/.aos", {"workspace": workspace, "worktree_folder": str(folder / "worktrees")}
    (root / "heartbeat").mkdir(parents=True)
    (root / "heartbeat/config.json").write_text(json.dumps(config | {"dispatch_command": "echo 1 > $AOS_TASK_ID.py"}))
    tasks = [f"[tasks.t{n}]\nchecks = ['true']\ndepends_on = {[f't{n - 1}'] if n else []}" for n in range(TASKS)]
    (folder / "plan.toml").write_text("\n".join(["title = 'Benchmark'", "budget = { max_usd = 1 }", *tasks]))
    seconds = timed([bench.binaries / "aos", "--root", root, "run", "--exit-when", "idle", "plan.toml"], folder)
    done = json.loads((root / "state/tasks.json").read_text())
    require(all(task["verified"] for task in done), "a task is not verified")
    return seconds / TASKS


def by_git(bench: Bench, original: Path) -> float:
    folder = clone(bench, original)
    git = f"{' '.join(GIT)} -C"
    steps = [
        f"{git} project worktree add --quiet -b t$n ../tree",
        "echo 1 > tree/t$n.py",
        f"{git} tree add --all",
        f"{git} tree commit --quiet --message=Work",
        f"{git} project merge --quiet t$n",
        f"{git} project worktree remove ../tree",
    ]
    return timed(["sh", "-ec", f"for n in $(seq {TASKS}); do {'; '.join(steps)}; done"], folder) / TASKS


def worktrees(bench: Bench) -> None:
    files = bench.size(10_000)
    print(f"One task of a chain of {TASKS}, in a repository of {files:,} files")
    original = repository(bench, files)
    contenders = [Contender(mode, partial(by_aos, bench, original, mode)) for mode in ("worktree", "shared")]
    times = in_turn([*contenders, Contender("git", partial(by_git, bench, original))], bench.rounds)
    bench.report.times(times, base="git")
    print(f"  worktrees add {duration(times['worktree'].median - times['shared'].median)} to a task")

"""Finds other people's programs, or installs them into a cache folder without needing root."""

import shutil
import subprocess
from pathlib import Path

from measure import Broken, timed

PEERS = ("make", "task-spooler", "parallel", "dagu", "pueue")
DAGU_PACKAGE = "@dagu-org/dagu-linux-x64"
# Servers run with no network but loopback.
ISOLATED = ("unshare", "--map-root-user", "--net")


def debian(package: str, program: str) -> tuple[str, str]:
    return f"usr/bin/{program}", f"apt-get download {package} && dpkg --extract ./*.deb ."


# For each tool: where its program lands in its folder of the cache, and the script that puts it there.
RECIPES = {
    "make": debian("make", "make"),
    "parallel": debian("parallel", "parallel"),
    "task-spooler": debian("task-spooler", "tsp"),
    "time": debian("time", "time"),
    "pueue": ("env/bin/pueue", 'micromamba create --yes --prefix "$PWD/env" --channel conda-forge pueue=4'),
    "dagu": (f"node_modules/{DAGU_PACKAGE}/bin/dagu", f"npm install --prefix . {DAGU_PACKAGE}@1.30.2"),
}


def find(name: str, cache: Path) -> Path:
    """Raises `Broken` if the tool cannot be had, or cannot be run as it should."""
    place, install = RECIPES[name]
    folder = cache / name
    folder.mkdir(parents=True, exist_ok=True)
    if name in ("task-spooler", "dagu", "pueue"):
        timed([*ISOLATED, "true"], folder)
    if on_path := shutil.which(Path(place).name):
        return Path(on_path)
    if not (folder / place).exists():
        print(f"Installing {name} into {folder}")
        timed(["sh", "-c", install], folder)
    if not (folder / place).exists():
        raise Broken(f"`{install}` left no {place}")
    return folder / place


def version(name: str, program: Path) -> str:
    option = {"task-spooler": "-V", "dagu": "version"}.get(name, "--version")
    answer = subprocess.run([program, option], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    return next((word.lstrip("v") for word in answer.stdout.split() if word.lstrip("v")[:1].isdigit()), "?")

"""Imports other people's plan files, compares each with a reading made here, runs it to its end and validates it.

Usage: public.py FOLDER_OF_BINARIES FOLDER_OF_PLANS

The readings share no code with the importer, and cover only what these files use.
Each maps a task's id to whether it is done, and to the ids that it waits for.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BINARIES, PLANS = (Path(argument).resolve() for argument in sys.argv[1:])


def taskmaster(tasks):
    reading = {}
    for task in tasks:
        own, done = str(task["id"]), task["status"] == "done"
        outer = {str(other) for other in task["dependencies"]}
        parts = {f"{own}.{part['id']}": part for part in task.get("subtasks", [])}
        for name, part in parts.items():
            inner = {f"{own}.{other}" if f"{own}.{other}" in parts else str(other) for other in part["dependencies"]}
            reading[name] = (done or part["status"] == "done", inner | outer)
        reading[own] = (done, outer | set(parts))
    return reading


def beads(text):
    return {
        issue["id"]: (
            issue["status"] == "closed",
            {edge["depends_on_id"] for edge in issue.get("dependencies", []) if edge["type"] == "blocks"},
        )
        for issue in map(json.loads, text.splitlines())
        if issue["issue_type"] != "epic"
    }


def ralph(stories):
    stories = sorted(stories, key=lambda story: story["priority"])
    return {story["id"]: (story["passes"], {stories[n - 1]["id"]} if n else set()) for n, story in enumerate(stories)}


def spec_kit(text):
    reading, before, group, joins = {}, set(), set(), False
    for line in text.splitlines():
        joins = joins and not line.startswith("#")
        if task := re.match(r"- \[(.)\] (T\d+) (\[P\])?", line):
            if not (joins and task[3]):
                before, group = group, set()
            group.add(task[2])
            reading[task[2]], joins = (task[1] != " ", before), bool(task[3])
    return reading


def readings(path):
    """Each list in the file, with the arguments that pick it."""
    text = path.read_text(encoding="utf-8")
    if path.suffix != ".json":
        return [([], (beads if path.suffix == ".jsonl" else spec_kit)(text))]
    top = json.loads(text)
    if "userStories" in top:
        return [([], ralph(top["userStories"]))]
    if "tasks" in top:
        return [([], taskmaster(top["tasks"]))]
    return [([] if tag == "master" else ["--tag", tag], taskmaster(top[tag]["tasks"])) for tag in top]


def reopened(text):
    """Most of these files are finished, which would leave the agent nothing to do."""
    for done, undone in [('"done"', '"pending"'), ('"closed"', '"open"'), ('"passes": true', '"passes": false'), ("- [X]", "- [ ]")]:
        text = text.replace(done, undone)
    return text


def check(path, arguments, reading):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)

        def run(program, *words):
            environment = {"HOME": folder, "PATH": "/usr/bin:/bin"}
            ran = subprocess.run([BINARIES / program, *words], cwd=project, env=environment, capture_output=True, text=True, timeout=600)
            assert ran.returncode == 0, f"{path.name}: {words} exited with {ran.returncode}\n{ran.stdout}{ran.stderr}"

        def imported():
            tasks = json.loads((project / ".aos/state/tasks.json").read_text(encoding="utf-8"))
            assert not any(task.get("verified") or task.get("command") or task.get("hold") for task in tasks)
            return {task["id"]: (task["status"] == "done", set(task["depends_on"])) for task in tasks}

        shutil.copyfile(path, project / path.name)
        (project / "ran").touch()
        (project / ".aos/heartbeat").mkdir(parents=True)
        config = {"dispatch_command": 'echo "$AOS_TASK_ID" >>ran', "keep_awake": False, "notify_desktop": False}
        (project / ".aos/heartbeat/config.json").write_text(json.dumps(config))
        run("aos", "apply", path.name, "--check", "test -f ran", *arguments)
        found = imported()
        assert found == reading, f"{path.name}: {[name for name in found | reading if found.get(name) != reading.get(name)]} differ"

        run("aos", "run", path.name, "--write-back", "--exit-when", "idle", *arguments)
        run("validate", "--strict", ".aos")
        assert json.loads((project / ".aos/state/goal.json").read_text(encoding="utf-8"))["status"] == "achieved"
        ran = (project / "ran").read_text().split()
        assert sorted(ran) == sorted(name for name, (done, _) in reading.items() if not done)
        assert all(ran.index(other) < ran.index(name) for name in ran for other in reading[name][1] if other in ran)

        # The file now has this list done and the others as they were, and only lines with a tick have changed.
        for (picked, after), (_, before) in zip(readings(project / path.name), readings(path)):
            assert after == {name: (done or picked == arguments, edges) for name, (done, edges) in before.items()}
        old, new = (file.read_bytes().split(b"\n") for file in (path, project / path.name))
        assert len(old) == len(new) and sum(a != b for a, b in zip(old, new)) == len(ran)
        return len(ran)


files = [line.split("\t")[0] for line in (PLANS / "SOURCES.tsv").read_text().splitlines()[1:]]
assert files, "SOURCES.tsv lists nothing"
for name in files:
    with tempfile.TemporaryDirectory() as scratch:
        fresh = Path(scratch) / name
        fresh.write_text(reopened((PLANS / name).read_text(encoding="utf-8")), encoding="utf-8")
        for (arguments, reading), (_, all_open) in zip(readings(PLANS / name), readings(fresh)):
            ran, edges = check(PLANS / name, arguments, reading), sum(len(edges) for _, edges in reading.values())
            assert check(fresh, arguments, all_open) == len(reading)
            print(f"{name} {' '.join(arguments)}: {len(reading)} tasks, {edges} edges, {ran} open", flush=True)

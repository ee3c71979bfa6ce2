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
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BINARIES, PLANS = (Path(argument).resolve() for argument in sys.argv[1:])

Reading = dict[str, tuple[bool, set[str]]]


def taskmaster(tasks: list[Any]) -> Reading:
    reading: Reading = {}
    for task in tasks:
        own, done = str(task["id"]), task["status"] == "done"
        outer = {str(other) for other in task["dependencies"]}
        parts = {f"{own}.{part['id']}": part for part in task.get("subtasks", [])}
        for name, part in parts.items():
            inner = {f"{own}.{other}" if f"{own}.{other}" in parts else str(other) for other in part["dependencies"]}
            reading[name] = (done or part["status"] == "done", inner | outer)
        reading[own] = (done, outer | set(parts))
    return reading


def beads(text: str) -> Reading:
    return {
        issue["id"]: (
            issue["status"] == "closed",
            {edge["depends_on_id"] for edge in issue.get("dependencies", []) if edge["type"] == "blocks"},
        )
        for issue in map(json.loads, text.splitlines())
        if issue["issue_type"] != "epic"
    }


def ralph(stories: list[Any]) -> Reading:
    stories = sorted(stories, key=lambda story: story["priority"])
    return {story["id"]: (story["passes"], {stories[n - 1]["id"]} if n else set()) for n, story in enumerate(stories)}


def spec_kit(text: str) -> Reading:
    reading: Reading = {}
    before, group, joins = set[str](), set[str](), False
    for line in text.splitlines():
        joins = joins and not line.startswith("#")
        if task := re.match(r"- \[(.)\] (T\d+) (\[P\])?", line):
            if not (joins and task[3]):
                before, group = group, set()
            group.add(task[2])
            reading[task[2]], joins = (task[1] != " ", before), bool(task[3])
    return reading


def readings(path: Path) -> list[tuple[list[str], Reading]]:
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


def records(path: Path, arguments: list[str]) -> Iterator[tuple[str, Any]]:
    """Each task's id, with its fields as the file has them."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        lines = re.findall(r"^- \[.\] (T\d+) (?:\[(?:P|US\d+)\] )*(.*)", text, re.MULTILINE)
        yield from ((name, {"title": title}) for name, title in lines)
    elif path.suffix == ".jsonl":
        issues = map(json.loads, text.splitlines())
        yield from ((issue["id"], issue) for issue in issues if issue["issue_type"] != "epic")
    else:
        top = json.loads(text)
        top = top.get(arguments[-1] if arguments else "master", top)
        for task in top.get("tasks") or top["userStories"]:
            yield str(task["id"]), task
            yield from ((f"{task['id']}.{part['id']}", part) for part in task.get("subtasks", []))


def check_words(task: Any, record: Any) -> None:
    assert task["title"] == record["title"].strip(), f"{task['id']} has another title"
    brief, acceptance = task.get("description", ""), "\n".join(task["acceptance"])
    places = dict.fromkeys(["description", "details", "design", "notes"], brief)
    places |= dict.fromkeys(["testStrategy", "acceptance_criteria", "acceptanceCriteria"], acceptance)
    for key, place in places.items():
        texts = record.get(key) or []
        for text in [texts] if isinstance(texts, str) else texts:
            assert text.strip() in place, f"{task['id']} has lost its {key}"


def reopened(text: str) -> str:
    """Most of these files are finished, which would leave the agent nothing to do."""
    for done, undone in [
        ('"done"', '"pending"'),
        ('"closed"', '"open"'),
        ('"passes": true', '"passes": false'),
        ("- [X]", "- [ ]"),
    ]:
        text = text.replace(done, undone)
    return text


def check(path: Path, arguments: list[str], reading: Reading) -> int:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)

        def run(program: str, *words: str) -> None:
            environment = {"HOME": folder, "PATH": "/usr/bin:/bin"}
            ran = subprocess.run(
                [BINARIES / program, *words], cwd=project, env=environment, capture_output=True, text=True, timeout=600
            )
            assert ran.returncode == 0, f"{path.name}: {words} exited with {ran.returncode}\n{ran.stdout}{ran.stderr}"

        def imported() -> Reading:
            tasks = json.loads((project / ".aos/state/tasks.json").read_text(encoding="utf-8"))
            assert not any(task.get("verified") or task.get("command") or task.get("hold") for task in tasks)
            written = dict(records(path, arguments))
            for task in tasks:
                check_words(task, written[task["id"]])
            return {task["id"]: (task["status"] == "done", set(task["depends_on"])) for task in tasks}

        shutil.copyfile(path, project / path.name)
        (project / "ran").touch()
        (project / ".aos/heartbeat").mkdir(parents=True)
        config = {"dispatch_command": 'echo "$AOS_TASK_ID" >>ran', "keep_awake": False, "notify_desktop": False}
        (project / ".aos/heartbeat/config.json").write_text(json.dumps(config))
        run("aos", "apply", path.name, "--check", "test -f ran", *arguments)
        found = imported()
        differing = [name for name in found | reading if found.get(name) != reading.get(name)]
        assert not differing, f"{path.name}: {differing} differ"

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

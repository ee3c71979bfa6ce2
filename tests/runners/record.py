"""Runs the real test runners on the samples, and saves what each case printed.

Usage: record.py NODE_MODULES OUTPUT_FOLDER [PREFIX_OF_CASES_TO_SKIP...]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
# A stack frame in a runner's own code. It says nothing about the sample, and names this machine's folders.
FOREIGN_FRAME = re.compile(
    r"^.*(node:internal|node:async_hooks|node_modules/|/src/(testing|runtime)/).*\n", re.MULTILINE
)
PYTHON_HOME = re.compile(r"(/[\w.-]+)+(?=/(lib/python3|bin/python))")


def trimmed(text: str, samples: Path) -> str:
    text = PYTHON_HOME.sub("/usr", FOREIGN_FRAME.sub("", text.replace(str(samples), "/samples")))
    return re.sub(r' hostname="[^"]*"', "", text)


def record(name: str, command: str, samples: Path, output: Path) -> None:
    report = samples / f"{name}.xml"
    variables = {key: os.environ[key] for key in ("HOME", "RUSTUP_HOME", "CARGO_HOME") if key in os.environ}
    variables |= {"PATH": f"{samples}/node_modules/.bin:{os.environ['PATH']}", "LANG": "C.UTF-8"}
    variables |= {"CI": "1", "AOS_REPORT": str(report)}
    ran = subprocess.run(
        ["sh", "-c", command],
        cwd=samples / name.split("-")[0],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    (output / f"{name}.txt").write_text(f"{command}\n{ran.returncode}\n{trimmed(ran.stdout, samples)}")
    if report.exists():
        (output / report.name).write_text(trimmed(report.read_text(), samples))


def main() -> None:
    node_modules, output = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    skipped = ("#", *sys.argv[3:])
    lines = (HERE / "cases.txt").read_text().splitlines()
    cases = [line.split(maxsplit=1) for line in lines if not line.startswith(skipped)]
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        samples = Path(folder).resolve() / "samples"
        shutil.copytree(HERE / "samples", samples)
        (samples / "node_modules").symlink_to(node_modules)

        # One sample's cases share its build folder, so they take turns.
        def record_sample(sample: Path) -> None:
            for name, command in cases:
                if name.split("-")[0] == sample.name:
                    record(name, command, samples, output)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(record_sample, sorted((HERE / "samples").iterdir())))


if __name__ == "__main__":
    main()

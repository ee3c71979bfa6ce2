"""What every row is given: the programs, the sizes, a place to work and the report."""

import itertools
from dataclasses import dataclass, field
from pathlib import Path

from report import Report
from roots import Root


@dataclass
class Bench:
    binaries: Path
    peers: dict[str, Path]
    cache: Path
    work: Path
    rounds: int
    scale: float
    cut_off_s: float
    report: Report
    # Roots whose goal is achieved, by their number of tasks, for later rows to use again.
    achieved: dict[int, Root] = field(default_factory=dict)
    numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    def size(self, full: int) -> int:
        return max(2, round(full * self.scale))

    def folder(self) -> Path:
        """Nothing is deleted until the end, since that would load the disk during the next run."""
        folder = self.work / str(next(self.numbers))
        folder.mkdir()
        return folder

    def root(self) -> Root:
        return Root(self.binaries / "aos", self.folder())

    def run_tasks(self, tasks: int, chained: bool = False) -> float:
        root = self.root()
        seconds = root.run_to_the_end(tasks, chained)
        if not chained:
            self.achieved[tasks] = root
        return seconds

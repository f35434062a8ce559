"""Runs kept on disk, a file per scenario and optimiser. To repeat them, delete the file."""

import hashlib
import json
import math
import os
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, Self

from benchmarks.harness.optimisers import OPTIMISERS
from benchmarks.harness.regret import Curve
from benchmarks.harness.report import versions
from benchmarks.harness.suites import Scenario

RESULTS = Path(__file__).parents[1] / "results"  # the peers', which are committed
OURS = Path(__file__).parents[1] / "runs"  # bostrat's, which git ignores

TIMED_OUT, CRASHED = "timed out", "crashed"


@dataclass(frozen=True)
class Run:
    """A curve, or why there is none."""

    curve: Curve | None = None
    seconds: float | None = None  # of CPU time
    failure: str | None = None
    error: str | None = None

    @property
    def verdict(self) -> str:
        return f"{TIMED_OUT} at {self.seconds:g} s" if self.failure == TIMED_OUT else self.failure or ""

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        if self.curve:  # as steps of [length, regret]; JSON has no infinity
            fields["curve"] = [[len(list(n)), x if x < math.inf else None] for x, n in groupby(self.curve)]
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        curve = [math.inf if x is None else x for n, x in fields.get("curve", []) for _ in range(n)]
        return cls(**fields | {"curve": curve or None})


@dataclass(frozen=True)
class Traces:
    """One optimiser's runs on one scenario."""

    scenario: Scenario
    optimiser: str
    recipe: Any = "auto"  # for bostrat

    @property
    def path(self) -> Path:
        folder = f"{self.scenario.name}-budget-{self.scenario.budget}"
        if self.optimiser != "bostrat":
            return RESULTS / folder / f"{self.optimiser}.json"
        return our_folder(self.recipe) / f"{folder}.json"

    def runs(self) -> dict[int, Run]:
        return {int(seed): Run.from_json(run) for seed, run in self._read()["runs"].items()}

    def versions(self) -> dict[str, str]:
        return dict(self._read()["versions"])

    def lacks(self, seed: int, cap: float) -> bool:
        """Whether to make this run. One time-out under the same cap stands for the remaining seeds."""
        runs = self.runs() if self._is_current() else {}
        if any(run.failure == TIMED_OUT and (run.seconds or 0) >= cap for run in runs.values()):
            return False
        return seed not in runs or runs[seed].failure == TIMED_OUT

    def save(self, seed: int, run: Run) -> None:
        runs = (self.runs() if self._is_current() else {}) | {seed: run}
        content = {
            "versions": versions(OPTIMISERS[self.optimiser].package),
            "runs": {seed: runs[seed].to_json() for seed in sorted(runs)},
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(f".{os.getpid()}.tmp")  # a reader never sees half a file
        draft.write_text(json.dumps(content, separators=(",", ":")) + "\n")
        draft.replace(self.path)

    def _read(self) -> Any:
        return json.loads(self.path.read_text()) if self.path.exists() else {"versions": {}, "runs": {}}

    def _is_current(self) -> bool:
        package = OPTIMISERS[self.optimiser].package
        # Builds of one release, such as torch's `+cpu`, count as the same.
        return self.versions().get(package, "").split("+")[0] == version(package).split("+")[0]


def our_folder(settings: Any) -> Path:
    """One per state of bostrat's source, as a version number would miss an edit to the defaults."""
    key = hashlib.sha256(_bostrat_source() + json.dumps(settings, sort_keys=True).encode())
    return OURS / key.hexdigest()[:12]


@cache
def _bostrat_source() -> bytes:
    spec = find_spec("bostrat")
    assert spec and spec.origin
    return b"".join(path.read_bytes() for path in sorted(Path(spec.origin).parent.rglob("*.py")))

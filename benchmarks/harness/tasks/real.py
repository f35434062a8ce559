"""A table of real results as a task, under the protocol that its folder defines.

The folder, with its `oracle.py`, is not part of this repository.
"""

import runpy
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness.tasks import Task
from benchmarks.harness.tasks.parameters import Categories, Parameter, Range

OBJECTIVES = {"blind": 1, "pairs": 2}
"""By track."""
BUDGET = 50


@cache
def protocol(folder: Path) -> dict[str, Any]:
    """The names that the folder's `oracle.py` defines."""
    return runpy.run_path(str(folder / "oracle.py"))


@dataclass(frozen=True)
class Table:
    folder: Path
    name: str
    domain: str
    track: str

    @property
    def oracle(self) -> Any:
        return _oracle(self.folder, self.name, OBJECTIVES[self.track])

    def task(self, seed: int) -> Task:
        """The seed shuffles the categories, so that their order tells nothing."""
        rng, oracle = np.random.default_rng(seed), self.oracle
        parameters = {f"x{i}": _parameter(each, rng) for i, each in enumerate(oracle.parameters.values())}
        return Task(
            self.name,
            parameters,
            lambda row: oracle(dict(zip(oracle.parameters, row, strict=True))).tolist(),
            optimum=np.nan,
            objectives=tuple(f"y{i}" for i in range(OBJECTIVES[self.track])),
        )


def tables(folder: Path, track: str) -> list[Table]:
    entries = protocol(folder)["entries"](folder)
    return [
        Table(folder, name, each["domain"], track)
        for name, each in entries.items()
        if track in each["tracks"]
    ]


def siblings(table: Table) -> list[Table]:
    """The other tables of its family that have the same space."""
    entries = protocol(table.folder)["entries"](table.folder)
    own = entries[table.name]
    return [
        replace(table, name=name)
        for name, each in entries.items()
        if each is not own and (each["family"], each["parameters"]) == (own["family"], own["parameters"])
    ]


@cache
def ranked_settings(table: Table) -> list[tuple[Any, ...]]:
    """The settings of its rows at the target fidelity, best first, as its task takes them."""
    entry = protocol(table.folder)["entries"](table.folder)[table.name]
    frame = pd.read_csv(table.folder / entry["file"], keep_default_na=False, na_values=[""])
    if fidelity := entry.get("fidelity"):
        frame = frame[frame[fidelity["column"]] == fidelity["target"]]
    outcome, goal = next(iter(entry["objectives"].items()))
    frame, columns = frame.sort_values(outcome, ascending=goal == "minimize", kind="stable"), []
    for name, spec in entry["parameters"].items():
        if "values" not in spec:
            columns.append(frame[name].clip(*spec["bounds"]).tolist())
        else:
            places = protocol(table.folder)["_positions"](frame[name], spec["values"]).tolist()
            columns.append([f"v{at}" for at in places] if spec["type"] == "categorical" else places)
    return list(zip(*columns, strict=True))


@cache
def _oracle(folder: Path, name: str, objectives: int) -> Any:
    return protocol(folder)["Oracle"](folder, name, objectives)


def _parameter(spec: dict[str, Any], rng: np.random.Generator) -> Parameter:
    if "values" in spec:
        return Categories(tuple(rng.permutation(spec["values"]).tolist()))
    return Range(*spec["bounds"], log=spec["log"], integer=spec["type"] == "integer")

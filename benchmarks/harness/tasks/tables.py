"""Published experiments as look-up tables. The files are not part of this repository."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.harness.tasks.parameters import Categories, Levels, Parameter, Range
from benchmarks.harness.tasks.task import Row, Task

MOST_LEVELS = 12  # a numeric column with more distinct values was not set on a grid


@dataclass(frozen=True)
class Table:
    file: str  # below the data folder
    objective: str
    maximise: bool
    molecules: bool = False  # some of its columns are SMILES


# github.com/b-shields/edbo, experiments/data: direct_arylation and aryl_amination.
DIRECT_ARYLATION = Table("direct_arylation/experiment_index.csv", "yield", maximise=True, molecules=True)
BUCHWALD_HARTWIG = Table("buchwald_hartwig/experiment_index.csv", "yield", maximise=True, molecules=True)
# github.com/PV-Lab/Benchmarking, datasets.
CROSSED_BARREL = Table("crossed_barrel/Crossed barrel_dataset.csv", "toughness", maximise=True)
SILVER_NANOPARTICLES = Table("agnp/AgNP_dataset.csv", "loss", maximise=False)


@cache
def look_up(table: Table, data: Path) -> Task:
    """Replicates are averaged, and a point that is not in the table gets the result of the nearest row."""
    frame = pd.read_csv(data / table.file).drop(columns="entry", errors="ignore")
    means = frame.groupby([name for name in frame if name != table.objective])[table.objective].mean()
    values = (-means if table.maximise else means).tolist()
    inputs = means.index.to_frame(index=False)
    names = [f"x{i}" for i in range(inputs.shape[1])]
    rows = tuple(inputs.set_axis(names, axis="columns").to_dict("records"))

    def nearest(row: Row) -> list[float]:
        distances = (X - task.encode([dict(zip(names, row, strict=True))])).norm(dim=1)
        return [values[distances.argmin()]]

    parameters = {name: _parameter(inputs[title]) for name, title in zip(names, inputs, strict=True)}
    task = Task(Path(table.file).parent.name, parameters, nearest, min(values), candidates=rows)
    X = task.encode(rows)
    return task


def _parameter(column: pd.Series) -> Parameter:
    values = tuple(sorted(set(column.tolist())))
    if not pd.api.types.is_numeric_dtype(column):
        return Categories(values, smiles=str(column.name).endswith("SMILES"))
    return Levels(values) if len(values) <= MOST_LEVELS else Range(values[0], values[-1])

"""The results that are borrowed from related tasks, as this study's model reads them."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bostrat.engine.step import Step
from bostrat.errors import SpecError
from bostrat.problem.expression import Array
from bostrat.problem.front import filled, merit, utilities


class Related(NamedTuple):
    """One task's rows, best first."""

    X: Array
    Y: Array
    """A column per objective, signed so that larger is better; NaN where there is none."""


def related_tasks(step: Step) -> list[Related]:
    """Those of the borrowed tasks that have a row which this problem can read."""
    problem, objectives, tasks = step.problem, step.problem.objectives.items(), []
    for lent in step.data.borrowed.values():
        rows = []
        for row in lent:
            with suppress(SpecError):  # an amendment may since have dropped its category
                rows.append(row | step.space.accept(row))
        if rows:
            order = np.argsort(-merit(filled(utilities(problem, rows))), kind="stable")
            Y = [[each.sign * row.get(name, np.nan) for name, each in objectives] for row in rows]
            tasks.append(Related(step.space.encode(rows)[order], np.array(Y)[order]))
    return tasks

"""Which earlier trial a higher fidelity continues from."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from bostrat.problem import Params, Problem, Trial
from bostrat.problem.expression import Array
from bostrat.problem.parameters import settings


class CheckpointIndex:
    """The completed trials, grouped by all their settings but the fidelities."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._relatives: dict[Hashable, list[Trial]] = defaultdict(list)

    def observe(self, trial: Trial) -> None:
        if self._problem.fidelities and trial.status == "completed" and not trial.added:
            self._relatives[self._family(trial.params)].append(trial)

    def ancestors(self, trial: Trial) -> list[int]:
        """The completed trials that differ only by a lower fidelity, nearest first.

        A repeat has none, as it would share their luck with the measurement that it is to check.
        """
        if trial.repeat_of is not None or not (relatives := self._relatives.get(self._family(trial.params))):
            return []
        own, *others = self._shortfalls([trial.params, *(each.params for each in relatives)])
        lower = [
            (other.sum(), relative.id)
            for relative, other in zip(relatives, others, strict=True)
            if (other >= own).all() and (other > own).any()
        ]
        return [trial_id for _, trial_id in sorted(lower)]

    def _family(self, params: Params) -> Hashable:
        return settings(params | self._problem.fidelities)

    def _shortfalls(self, rows: list[Params]) -> Array:
        """How far each fidelity is from its target, which may be its smallest value, as a mesh size's is."""
        space, targets = self._problem.space, self._problem.fidelities
        X = space.encode([rows[0] | targets, *rows])
        return np.asarray(abs(X[1:] - X[0]))

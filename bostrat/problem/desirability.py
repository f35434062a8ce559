"""Several weighted objectives as one number (Derringer and Suich 1980)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bostrat.problem.front import filled, utilities
from bostrat.problem.problem import Problem
from bostrat.problem.trials import Trial

_MARGIN = 0.1
"""A reference that is inferred lies this share of the results' range behind the worst of them."""
_LEAST, _TIE_BREAK = 1e-12, 1e-3


@dataclass(frozen=True)
class Desirability:
    """Each objective counts from 0 at its reference to 1 at its ideal, in a weighted geometric mean.

    The fields and the scores, which are `… × objectives`, are all arrays or all tensors.
    """

    reference: Any
    ideal: Any
    cap: Any
    """1, or infinity where the ideal is only the best result so far."""
    weights: Any

    @classmethod
    def of(cls, problem: Problem, trials: Sequence[Trial]) -> Self:
        """An undeclared reference or ideal is the outcome's bound, or else comes from the results."""
        rows, scores = (
            [],
            filled(utilities(problem, [trial.values for trial in trials if trial.status == "completed"])),
        )
        for (name, objective), column in zip(problem.objectives.items(), scores.T, strict=True):
            worst, best = sorted(objective.utility(np.array(problem.all_outcomes[name].limits)))
            best = 0.0 if objective.target is not None else best
            worst = worst if objective.reference is None else objective.utility(objective.reference)
            best = best if objective.ideal is None else objective.utility(objective.ideal)
            margin, cap = _MARGIN * (np.ptp(column) or 1.0), 1.0 if np.isfinite(best) else np.inf
            worst = worst if np.isfinite(worst) else min(column.min(), best) - margin
            best = best if np.isfinite(best) else max(column.max(), worst + margin)
            rows.append((worst, best, cap, objective.weight or 1.0))
        reference, ideal, caps, weights = np.array(rows).T
        return cls(reference, ideal, caps, weights / weights.sum())

    def __call__(self, scores: Any) -> Any:
        """From 0, where any objective is no better than its reference, to 1, where all are ideal."""
        shares = self._shares(scores)
        return (shares.clip(min=_LEAST).clip(max=self.cap) ** self.weights).prod(-1) * (shares > 0).all(-1)

    def merit(self, scores: Any) -> Any:
        """The desirability, continued so that it still ranks points where it is 0 or 1."""
        shares = self._shares(scores)
        return self(scores) + (self.weights * (shares.clip(max=0) + _TIE_BREAK * shares)).sum(-1)

    def _shares(self, scores: Any) -> Any:
        return (scores - self.reference) / (self.ideal - self.reference)

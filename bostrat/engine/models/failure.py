"""Where trials complete, learned from those that failed."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.dense.fit import fit_dense
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.kernel import squared_distance
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData, TrainingData, thin

_SHARPNESS = 4.0
"""Twice as far from the nearest success as from the nearest failure, the odds are 1 to 4⁴."""


@dataclass(frozen=True)
class FailureClassifier:
    """Two classifiers that must agree.

    A GP on labels of ±1 finds the directions that matter. Between distant failures it forgets them, where an
    extrapolated objective is at its most tempting, so the nearest neighbour of each kind has a say too.
    """

    gp: DenseGP
    boundary: float
    completed: int
    """The GP's first rows are this many completed trials, and the rest failed."""

    @classmethod
    def fit(cls, step: Step) -> FailureClassifier | None:
        """`None` until a trial has failed."""
        if not len(step.data.failed):
            return None
        limit = step.strategy.model.fit_rows // 2
        completed, failed = (X[::-1][thin(len(X), limit)] for X in (step.data.completed, step.data.failed))
        labels = np.repeat([1.0, -1.0], [len(completed), len(failed)])
        data = TrainingData("survival", np.vstack([completed, failed]), [OutcomeData.inferred(labels)])
        gp, (transform,) = fit_dense(step.strategy.model, data, step)
        return cls(gp, float(transform(0.0)), len(completed))

    def log_probability(self, X: Tensor) -> Tensor:
        """At each of `… × d` points."""
        mean, std = self.gp.marginals(X)
        squared = squared_distance(self.gp.hyper.scaled(X), self.gp.hyper.scaled(self.gp.X))[0]
        by_label = squared.clamp_min(1e-14).tensor_split([self.completed], dim=-1)
        to_success, to_failure = (each.amin(-1).log() for each in by_label)
        by_neighbours = torch.nn.functional.logsigmoid(_SHARPNESS * (to_failure - to_success))
        by_gp: Tensor = torch.special.log_ndtr((mean - self.boundary) / std)[..., 0]
        return by_gp + by_neighbours.view_as(by_gp)

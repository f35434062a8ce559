"""Noisy expected improvement of a utility that is learned from comparisons (BOPE; Lin et al. 2022).

Departures: people compare measured results, not hypothetical ones, and whenever they like; until they have,
points are chosen as by ParEGO. The utility is its posterior mean: no trial can settle a doubt about taste,
and with draws of it the search kept to the far ends of the front.
"""

import torch
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.acquisition.objective import GenericMCObjective
from torch import Tensor

from bostrat.engine.acquisition.base import sampled, screened
from bostrat.engine.models.preference import PreferenceModel
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.acquisition import ParEGO

_BASELINE = 4


def learned_utility(samples: int, surrogate: Surrogate, step: Step) -> Score:
    if (preferences := step.cached("preferences", lambda: PreferenceModel.fit(step))) is None:
        return ParEGO().build(surrogate, step)
    transforms = surrogate.transforms[
        : surrogate.goal.num_objectives
    ]  # linear, as there are several objectives
    shift, scale = (
        step.tensor([getattr(transform, name) * transform.unit for transform in transforms])
        for name in ("shift", "scale")
    )

    def liking(outputs: Tensor, X: Tensor | None = None) -> Tensor:
        return preferences.mean(
            preferences.scaled(outputs[..., : surrogate.goal.num_objectives] * scale + shift)
        )

    def expected(X: Tensor) -> Tensor:
        return liking(surrogate.objectives.marginals(X[:, 0])[0])

    with torch.no_grad():
        liked = surrogate.feasible_rows[
            liking(surrogate.values[surrogate.feasible_rows]).argsort(descending=True)
        ]
    function = qLogNoisyExpectedImprovement(
        X_baseline=surrogate.X[liked[:_BASELINE]],
        objective=GenericMCObjective(liking),
        prune_baseline=False,
        **sampled(surrogate, samples),
    )
    return screened(function, surrogate, expected)

"""Noisy expected improvement of a utility that is learned from comparisons (BOPE; Lin et al. 2022).

Departures: people compare measured results, not hypothetical ones, and whenever they like; until they have,
points are chosen as by ParEGO. The utility is its posterior mean: no trial makes that any more certain,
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
    rows = surrogate.feasible_rows

    def utility(outputs: Tensor, X: Tensor | None = None) -> Tensor:
        return preferences.mean(preferences.scaled(surrogate.utilities_in_units(step, outputs)))

    def expected(X: Tensor) -> Tensor:
        return utility(surrogate.objectives.marginals(X[:, 0])[0])

    with torch.no_grad():
        best = rows[utility(surrogate.values[rows]).argsort(descending=True)]
    function = qLogNoisyExpectedImprovement(
        X_baseline=surrogate.X[best[:_BASELINE]],
        objective=GenericMCObjective(utility),
        prune_baseline=False,
        **sampled(surrogate, samples),
    )
    return screened(function, surrogate, expected)

"""Noisy expected improvement of a utility that is learned from comparisons (BOPE; Lin et al. 2022).

Departures: people compare measured results, not hypothetical ones, and whenever they like; until they have,
points are chosen as by ParEGO. The utility is its posterior mean: no trial can settle a doubt about taste,
and with draws of it the search kept to the far ends of the front.
"""

import torch
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.acquisition.objective import GenericMCObjective
from torch import Tensor

from bostrat.engine.acquisitions.base import build, sampled, screened
from bostrat.engine.models.pairwise import Taste
from bostrat.engine.plan import Plan
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy import parts

_BASELINE = 4


@build.register
def learned_utility(
    part: parts.LearnedUtility, surrogate: Surrogate, plan: Plan, pending: Tensor | None
) -> Score:
    if (taste := plan.once("taste", lambda: Taste.fit(plan))) is None:
        return build(parts.Scalarised(), surrogate, plan, pending)
    warps = surrogate.warps[: surrogate.m]  # linear, as there are several objectives
    shift, scale = (
        plan.tensor([getattr(warp, name) * warp.unit for warp in warps]) for name in ("shift", "scale")
    )

    def liking(outputs: Tensor, X: Tensor | None = None) -> Tensor:
        return taste.mean(taste.scaled(outputs[..., : surrogate.m] * scale + shift))

    def expected(X: Tensor) -> Tensor:
        return liking(surrogate.objectives.marginals(X[:, 0])[0])

    with torch.no_grad():
        liked = surrogate.contenders[liking(surrogate.values[surrogate.contenders]).argsort(descending=True)]
    function = qLogNoisyExpectedImprovement(
        X_baseline=surrogate.X[liked[:_BASELINE]],
        objective=GenericMCObjective(liking),
        prune_baseline=False,
        **sampled(surrogate, part.samples),
    )
    return screened(function, surrogate, expected)

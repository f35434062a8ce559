"""Expected utility of the best option (Lin et al. 2022; Astudillo et al. 2023).

Departure: the options always include the favourite so far, so that a comparison costs one new trial, not two.
"""

import numpy as np
import torch
from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption, qExpectedUtilityOfBestOption

from bostrat.engine.acquisitions.base import sampler, weighted
from bostrat.engine.design import fill_design
from bostrat.engine.models.pairwise import Taste
from bostrat.engine.plan import Plan
from bostrat.engine.schedules.base import follow
from bostrat.engine.search.ascent import Function
from bostrat.engine.search.maximise import Score, maximise
from bostrat.engine.survival import Survival
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_SAMPLES, _MAX_OPTIONS, _CENTRES = 128, 16, 5


@follow.register
def best_option(part: parts.BestOption, plan: Plan) -> None:
    fill_design(plan, plan.strategy.design.initial - plan.turn)
    if not plan.remaining or (taste := plan.once("taste", lambda: Taste.fit(plan))) is None:
        return
    survival, liked = Survival.fit(plan), favourites(taste)
    for _ in range(plan.remaining):
        score = Score(
            gain_over(taste, np.vstack([liked[:1], plan.pending[-_MAX_OPTIONS:]])), log=False, chunk=64
        )
        if survival:
            score = weighted(score, lambda X: survival.log_probability(X[:, 0]))
        if (found := search(taste, score, liked)) is not None and not plan.is_crowded(found):
            plan.pick(found)


@torch.no_grad()
def favourites(taste: Taste) -> Array:
    """The trials that have been compared, best first."""
    X = taste.plan.tensor(taste.plan.rows(taste.plan.having("completed")))
    return X[taste.mean(X).argsort(descending=True, stable=True)].numpy(force=True)


def search(taste: Taste, score: Score, liked: Array) -> Array | None:
    scale = taste.gp.covar_module.base_kernel.lengthscale[0].numpy(force=True)
    return maximise(taste.plan, score, taste.plan.confine(), liked[:_CENTRES], scale)[0]


def gain_over(taste: Taste, others: Array) -> Function:
    """How much one more option adds to the expected utility of the best of `others`."""
    options = taste.plan.tensor(others)
    if len(options) == 1:
        return AnalyticExpectedUtilityOfBestOption(taste.gp, previous_winner=options)
    together = qExpectedUtilityOfBestOption(taste.gp, sampler=sampler(_SAMPLES), X_pending=options)
    with torch.no_grad():
        without = together(options[:1])
    return lambda X: together(X) - without

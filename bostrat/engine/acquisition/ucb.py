"""Upper confidence bounds."""

import math

from botorch.acquisition import analytic

from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.acquisition import UpperConfidenceBound


def upper_confidence_bound(part: UpperConfidenceBound, surrogate: Surrogate, step: Step) -> Score:
    if part.beta == "schedule":
        size = step.space.size or 1000 * len(step.space.free)  # a continuous space counts as a modest grid
        beta = gp_ucb_beta(size, step.trial_index + 1, part.delta)
    else:
        beta = part.beta
    bound, best = analytic.UpperConfidenceBound(surrogate.objectives, step.tensor(beta)), surrogate.incumbent
    return Score(lambda X: bound(X) - best, log=False)


def gp_ucb_beta(size: int, trials: int, delta: float) -> float:
    """Theorem 1 of Srinivas et al. (2010), for `size` candidates."""
    return 2 * (math.log(size) + math.log(trials**2 * math.pi**2 / (6 * delta)))

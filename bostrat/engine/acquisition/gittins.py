"""The Pandora's box Gittins index (Xie et al. 2024): the level whose expected improvement just pays the cost.

Departures: Newton's method finds the index. Under a transform, the price is converted at the best result. The
falling price starts in standard deviations of the results per typical cost, and is tested on a sample.
"""

import math

import torch
from torch import Tensor

from bostrat.engine.acquisition.base import log_improvement, plausible_optima
from bostrat.engine.models.cost import log_cost_of
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.acquisition import GittinsIndex
from bostrat.strategy.state import State

_PRICE: State[float | None] = State("price", float | None, None)
_LEAST_PRICE = 1e-12
_NEWTON_STEPS = 6


def gittins(part: GittinsIndex, surrogate: Surrogate, step: Step) -> Score:
    log_cost = log_cost_of(step)

    def margin(X: Tensor, log_price: float) -> Tensor:
        mean, std = (each[:, 0] for each in surrogate.objectives.marginals(X))
        return index(mean, std, log_price + log_cost(X)) - surrogate.incumbent

    @torch.no_grad()
    def falling_price() -> float:
        price, typical = step.state[_PRICE] or part.initial_price, float(log_cost(surrogate.X).mean())
        if margin(plausible_optima(surrogate, step, 512), math.log(price) - typical).max() < 0:
            step.state[_PRICE] = price = max(price / 2, _LEAST_PRICE)
        return math.log(price) - typical

    if part.price:
        log_price = math.log(surrogate.transformed_amount(part.price))
    else:
        log_price = step.cached("price", falling_price)
    return Score(lambda X: margin(X[:, 0], log_price), log=False)


def index(mean: Tensor, std: Tensor, log_cost: Tensor) -> Tensor:
    """The g with E[(y − g)⁺] = cost, for normal y."""
    goal = (log_cost - std.log()).clamp_max(100)
    with torch.no_grad():  # from below, Newton's steps on a concave function never overshoot
        u = torch.where(goal > -0.9, goal.exp() - 0.4, -(-2 * goal - 1.8).sqrt())
        for _ in range(_NEWTON_STEPS):
            reached = log_improvement(u)
            slope = (torch.special.log_ndtr(u) - reached).exp()
            u = u + (goal - reached) / slope
    return mean - std * (u + (goal - goal.detach()) / slope)  # type: ignore[no-any-return]

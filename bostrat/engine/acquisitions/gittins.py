"""The Pandora's box Gittins index (Xie et al. 2024): the level whose expected improvement just pays the cost.

Departures: Newton's method finds the index. Under a warp, the price is converted at the best result. The
falling price starts in deviations of the results per typical cost, and is tested on a sample of points.
"""

import math

import torch
from torch import Tensor

from bostrat.engine.acquisitions.base import build, log_improvement, plausible_optima
from bostrat.engine.cost import log_cost_of
from bostrat.engine.plan import Plan
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy import parts

_FIRST_PRICE, _LEAST_PRICE = 0.1, 1e-12
_NEWTON_STEPS = 6


@build.register
def gittins(part: parts.Gittins, surrogate: Surrogate, plan: Plan, pending: Tensor | None) -> Score:
    log_cost = log_cost_of(plan)

    def margin(X: Tensor, log_price: float) -> Tensor:
        mean, deviation = (each[:, 0] for each in surrogate.objectives.marginals(X))
        return index(mean, deviation, log_price + log_cost(X)) - surrogate.incumbent

    @torch.no_grad()
    def falling_price() -> float:
        price, typical = plan.state.get("price", _FIRST_PRICE), float(log_cost(surrogate.X).mean())
        if margin(plausible_optima(surrogate, plan, 512), math.log(price) - typical).max() < 0:
            plan.state["price"] = price = max(price / 2, _LEAST_PRICE)
        return math.log(price) - typical

    log_price = (
        math.log(surrogate.warped_amount(part.price)) if part.price else plan.once("price", falling_price)
    )
    return Score(lambda X: margin(X[:, 0], log_price), log=False)


def index(mean: Tensor, deviation: Tensor, log_cost: Tensor) -> Tensor:
    """The g with E[(y − g)⁺] = cost, for normal y."""
    goal = (log_cost - deviation.log()).clamp_max(100)
    with torch.no_grad():  # from below, Newton's steps on a concave function never overshoot
        u = torch.where(goal > -0.9, goal.exp() - 0.4, -(-2 * goal - 1.8).sqrt())
        for _ in range(_NEWTON_STEPS):
            reached = log_improvement(u)
            slope = (torch.special.log_ndtr(u) - reached).exp()
            u = u + (goal - reached) / slope
    return mean - deviation * (u + (goal - goal.detach()) / slope)  # type: ignore[no-any-return]

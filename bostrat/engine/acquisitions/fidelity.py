"""Value of information about the target fidelity, per unit cost."""

import functools
import math
from dataclasses import replace
from itertools import takewhile

import numpy as np
import torch
from botorch.acquisition.cost_aware import GenericCostAwareUtility
from botorch.acquisition.max_value_entropy_search import qMultiFidelityLowerBoundMaxValueEntropy
from torch import Tensor

from bostrat.engine.acquisitions.base import build, plausible_optima, weighted
from bostrat.engine.acquisitions.lookahead import knowledge_gradient, trace_aware_gradient
from bostrat.engine.acquisitions.representers import entropy_search
from bostrat.engine.cost import log_cost_of
from bostrat.engine.plan import Plan
from bostrat.engine.search.ascent import Function
from bostrat.engine.search.domain import Box
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.problem.trials import budgeted, costs
from bostrat.strategy import parts

_FINAL_SHARE = 0.2
"""This last part of a budget goes to the target fidelity."""
_FIDELITIES_TRIED = 64


@build.register
def multi_fidelity(
    part: parts.BaseMultiFidelity, surrogate: Surrogate, plan: Plan, pending: Tensor | None
) -> Score:
    """Cheap results inform, but only those at the target can be recommended, so those keep their share."""
    log_cost = log_cost_of(plan)
    if _target_is_due(part, plan, log_cost):
        return build(parts.AugmentedImprovement(spreads=(0.3,)), surrogate, plan, None)
    if isinstance(part, parts.Boca):
        return _boca(surrogate, plan, log_cost)
    score = _information(part, surrogate, plan)
    return replace(weighted(score, lambda X: -log_cost(X[:, 0])), any_fidelity=True, refine=score.refine)


def _information(part: parts.BaseMultiFidelity, surrogate: Surrogate, plan: Plan) -> Score:
    if isinstance(part, parts.MultiFidelityEntropy):
        return entropy_search(surrogate, plan, part.representers)
    assert isinstance(part, parts.MultiFidelity)
    if part.name != "mf-mes":
        return (knowledge_gradient if part.name == "mf-kg" else trace_aware_gradient)(
            surrogate, plan, part.samples
        )
    fidelity, target = plan.tensor(plan.fidelity) > 0, plan.tensor(plan.target)
    information = qMultiFidelityLowerBoundMaxValueEntropy(
        surrogate.objectives,
        plausible_optima(surrogate, plan, 512),
        num_mv_samples=part.samples,
        cost_aware_utility=GenericCostAwareUtility(lambda X, deltas: deltas),
        project=lambda X: torch.where(fidelity, target, X),
    )
    return Score(information, log=False)


def _boca(surrogate: Surrogate, plan: Plan, log_cost: Function) -> Score:
    """Kandasamy et al. (2017): a confidence bound picks the point at the target, and a rule its fidelity.

    An approximation: β is that of the authors' code, but the rule has not been checked against the paper.
    """
    inputs = max(len(plan.space.free) - len(plan.problem.fidelities), 1)
    beta = inputs * math.log(2 * inputs * plan.turn + 1) / 2
    bound = build(parts.ConfidenceBound(beta=beta), surrogate, plan, None)
    return replace(bound, instead=functools.partial(cheapest_in_doubt, surrogate, plan, log_cost, beta))


@torch.no_grad()
def cheapest_in_doubt(surrogate: Surrogate, plan: Plan, log_cost: Function, beta: float, x: Array) -> Array:
    """`x` at the cheapest fidelity that is uncertain for its cost, and not nearly the same as the target."""
    others = plan.domain.sample(_FIDELITIES_TRIED, Box(x, x).freeing(plan.fidelity))
    X = plan.tensor(np.vstack([x, others[plan.is_new(others)]]))
    gap = (1 - surrogate.hyper.correlation(X[:1], X)[0, 0].square()).clamp_min(0).sqrt()
    cost_ratio = (log_cost(X) - log_cost(X[:1])).exp()
    threshold = surrogate.hyper.variance[0].sqrt() * gap * cost_ratio ** (1 / (len(plan.space.free) + 2))
    in_doubt = surrogate.objectives.marginals(X)[1][:, 0] > threshold
    worthwhile = in_doubt & (cost_ratio < 1) & (gap > gap.max() / math.sqrt(beta))
    return X[cost_ratio.where(worthwhile, torch.inf).argmin()].numpy(force=True) if worthwhile.any() else x


def _target_is_due(part: parts.BaseMultiFidelity, plan: Plan, log_cost: Function) -> bool:
    X = np.vstack([plan.rows(trial for trial in plan.trials[-1000:] if not trial.added), *plan.picks])
    if not len(X):
        return False
    cheap = ~plan.at_target(X)
    with torch.no_grad():
        cost = log_cost(plan.tensor(X)).exp().numpy(force=True)
    streak = len(list(takewhile(bool, cheap[::-1])))
    return bool(
        _in_final_stretch(plan)
        or streak >= part.cheap_streak
        or cost[cheap].sum() > part.cheap_share * cost.sum()
    )


def _in_final_stretch(plan: Plan) -> bool:
    """Whether what is left of either budget is best spent on results that can be recommended."""
    problem, asked = plan.problem, budgeted(plan.job.trials)
    if problem.budget is not None and len(asked) + len(plan.picks) + 1 >= (1 - _FINAL_SHARE) * problem.budget:
        return True
    if problem.cost_budget is None:
        return False
    spent = costs(problem, asked)
    return bool(
        problem.cost_budget - sum(spent) <= max(_FINAL_SHARE * problem.cost_budget, 2 * max(spent, default=0))
    )

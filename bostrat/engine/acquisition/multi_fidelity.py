"""Value of information about the target fidelity, per unit cost."""

import math
from dataclasses import replace
from itertools import takewhile

import numpy as np
import torch
from botorch.acquisition.cost_aware import GenericCostAwareUtility
from botorch.acquisition.max_value_entropy_search import qMultiFidelityLowerBoundMaxValueEntropy

from bostrat.engine.acquisition.base import per_unit_cost, plausible_optima
from bostrat.engine.acquisition.knowledge_gradient import knowledge_gradient, trace_aware_gradient
from bostrat.engine.domain import Box
from bostrat.engine.fidelities import to_target
from bostrat.engine.models.cost import log_cost_of
from bostrat.engine.optim.gradient import Function
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.problem.trials import budgeted, costs
from bostrat.strategy.acquisition import MultiFidelity, UpperConfidenceBound, ValueOfInformation

_FIDELITIES_TRIED = 64


def at_any_fidelity(information: Score, step: Step) -> Score:
    """`information` per unit cost, with the fidelity left to the search."""
    return replace(per_unit_cost(information, step), any_fidelity=True, refine=information.refine)


def value_of_information(part: ValueOfInformation, surrogate: Surrogate, step: Step) -> Score:
    kinds = {"mf-kg": knowledge_gradient, "takg": trace_aware_gradient, "mf-mes": _max_value_entropy}
    return at_any_fidelity(kinds[part.name](surrogate, step, part.samples), step)


def _max_value_entropy(surrogate: Surrogate, step: Step, samples: int) -> Score:
    information = qMultiFidelityLowerBoundMaxValueEntropy(
        surrogate.objectives,
        plausible_optima(surrogate, step, 512),
        num_mv_samples=samples,
        cost_aware_utility=GenericCostAwareUtility(lambda X, deltas: deltas),
        project=lambda X: to_target(step, X),
    )
    return Score(information, log=False)


def boca(surrogate: Surrogate, step: Step) -> Score:
    """Kandasamy et al. (2017): a confidence bound gives the point at the target, and a rule its fidelity.

    An approximation: β is that of the authors' code, but the rule has not been checked against the paper.
    """
    inputs = max(len(step.space.free) - len(step.problem.fidelities), 1)
    beta = inputs * math.log(2 * inputs * step.trial_index + 1) / 2
    bound = UpperConfidenceBound(beta=beta).build(surrogate, step)
    log_cost = log_cost_of(step)
    return replace(bound, instead=lambda x: cheapest_uncertain(surrogate, step, log_cost, beta, x))


@torch.no_grad()
def cheapest_uncertain(surrogate: Surrogate, step: Step, log_cost: Function, beta: float, x: Array) -> Array:
    """`x` at the cheapest fidelity that is uncertain for its cost, and not nearly the same as the target."""
    others = step.domain.sample(_FIDELITIES_TRIED, Box(x, x).with_free_features(step.domain.fidelity))
    X = step.tensor(np.vstack([x, others[step.candidates.is_new(others)]]))
    gap = (1 - surrogate.kernel.correlation(X[:1], X)[0, 0].square()).clamp_min(0).sqrt()
    cost_ratio = (log_cost(X) - log_cost(X[:1])).exp()
    threshold = surrogate.kernel.variance[0].sqrt() * gap * cost_ratio ** (1 / (len(step.space.free) + 2))
    uncertain = surrogate.objectives.marginals(X)[1][:, 0] > threshold
    worthwhile = uncertain & (cost_ratio < 1) & (gap > gap.max() / math.sqrt(beta))
    return X[cost_ratio.where(worthwhile, torch.inf).argmin()].numpy(force=True) if worthwhile.any() else x


def target_is_due(part: MultiFidelity, step: Step) -> bool:
    """Whether the next trial must go to the target fidelity."""
    X = step.candidates.after(trial for trial in step.data.trials[-1000:] if not trial.added)
    if not len(X):
        return False
    cheap = ~step.domain.at_target(X)
    with torch.no_grad():
        cost = log_cost_of(step)(step.tensor(X)).exp().numpy(force=True)
    streak = len(list(takewhile(bool, cheap[::-1])))
    overspent = cost[cheap].sum() > part.cheap_share * cost.sum()
    return bool(_in_final_stretch(step, part.final_share) or streak >= part.cheap_streak or overspent)


def _in_final_stretch(step: Step, share: float) -> bool:
    """Whether what is left of either budget is best spent on results that can be recommended."""
    problem, asked = step.problem, budgeted(step.data.history)
    if problem.budget and len(asked) + len(step.candidates.points) + 1 >= (1 - share) * problem.budget:
        return True
    if (budget := problem.cost_budget) is None:
        return False
    spent = costs(problem, asked)
    return bool(budget - sum(spent) <= max(share * budget, 2 * max(spent, default=0)))

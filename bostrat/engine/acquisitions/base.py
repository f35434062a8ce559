"""From a part to a score that honours outcome constraints and avoids failures."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from botorch.acquisition.analytic import _log_ei_helper
from botorch.sampling import SobolQMCNormalSampler
from botorch.utils.safe_math import log_fatplus
from torch import Tensor

from bostrat.engine.cost import log_cost_of, share_left
from bostrat.engine.plan import Plan
from bostrat.engine.search.ascent import Function
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.strategy import parts


@functools.singledispatch
def build(part: parts.BaseAcquisition, surrogate: Surrogate, plan: Plan, pending: Tensor | None) -> Score:
    """`pending` is given only to a part that scores batches; otherwise `surrogate` allows for it."""
    raise NotImplementedError(part.name)


def acquire(
    surrogate: Surrogate, plan: Plan, pending: Tensor | None = None, part: parts.BaseAcquisition | None = None
) -> Score:
    """The acquisition times the chance of a usable result; that chance alone until one is feasible.

    `part` stands in for the strategy's.
    """
    own = plan.strategy.acquisition
    assert own is not None
    if surrogate.seeking_feasibility:
        score = Score(lambda X: surrogate.log_feasibility(X).sum(-1), constrained=True)
    else:
        score = build(part or own, surrogate, plan, pending)
    if isinstance(own, parts.Costed) and own.per_cost != "never":
        log_cost, power = log_cost_of(plan), share_left(plan) if own.per_cost == "cooled" else 1.0
        score = weighted(score, lambda X: -power * log_cost(X[:, 0]))
    if len(surrogate.limits) and not score.constrained:
        score = weighted(score, lambda X: surrogate.log_feasibility(X).sum(-1))
    if surrogate.survival is not None:
        score = weighted(score, lambda X: surrogate.log_survival(X).sum(-1))
    return score


def as_log(score: Score) -> Score:
    """The fat tail keeps the order, and a gradient, where the score is negative."""
    return (
        score
        if score.log
        else replace(score, function=lambda X: log_fatplus(score.function(X), tau=1e-9), log=True)
    )


def weighted(score: Score, log_weight: Function) -> Score:
    logged = as_log(score)
    return replace(logged, function=lambda X: logged.function(X) + log_weight(X), refine=None)


def screened(function: Function, surrogate: Surrogate, guess: Function) -> Score:
    """A dear Monte Carlo acquisition, spent only on the points whose analytic log score `guess` is best."""

    def screen(X: Tensor) -> Tensor:
        return guess(X) + surrogate.log_feasibility(X[:, 0]) + surrogate.log_survival(X[:, 0])

    return Score(function, constrained=True, chunk=16, screen=screen)


class _LogImprovement(torch.autograd.Function):
    """BoTorch's stable log E[(u + z)⁺] for standard normal z, with its slope in closed form."""

    @staticmethod
    def forward(ctx: Any, u: Tensor) -> Tensor:
        value = _log_ei_helper(u)
        ctx.save_for_backward(u, value)
        return value

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        u, value = ctx.saved_tensors
        # Far out the two logarithms cancel to rounding error, and the slope is −u.
        slope: Tensor = torch.where(u > -1e3, (torch.special.log_ndtr(u) - value).exp_(), -u)
        return gradient * slope


log_improvement: Callable[[Tensor], Tensor] = _LogImprovement.apply


def spread_now(part: parts.Alternating, plan: Plan) -> float:
    return part.spreads[plan.turn % len(part.spreads)]


def sampler(samples: int) -> SobolQMCNormalSampler:
    return SobolQMCNormalSampler(torch.Size([samples]))


def sampled(surrogate: Surrogate, samples: int) -> dict[str, Any]:
    """The arguments that BoTorch's Monte Carlo acquisitions share."""

    def excess(column: int) -> Callable[[Tensor], Tensor]:
        return lambda outputs: outputs[..., surrogate.m + column] - surrogate.limits[column]

    return {
        "model": surrogate.correlated or surrogate.model,
        "sampler": sampler(samples),
        "constraints": [excess(column) for column in range(len(surrogate.limits))] or None,
    }


def plausible_optima(surrogate: Surrogate, plan: Plan, count: int) -> Tensor:
    """Allowed, probably feasible points at the target fidelity: the best so far, near them and afar."""
    box = plan.confine().freeing(plan.shared & ~plan.fidelity)
    best: Array = np.where(box.held, box.lower, surrogate.centres)
    if plan.domain.listed is None:
        near = plan.domain.perturb(best[plan.rng.integers(len(best), size=count // 2)], box)
        near, allowed = plan.domain.settle(near, box)
        others = np.vstack([near[allowed], plan.domain.sample(count // 2, box)])
    else:
        others = plan.domain.sample(len(plan.domain.listed), box)[: max(count, 1000)]
    X = plan.tensor(others)
    with torch.no_grad():
        likely = (surrogate.log_feasibility(X) + surrogate.log_survival(X)).exp() > 0.5
    return plan.tensor(np.unique(np.vstack([best, others[likely.numpy(force=True)]]), axis=0))

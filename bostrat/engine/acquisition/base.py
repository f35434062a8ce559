"""From a part to a score that honours outcome constraints and avoids failures."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from botorch.acquisition.acquisition import AcquisitionFunction, OneShotAcquisitionFunction
from botorch.sampling import SobolQMCNormalSampler
from torch import Tensor

from bostrat.engine import hunch
from bostrat.engine.internals import gives_logarithms, log_standard_improvement
from bostrat.engine.models.cost import log_cost_of, share_left
from bostrat.engine.models.tolerance import Averaged
from bostrat.engine.optim.gradient import Function
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.errors import BostratError
from bostrat.strategy.acquisition import Acquisition


def acquire(surrogate: Surrogate, step: Step, acquisition: Acquisition | None = None) -> Score:
    """The acquisition times the chance of a usable result, or that chance alone until a result is feasible.

    Args:
        surrogate: The fitted model, conditioned on any pending points that it is to allow for.
        step: The ask in progress.
        acquisition: One that stands in for the strategy's.
    """
    own = step.strategy.acquisition
    assert own is not None

    def log_feasibility(X: Tensor) -> Tensor:
        return surrogate.log_feasibility(X).sum(-1)

    if surrogate.seeking_feasibility:
        score = own.allowing_for_cost(Score(log_feasibility, constrained=True), step)
    elif acquisition:
        score = own.allowing_for_cost(acquisition.score(surrogate, step), step)
    else:
        score = own.score(surrogate, step)
    if len(surrogate.goal.limits) and not score.constrained:
        score = score.weighted(log_feasibility)
    if surrogate.failures is not None:
        score = score.weighted(lambda X: surrogate.log_success(X).sum(-1))
    if step.problem.hunches and not step.problem.explores:
        power = hunch.power(step)
        score = score.weighted(lambda X: power * hunch.log_prior(step, X).mean(-1))
    if isinstance(surrogate.model, Averaged):
        score = replace(score, instead=surrogate.model.most_telling)
    return score


def as_score(built: Score | AcquisitionFunction, surrogate: Surrogate, step: Step) -> Score:
    """BoTorch's values may have any sign, so they count from the lowest at a feasible result."""
    if isinstance(built, Score):
        return built
    if isinstance(built, OneShotAcquisitionFunction):
        raise BostratError(f"{type(built).__name__} is one-shot, so it cannot score single points; use kg")
    if not isinstance(built, AcquisitionFunction):
        raise BostratError(f"build must give a Score or a BoTorch acquisition function, got {built!r:.200}")
    if gives_logarithms(built):
        return Score(built)
    lowest = float(Score(built)(step, surrogate.X[surrogate.feasible_rows].numpy(force=True)).min())
    return Score(lambda X: built(X) - lowest, log=False)


def per_unit_cost(score: Score, step: Step, *, cooled: bool = False) -> Score:
    """`score` divided by the cost or, if `cooled`, by a power of it that falls with the budget."""
    log_cost, power = log_cost_of(step), share_left(step) if cooled else 1.0
    return score.weighted(lambda X: -power * log_cost(X[:, 0]))


def screened(function: Function, surrogate: Surrogate, guess: Function) -> Score:
    """A dear Monte Carlo acquisition, spent only on the points whose analytic log score `guess` is best."""

    def screen(X: Tensor) -> Tensor:
        return guess(X) + surrogate.log_feasibility(X[:, 0]) + surrogate.log_success(X[:, 0])

    return Score(function, constrained=True, chunk=16, screen=screen)


class _LogImprovement(torch.autograd.Function):
    """BoTorch's stable log E[(u + z)⁺] for standard normal z, with its slope in closed form."""

    @staticmethod
    def forward(ctx: Any, u: Tensor) -> Tensor:
        value = log_standard_improvement(u)
        ctx.save_for_backward(u, value)
        return value

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        u, value = ctx.saved_tensors
        # Far out the two logarithms cancel to rounding error, and the slope is −u.
        slope: Tensor = torch.where(u > -1e3, (torch.special.log_ndtr(u) - value).exp_(), -u)
        return gradient * slope


log_improvement: Callable[[Tensor], Tensor] = _LogImprovement.apply


def sampler(samples: int) -> SobolQMCNormalSampler:
    return SobolQMCNormalSampler(torch.Size([samples]))


def sampled(surrogate: Surrogate, samples: int) -> dict[str, Any]:
    """The arguments that BoTorch's Monte Carlo acquisitions share."""

    goal = surrogate.goal

    def excess(column: int) -> Function:
        return lambda outputs: outputs[..., goal.num_objectives + column] - goal.limits[column]

    return {
        "model": surrogate.correlated or surrogate.model,
        "sampler": sampler(samples),
        "constraints": [excess(column) for column in range(len(goal.limits))] or None,
    }


def plausible_optima(surrogate: Surrogate, step: Step, count: int) -> Tensor:
    """Allowed, probably feasible points at the target fidelity: the best so far, near them and afar."""
    box = step.search_bounds().with_free_features(step.domain.shared & ~step.domain.fidelity)
    best = np.where(box.fixed, box.lower, surrogate.start_points)
    others = step.domain.candidate_set(best, count, box)[: max(count, 1000)]
    X = step.tensor(others)
    with torch.no_grad():
        likely = (surrogate.log_feasibility(X) + surrogate.log_success(X)).exp() > 0.5
    return step.tensor(np.unique(np.vstack([best, others[likely.numpy(force=True)]]), axis=0))

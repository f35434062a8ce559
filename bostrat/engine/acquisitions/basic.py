"""Improvement and confidence bounds, analytic and by Monte Carlo, and the user's own."""

import math
from collections.abc import Callable

import torch
from botorch.acquisition import AcquisitionFunction, GenericMCObjective, analytic, logei
from botorch.acquisition.acquisition import OneShotAcquisitionFunction
from botorch.utils.safe_math import logdiffexp
from torch import Tensor

from bostrat.engine.acquisitions.base import build, log_improvement, sampled, screened, spread_now
from bostrat.engine.models.dense import DenseGP
from bostrat.engine.plan import Plan
from bostrat.engine.plugins import construct
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.errors import BostratError
from bostrat.strategy import parts

_BASELINE = 32
"""The most results that compete to be the incumbent in a noisy acquisition."""

_IMPROVEMENTS: dict[str, Callable[..., AcquisitionFunction]] = {
    "logei": analytic.LogExpectedImprovement,
    "ei": analytic.ExpectedImprovement,
    "pi": analytic.LogProbabilityOfImprovement,
}


@build.register
def improvement(part: parts.Improvement, surrogate: Surrogate, plan: Plan, pending: Tensor | None) -> Score:
    warp, best = surrogate.warps[0], surrogate.incumbent
    if part.xi:
        best = plan.tensor(warp(warp.inverse(best.numpy(force=True)) + part.xi))
    if surrogate.has_target:
        return Score(
            lambda X: log_target_improvement(
                *surrogate.objectives.marginals(X[:, 0]), surrogate.targets, -best, part.name == "pi"
            )
        )
    return Score(_IMPROVEMENTS[part.name](surrogate.objectives, best_f=best), log=part.name != "ei")


@build.register
def augmented(
    part: parts.AugmentedImprovement, surrogate: Surrogate, plan: Plan, pending: Tensor | None
) -> Score:
    """LogEI over the best posterior mean, less where a result would be mostly noise (Huang et al. 2006).

    A GP is least sure at the bounds, which wastes early trials there (Siivola et al. 2018). `edge_cost` is a
    prior against them that fades as results come in.
    """
    best, noise, spread = surrogate.incumbent, surrogate.objectives.noise, spread_now(part, plan)
    fading = min(1, 2 * len(plan.space.free) / len(surrogate.X))
    edge_cost = plan.tensor(plan.space.bounded * part.edge_cost * fading / 0.5**4)

    def score(X: Tensor) -> Tensor:
        x = X[:, 0]
        mean, deviation = surrogate.objectives.marginals(x)
        worth = torch.log1p(-(noise / (noise + deviation**2)).sqrt())[:, 0] - (x - 0.5) ** 4 @ edge_cost
        deviation = deviation * spread
        if surrogate.has_target:
            return worth + log_target_improvement(
                mean, deviation, surrogate.targets, -best, probability=False
            )
        return worth + (log_improvement((mean - best) / deviation) + deviation.log())[:, 0]

    return Score(score)


def log_target_improvement(
    mean: Tensor, deviation: Tensor, target: Tensor, gap: Tensor, probability: bool
) -> Tensor:
    """log E[(gap − |y − target|)⁺], or log P(|y − target| < gap), for normal y.

    The payoff is a tent, so its expectation is a second difference of expected improvements.
    """
    miss, width = -(mean - target).abs() / deviation, (gap / deviation).clamp_min(1e-4)
    if probability:
        return logdiffexp(torch.special.log_ndtr(miss - width), torch.special.log_ndtr(miss + width))[..., 0]
    above, at, below = (log_improvement(miss + shift * width) for shift in (1, 0, -1))
    tent = (1 - 2 * (at - above).exp() + (below - above).exp()).clamp_min(1e-300)
    return (above + tent.log() + deviation.log())[..., 0]


@build.register
def confidence_bound(
    part: parts.ConfidenceBound, surrogate: Surrogate, plan: Plan, pending: Tensor | None
) -> Score:
    if part.beta == "schedule":
        size = plan.space.size or 1000 * len(plan.space.free)  # a continuous space counts as a modest grid
        beta = gp_ucb_beta(size, plan.turn + 1, part.delta)
    else:
        beta = part.beta
    bound, best = analytic.UpperConfidenceBound(surrogate.objectives, plan.tensor(beta)), surrogate.incumbent
    return Score(lambda X: bound(X) - best, log=False)


def gp_ucb_beta(size: int, step: int, delta: float) -> float:
    """Theorem 1 of Srinivas et al. (2010), for `size` candidates."""
    return 2 * (math.log(size) + math.log(step**2 * math.pi**2 / (6 * delta)))


@build.register
def monte_carlo(
    part: parts.MonteCarloImprovement, surrogate: Surrogate, plan: Plan, pending: Tensor | None
) -> Score:
    def utility(outputs: Tensor, X: Tensor | None = None) -> Tensor:
        return surrogate.utility(outputs)[..., 0]

    shared = sampled(surrogate, part.samples)
    shared.update(objective=GenericMCObjective(utility), X_pending=pending)
    if part.name == "qlogei":
        return Score(logei.qLogExpectedImprovement(best_f=surrogate.incumbent, **shared), constrained=True)
    baseline = surrogate.X[surrogate.contenders[:_BASELINE]]
    function = logei.qLogNoisyExpectedImprovement(X_baseline=baseline, prune_baseline=False, **shared)
    believed = surrogate if pending is None else surrogate.believing(plan, pending.numpy(force=True))
    return screened(function, surrogate, improvement(parts.Improvement(), believed, plan, None).function)


@build.register
def plugin(part: parts.PluginAcquisition, surrogate: Surrogate, plan: Plan, pending: Tensor | None) -> Score:
    offered = {"best_f": surrogate.incumbent, "X_baseline": surrogate.X[surrogate.contenders[:_BASELINE]]}
    model = surrogate.objectives
    stock = model.to_gpytorch() if isinstance(model, DenseGP) else model  # it may look inside the model
    function = construct(part, AcquisitionFunction, stock, offered=offered)
    if isinstance(function, OneShotAcquisitionFunction):
        raise BostratError(f"the plug-in {part.path!r} is one-shot, so it cannot score single points; use kg")
    if getattr(function, "_log", False):
        return Score(function)
    lowest = float(Score(function)(plan, surrogate.X[surrogate.contenders].numpy(force=True)).min())
    return Score(lambda X: function(X) - lowest, log=False)

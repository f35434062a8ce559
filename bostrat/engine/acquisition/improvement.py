"""Expected improvement and its relatives, analytic and by Monte Carlo."""

from collections.abc import Callable

import torch
from botorch.acquisition import AcquisitionFunction, GenericMCObjective, analytic, logei
from botorch.utils.safe_math import logdiffexp
from torch import Tensor

from bostrat.engine.acquisition.base import log_improvement, sampled, screened
from bostrat.engine.goal import Goal
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.acquisition import AugmentedEI, Improvement, MonteCarloEI

_IMPROVEMENTS: dict[str, Callable[..., AcquisitionFunction]] = {
    "logei": analytic.LogExpectedImprovement,
    "ei": analytic.ExpectedImprovement,
    "pi": analytic.LogProbabilityOfImprovement,
}


def improvement(part: Improvement, surrogate: Surrogate, step: Step) -> Score:
    model, goal = surrogate.objectives, surrogate.goal
    transform, best = surrogate.transforms[0], surrogate.incumbent
    if part.xi:
        best = step.tensor(transform(transform.inverse(best.numpy(force=True)) + part.xi))
    if goal.has_target:
        is_pi = part.name == "pi"
        return Score(lambda X: log_target_improvement(*model.marginals(X[:, 0]), goal.targets, -best, is_pi))
    if part.name == "logei" and goal.ceilings.isfinite().any():
        return Score(lambda X: log_expected_improvement(goal, *model.marginals(X[:, 0]), best))
    return Score(_IMPROVEMENTS[part.name](model, best_f=best), log=part.name != "ei")


def augmented_ei(part: AugmentedEI, surrogate: Surrogate, step: Step) -> Score:
    """LogEI over the best posterior mean, with the noise discount and the edge penalty."""
    goal, best, spread = surrogate.goal, surrogate.incumbent, part.spread(step)
    fading = min(1, 2 * len(step.space.free) / len(surrogate.X))
    edge_costs = step.tensor(step.space.bounded * part.edge_cost * fading / 0.5**4)

    def score(X: Tensor) -> Tensor:
        x = X[:, 0]
        mean, std = surrogate.objectives.marginals(x)
        worth = log_noise_discount(std, surrogate.objectives.noise) - edge_penalty(x, edge_costs)
        return worth + log_expected_improvement(goal, mean, std * spread, best)

    return Score(score)


def log_expected_improvement(goal: Goal, mean: Tensor, std: Tensor, best: Tensor) -> Tensor:
    """Of the utility of a normal with this `b × 1` mean and standard deviation, over the utility `best`."""
    if goal.has_target:
        return log_target_improvement(mean, std, goal.targets, -best, probability=False)
    gain = log_improvement((mean - best) / std)
    if best < goal.ceilings[0] < torch.inf:  # nothing is gained beyond it
        gain = logdiffexp(torch.minimum(log_improvement((mean - goal.ceilings[0]) / std), gain - 1e-9), gain)
    return (gain + std.log())[:, 0]


def log_noise_discount(std: Tensor, noise: Tensor) -> Tensor:
    """A result is worth less where it would be mostly noise (Huang et al. 2006)."""
    return torch.log1p(-(noise / (noise + std**2)).sqrt())[:, 0]


def edge_penalty(X: Tensor, costs: Tensor) -> Tensor:
    """A GP is least sure at the bounds, which wastes early trials there (Siivola et al. 2018)."""
    return (X - 0.5) ** 4 @ costs


def log_target_improvement(
    mean: Tensor, std: Tensor, target: Tensor, gap: Tensor, probability: bool
) -> Tensor:
    """log E[(gap − |y − target|)⁺], or log P(|y − target| < gap), for normal y.

    The payoff is a tent, so its expectation is a second difference of expected improvements.
    """
    miss, width = -(mean - target).abs() / std, (gap / std).clamp_min(1e-4)
    if probability:
        return logdiffexp(torch.special.log_ndtr(miss - width), torch.special.log_ndtr(miss + width))[..., 0]
    above, at, below = (log_improvement(miss + shift * width) for shift in (1, 0, -1))
    tent = (1 - 2 * (at - above).exp() + (below - above).exp()).clamp_min(1e-300)
    return (above + tent.log() + std.log())[..., 0]


def monte_carlo_ei(part: MonteCarloEI, surrogate: Surrogate, step: Step) -> Score:
    def utility(outputs: Tensor, X: Tensor | None = None) -> Tensor:
        return surrogate.goal.utility(outputs)[..., 0]

    shared, pending = sampled(surrogate, part.samples), surrogate.X_pending
    shared.update(objective=GenericMCObjective(utility), X_pending=pending)
    if part.name == "qlogei":
        return Score(logei.qLogExpectedImprovement(best_f=surrogate.incumbent, **shared), constrained=True)
    baseline = surrogate.X[surrogate.feasible_rows[: part.baseline]]
    function = logei.qLogNoisyExpectedImprovement(X_baseline=baseline, prune_baseline=False, **shared)
    conditioned = surrogate
    if pending is not None:  # the screen cannot sample them, so it takes their predicted values
        conditioned = surrogate.condition_on_pending(step, pending.numpy(force=True))
    return screened(function, surrogate, improvement(Improvement(), conditioned, step).function)

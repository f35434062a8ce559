"""Batch rules that scale the acquisition down near pending points, and leave the model as it is."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.batch.believer import one_by_one
from bostrat.engine.candidates import Candidate
from bostrat.engine.optim.gradient import Function
from bostrat.engine.optim.score import Score
from bostrat.engine.regions.subproblem import Subproblem
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate


def local_penalization(count: int, subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    """Departure: the Lipschitz constant is the steepest slope of `count` samples, unrefined."""

    def log_penalties(surrogate: Surrogate, step: Step) -> Function:
        drawn = step.tensor(step.domain.draw(count, step.search_bounds()))
        probes = torch.cat([drawn, surrogate.X]).requires_grad_()
        (slopes,) = torch.autograd.grad(surrogate.objectives.marginals(probes)[0].sum(), probes)
        steepest = float(slopes.norm(dim=-1).max())
        pending = step.tensor(step.candidates.pending)
        with torch.no_grad():
            mean, std = (each[:, 0] for each in surrogate.objectives.marginals(pending))
        shortfall = torch.maximum(surrogate.incumbent, mean.max()) - mean
        lipschitz = steepest if steepest > 1e-7 else 10.0
        return lambda X: log_penalty(X, pending, shortfall, std, lipschitz)

    return _repelled(subproblems, step, log_penalties)


def _repelled(
    subproblems: list[Subproblem], step: Step, log_factor: Callable[[Surrogate, Step], Function]
) -> Iterator[Candidate]:
    def score_of(surrogate: Surrogate) -> Score:
        if surrogate.seeking_feasibility or not len(step.candidates.pending):
            return acquire(surrogate.condition_on_pending(step), step)
        factor = log_factor(surrogate, step)
        return acquire(surrogate, step).weighted(factor)

    return one_by_one(subproblems, step, score_of)


def log_penalty(X: Tensor, pending: Tensor, shortfall: Tensor, std: Tensor, lipschitz: float) -> Tensor:
    """The log probability that `b × 1 × d` points lie outside each ball that cannot hold the optimum."""
    distance = (X - pending).norm(dim=-1)
    return torch.special.log_ndtr((lipschitz * distance - shortfall) / std).sum(-1)  # type: ignore[no-any-return]


def pseudo_improvement(name: str, subproblems: list[Subproblem], step: Step) -> Iterator[Candidate]:
    """PEI (Zhan et al. 2017) multiplies by one minus the prior correlation with each pending point.

    EIMI is an approximation, as its paper's formula could not be checked: it multiplies by e^−I, where I is
    the mutual information between the value here and those at the pending points.
    """
    return _repelled(subproblems, step, log_uncorrelated if name == "pei" else log_untold)


def log_uncorrelated(surrogate: Surrogate, step: Step) -> Function:
    pending = step.tensor(step.candidates.pending)
    return lambda X: (1 - surrogate.kernel.correlation(X, pending)[0]).clamp_min(1e-300).log().sum(-1)


def log_untold(surrogate: Surrogate, step: Step) -> Function:
    before, after = surrogate.objectives, surrogate.condition_on_pending(step).objectives
    return lambda X: (after.marginals(X[:, 0])[1] / before.marginals(X[:, 0])[1])[:, 0].log()

"""Batch rules that scale the acquisition down near pending points, and leave the model as it is."""

import torch
from torch import Tensor

from bostrat.engine.acquisitions import acquire
from bostrat.engine.acquisitions.base import weighted
from bostrat.engine.batches.base import fill, one_by_one
from bostrat.engine.plan import Plan
from bostrat.engine.regions import Site
from bostrat.engine.search.ascent import Function
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy import parts


@fill.register
def penalization(part: parts.Penalization, plan: Plan, sites: list[Site]) -> None:
    """González et al. (2016). Departure: the Lipschitz constant is the steepest of 500 samples, unrefined."""

    def score_at(site: Site) -> Score:
        surrogate = site.surrogate
        if surrogate.seeking_feasibility or not len(plan.pending):
            return acquire(surrogate.believing(plan, plan.pending), plan)
        probes = torch.cat([plan.tensor(plan.domain.draw(500, plan.confine())), surrogate.X]).requires_grad_()
        (slopes,) = torch.autograd.grad(surrogate.objectives.marginals(probes)[0].sum(), probes)
        steepest = float(slopes.norm(dim=-1).max())
        pending = plan.tensor(plan.pending)
        with torch.no_grad():
            mean, deviation = (each[:, 0] for each in surrogate.objectives.marginals(pending))
        shortfall = torch.maximum(surrogate.incumbent, mean.max()) - mean
        lipschitz = steepest if steepest > 1e-7 else 10.0
        return weighted(
            acquire(surrogate, plan), lambda X: log_penalty(X, pending, shortfall, deviation, lipschitz)
        )

    one_by_one(plan, sites, score_at)


def log_penalty(X: Tensor, pending: Tensor, shortfall: Tensor, deviation: Tensor, lipschitz: float) -> Tensor:
    """The log probability that `b × 1 × d` points lie outside each ball that cannot hold the optimum."""
    distance = (X - pending).norm(dim=-1)
    return torch.special.log_ndtr((lipschitz * distance - shortfall) / deviation).sum(-1)  # type: ignore[no-any-return]


@fill.register
def influence(part: parts.Influence, plan: Plan, sites: list[Site]) -> None:
    """PEI (Zhan et al. 2017) multiplies by one minus the prior correlation with each pending point.

    EIMI is an approximation, as its paper's formula could not be checked: it multiplies by e^−I, where I is
    the mutual information between the value here and those at the pending points.
    """

    def score_at(site: Site) -> Score:
        surrogate = site.surrogate
        if surrogate.seeking_feasibility or not len(plan.pending):
            return acquire(surrogate.believing(plan, plan.pending), plan)
        factor = (log_uncorrelated if part.name == "pei" else log_untold)(surrogate, plan)
        return weighted(acquire(surrogate, plan), factor)

    one_by_one(plan, sites, score_at)


def log_uncorrelated(surrogate: Surrogate, plan: Plan) -> Function:
    pending = plan.tensor(plan.pending)
    return lambda X: (1 - surrogate.hyper.correlation(X, pending)[0]).clamp_min(1e-300).log().sum(-1)


def log_untold(surrogate: Surrogate, plan: Plan) -> Function:
    before, after = surrogate.objectives, surrogate.believing(plan, plan.pending).objectives
    return lambda X: (after.marginals(X[:, 0])[1] / before.marginals(X[:, 0])[1])[:, 0].log()

"""Active learning: where a result would teach most, or be the least like the feasible ones so far."""

import torch
from torch import Tensor

from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.acquisition import Exploration


def exploration(part: Exploration, surrogate: Surrogate, step: Step) -> Score:
    if len(surrogate.goal.limits):
        return _novelty(part.caution, surrogate)
    box = step.search_bounds().with_free_features(step.domain.shared & ~step.domain.fidelity)
    return variance_reduction(
        surrogate, step.cached("probes", lambda: step.tensor(step.domain.sample(part.probes, box)))
    )


def variance_reduction(surrogate: Surrogate, probes: Tensor) -> Score:
    """What BoTorch's `qNegIntegratedPosteriorVariance` measures, without its fantasy model for each point."""
    model = surrogate.objectives

    def score(X: Tensor) -> Tensor:
        covariance = model.latent(torch.cat([X[:, 0], probes])).covariance()[..., : len(X), :]
        variance = covariance.diagonal(dim1=-2, dim2=-1).clamp_min(0) + model.noise[:, None]
        explained = covariance[..., len(X) :].square().mean(-1) / variance
        return explained.reshape(-1, len(X)).sum(0).clamp_min(1e-300).log()

    return Score(score, chunk=128)


def _novelty(caution: float, surrogate: Surrogate) -> Score:
    """The distance to the nearest feasible result, times a power of the chance of being feasible."""
    found = surrogate.X[surrogate.feasible_rows]

    def score(X: Tensor) -> Tensor:
        nearest = (X - found).square().sum(-1).amin(-1).clamp_min(1e-24)
        return nearest.log() / 2 + caution * surrogate.log_feasibility(X[:, 0])

    return Score(score, constrained=True, chunk=128)

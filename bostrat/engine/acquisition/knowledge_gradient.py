"""The knowledge gradient: how much one more result would raise the best posterior mean.

It is exact over a set of recommendable points, which is the whole of a small finite space. Where the space
is continuous and free of constraints, BoTorch's one-shot form then moves the point and that set together.
"""

import numpy as np
import torch
from botorch.acquisition.knowledge_gradient import qKnowledgeGradient
from botorch.utils.sampling import draw_sobol_normal_samples
from botorch.utils.transforms import is_ensemble
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from bostrat.engine.acquisition.base import plausible_optima, sampler
from bostrat.engine.domain import Box
from bostrat.engine.fidelities import cheapest, to_target
from bostrat.engine.internals import standard_improvement
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.optim.gradient import gen_candidates
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array

_REACH = 8.0
"""Outcomes further out than this many standard deviations add less than 1e-15."""


def knowledge_gradient(surrogate: Surrogate, step: Step, fantasies: int) -> Score:
    model, candidate_set = surrogate.objectives, plausible_optima(surrogate, step, 128)
    with torch.no_grad():
        best = model.marginals(candidate_set)[0].max()

    def gain(X: Tensor) -> Tensor:
        x = X[:, 0]
        means, slopes = _lines(model, x, to_target(step, x), candidate_set)
        rise = expected_rise(means, slopes) + means.amax(-1)
        return (rise.mean(0) if rise.ndim > 1 else rise) - best

    def one_shot(x: Array, box: Box) -> Array:
        fantasy_sampler = sampler(fantasies)
        function = qKnowledgeGradient(model, fantasies, fantasy_sampler)
        with torch.no_grad():
            point = step.tensor(x[None])
            posterior = model.posterior(point, observation_noise=True)
            normals = ((fantasy_sampler(posterior) - posterior.mean) / posterior.variance.sqrt()).view(-1, 1)
            means, slopes = _lines(model, point, projected := to_target(step, point), candidate_set)
            winners = torch.cat([candidate_set, projected])[(means + slopes * normals).argmax(-1)]
        stack = [box.with_fixed_features(step.domain.fidelity, x), *[step.search_bounds()] * fantasies]
        boxes = Box(np.vstack([each.lower for each in stack]), np.vstack([each.upper for each in stack]))
        starts = np.vstack([x, winners.numpy(force=True)])[None]
        ends = gen_candidates(step, function, starts, boxes, step.space.continuous, surrogate.lengthscale)
        return np.asarray(ends[0, 0])

    plain = step.space.continuous.any() and not (step.space.constraints or is_ensemble(model))
    return Score(gain, log=False, chunk=128, refine=one_shot if plain else None)


def trace_aware_gradient(surrogate: Surrogate, step: Step, fantasies: int) -> Score:
    """Wu et al. (2019), in the zero-avoiding form: what a curve tells beyond its cheapest point.

    An approximation, not checked against the paper. A curve counts as its end and its midpoint, the cheap
    end of the range stands for zero, and the maxima are over a set of candidates.
    """
    model, candidate_set = surrogate.objectives, plausible_optima(surrogate, step, 64)
    fidelity, zero = step.tensor(step.domain.fidelity) > 0, step.tensor(cheapest(step))
    shares = step.tensor([0.0, 0.5, 1.0] if step.data.traces else [0.0, 1.0])[:, None]
    k = len(shares)
    normals = draw_sobol_normal_samples(k, 2 * fantasies, device=zero.device, dtype=zero.dtype)
    first = torch.arange(k, device=zero.device) == 0
    normals = torch.cat([normals, normals.where(first, -normals)])  # mirrored, so that no gain is negative

    def gain(X: Tensor) -> Tensor:
        curve = torch.where(fidelity, zero + shares * (X - zero), X)
        own, b = torch.cat([curve, to_target(step, X)], dim=1).flatten(end_dim=1), len(X)
        posterior = model.latent(torch.cat([own, candidate_set]))  # one set, so the candidates cost once
        places = torch.arange(len(own) + len(candidate_set), device=X.device)
        sets = torch.cat([places[: len(own)].view(b, -1), places[len(own) :].expand(b, -1)], dim=1)
        covariance = posterior.covariance()[..., 0, sets[:, :k, None], sets[:, None]]
        means = posterior.mean[..., 0][..., sets[:, None, k:]]
        root = psd_safe_cholesky(covariance[..., :k] + model.noise.clamp_min(1e-6) * torch.eye(k).to(X))
        slopes = torch.linalg.solve_triangular(root, covariance[..., k:], upper=False)
        rise: Tensor = (means + normals @ slopes).amax(-1) - (means + (normals * first) @ slopes).amax(-1)
        return rise.mean(-1).view(-1, b).mean(0)

    return Score(gain, log=False, chunk=64)


def _lines(
    model: GaussianModel, X: Tensor, projected: Tensor, candidate_set: Tensor
) -> tuple[Tensor, Tensor]:
    """After measuring each row of `X`, the means at the candidates and at its own projection are a + b·Z."""
    count = len(X)
    posterior = model.latent(torch.cat([X, projected, candidate_set]))
    mean, covariance = posterior.mean[..., 0], posterior.covariance()[..., 0, :count, :]
    std = (covariance.diagonal(0, -2, -1).clamp_min(0) + model.noise).sqrt().unsqueeze(-1)
    own = covariance.diagonal(count, -2, -1).unsqueeze(-1)
    slopes = torch.cat([covariance[..., 2 * count :], own], dim=-1) / std
    others = mean[..., None, 2 * count :].expand(*slopes.shape[:-1], -1)
    return torch.cat([others, mean[..., count : 2 * count, None]], dim=-1), slopes


def expected_rise(means: Tensor, slopes: Tensor) -> Tensor:
    """E[max(a + b·Z)] − max(a) over the last dimension, along the upper envelope (Frazier et al. 2009)."""
    with torch.no_grad():
        path = [(means - _REACH * slopes).argmax(-1, keepdim=True)]
        while True:
            steeper = slopes - slopes.gather(-1, path[-1])
            crossing = torch.where(steeper > 1e-12, (means.gather(-1, path[-1]) - means) / steeper, torch.inf)
            where, following = crossing.min(-1, keepdim=True)
            if not (where < _REACH).any():
                break
            path.append(torch.where(where < _REACH, following, path[-1]))
    envelope = torch.cat(path, dim=-1)
    drop, steeper = means.gather(-1, envelope).diff(), slopes.gather(-1, envelope).diff()
    return (steeper * standard_improvement(-(drop / steeper.clamp_min(1e-12)).abs())).sum(-1)

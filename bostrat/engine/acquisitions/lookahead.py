"""The knowledge gradient: how much one more result would raise the best posterior mean.

It is exact over a set of recommendable points, which is the whole of a small finite space. Where the space
is continuous and free of constraints, BoTorch's one-shot form then moves the point and that set together.
"""

import numpy as np
import torch
from botorch.acquisition.analytic import _ei_helper
from botorch.acquisition.knowledge_gradient import qKnowledgeGradient
from botorch.utils.sampling import draw_sobol_normal_samples
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from bostrat.engine.acquisitions.base import build, plausible_optima, sampler
from bostrat.engine.fidelities import cheapest
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.plan import Plan
from bostrat.engine.search.ascent import ascend
from bostrat.engine.search.domain import Box
from bostrat.engine.search.maximise import Score
from bostrat.engine.surrogate import Surrogate
from bostrat.problem.expression import Array
from bostrat.strategy import parts

_REACH = 8.0
"""Outcomes further out than this many deviations add less than 1e-15."""


@build.register
def lookahead(part: parts.Lookahead, surrogate: Surrogate, plan: Plan, pending: Tensor | None) -> Score:
    return knowledge_gradient(surrogate, plan, part.fantasies)


def knowledge_gradient(surrogate: Surrogate, plan: Plan, fantasies: int) -> Score:
    model, rivals = surrogate.objectives, plausible_optima(surrogate, plan, 128)
    fidelity, target = plan.tensor(plan.fidelity) > 0, plan.tensor(plan.target)
    with torch.no_grad():
        best = model.marginals(rivals)[0].max()

    def lines(X: Tensor) -> tuple[Tensor, Tensor]:
        return _lines(model, X, torch.where(fidelity, target, X), rivals)

    def gain(X: Tensor) -> Tensor:
        means, slopes = lines(X[:, 0])
        rise = expected_rise(means, slopes) + means.amax(-1)
        return (rise.mean(0) if rise.ndim > 1 else rise) - best

    def one_shot(x: Array, box: Box) -> Array:
        fantasy_sampler = sampler(fantasies)
        function = qKnowledgeGradient(model, fantasies, fantasy_sampler)
        with torch.no_grad():
            point = plan.tensor(x[None])
            posterior = model.posterior(point, observation_noise=True)
            surprises = ((fantasy_sampler(posterior) - posterior.mean) / posterior.variance.sqrt()).view(
                -1, 1
            )
            means, slopes = lines(point)
            winners = torch.cat([rivals, torch.where(fidelity, target, point)])[
                (means + slopes * surprises).argmax(-1)
            ]
        own, anywhere = box.holding(plan.fidelity, x), plan.confine()
        boxes = Box(
            *(
                np.vstack([first, *[rest] * fantasies])
                for first, rest in ((own.lower, anywhere.lower), (own.upper, anywhere.upper))
            )
        )
        starts = np.vstack([x, winners.numpy(force=True)])[None]
        return np.asarray(
            ascend(plan, function, starts, boxes, plan.space.continuous, surrogate.lengthscale)[0, 0]
        )

    plain = plan.space.continuous.any() and not (plan.space.constraints or model._is_ensemble)
    return Score(gain, log=False, chunk=128, refine=one_shot if plain else None)


def trace_aware_gradient(surrogate: Surrogate, plan: Plan, fantasies: int) -> Score:
    """Wu et al. (2019), in the zero-avoiding form: what a curve tells beyond its cheapest point.

    An approximation, not checked against the paper. A curve counts as its end and its midpoint, the cheap
    end of the range stands for zero, and the maxima are over a set of rivals.
    """
    model, rivals = surrogate.objectives, plausible_optima(surrogate, plan, 64)
    fidelity, target, zero = (
        plan.tensor(plan.fidelity) > 0,
        plan.tensor(plan.target),
        plan.tensor(cheapest(plan)),
    )
    shares = plan.tensor([0.0, 0.5, 1.0] if plan.traces else [0.0, 1.0])[:, None]
    k = len(shares)
    normals = draw_sobol_normal_samples(k, 2 * fantasies, device=target.device, dtype=target.dtype)
    first = torch.arange(k, device=target.device) == 0
    normals = torch.cat([normals, normals.where(first, -normals)])  # mirrored, so that no gain is negative

    def gain(X: Tensor) -> Tensor:
        curve = torch.where(fidelity, zero + shares * (X - zero), X)
        own, b = torch.cat([curve, torch.where(fidelity, target, X)], dim=1).flatten(end_dim=1), len(X)
        posterior = model.latent(torch.cat([own, rivals]))  # as one set, so that the rivals are paid for once
        places = torch.arange(len(own) + len(rivals), device=X.device)
        sets = torch.cat([places[: len(own)].view(b, -1), places[len(own) :].expand(b, -1)], dim=1)
        covariance = posterior.covariance()[..., 0, sets[:, :k, None], sets[:, None]]
        means = posterior.mean[..., 0][..., sets[:, None, k:]]
        root = psd_safe_cholesky(covariance[..., :k] + model.noise.clamp_min(1e-6) * torch.eye(k).to(X))
        slopes = torch.linalg.solve_triangular(root, covariance[..., k:], upper=False)
        rise: Tensor = (means + normals @ slopes).amax(-1) - (means + (normals * first) @ slopes).amax(-1)
        return rise.mean(-1).view(-1, b).mean(0)

    return Score(gain, log=False, chunk=64)


def _lines(model: GaussianModel, X: Tensor, projected: Tensor, rivals: Tensor) -> tuple[Tensor, Tensor]:
    """After measuring each row of `X`, the means at the rivals and at its own projection are a + b·Z."""
    count = len(X)
    posterior = model.latent(torch.cat([X, projected, rivals]))
    mean, covariance = posterior.mean[..., 0], posterior.covariance()[..., 0, :count, :]
    deviation = (covariance.diagonal(0, -2, -1).clamp_min(0) + model.noise).sqrt().unsqueeze(-1)
    own = covariance.diagonal(count, -2, -1).unsqueeze(-1)
    slopes = torch.cat([covariance[..., 2 * count :], own], dim=-1) / deviation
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
    return (steeper * _ei_helper(-(drop / steeper.clamp_min(1e-12)).abs())).sum(-1)

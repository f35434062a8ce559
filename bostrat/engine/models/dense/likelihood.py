"""The dense GP's marginal likelihood, with its closed-form gradient, and its maximisation.

A row of `theta` is the logarithms of `d` lengthscales, the lengthscale ratio, the detail's variance relative
to the trend's, the trend's variance, and the inferred noise variance.
`b` rows are fitted at once: one per output, transform and starting point.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.dense.kernel import Hyperparameters, squared_distance
from bostrat.engine.models.dense.prior import Prior
from bostrat.engine.optim.gradient import Bounds, lbfgsb
from bostrat.problem.expression import Array

type Loss = Callable[[Array, list[int] | slice], tuple[Array, Array]]
"""The values and gradients at rows of `theta`, given which of the starts are still moving."""

UNFIT = 1e10
"""The loss where the covariance cannot be factorised."""


@dataclass(frozen=True)
class Targets:
    """Standardised values with their known noise variances, each `b × n`."""

    Y: Tensor
    known_noise: Tensor
    inferred: Tensor
    """Each row's multiple of the inferred noise variance; 0 where its noise is known."""

    def __getitem__(self, rows: object) -> Targets:
        return Targets(*(each[rows] for each in vars(self).values()))

    def noise(self, theta: Tensor) -> Tensor:
        return self.known_noise + self.inferred * theta[:, -1:].exp()


def hyperparameters(theta: Tensor, mean: Tensor) -> Hyperparameters:
    values = theta.exp()
    lengthscale_ratio, share, trend = values[:, -4:-1].unbind(1)
    return Hyperparameters(values[:, :-4], lengthscale_ratio, share * trend, trend, mean)


class Likelihood(NamedTuple):
    loss: Tensor
    """Minus its logarithm."""
    gradient: Tensor
    by_noise: Tensor
    """`b × n`: the gradient in the logarithm of each row's inferred noise variance."""
    mean: Tensor
    """The likeliest constant mean."""


def evaluate(theta: Tensor, X: Tensor, targets: Targets, *, restricted: bool = False) -> Likelihood:
    """The constant mean is at its likeliest or, if `restricted`, integrated out."""
    hyper = hyperparameters(theta, theta[:, 0])
    scaled, noise = hyper.scaled(X), targets.noise(theta)
    squared = squared_distance(scaled, scaled)
    gram, trend, detail_slope = hyper.terms(squared)
    gram.diagonal(dim1=1, dim2=2).add_(noise)
    root, failed = torch.linalg.cholesky_ex(gram)
    if failed.any():
        root[failed > 0] = torch.eye(len(X)).to(X)
    inverse = torch.cholesky_inverse(root).mT  # symmetric, and this view is contiguous
    ones = inverse.sum(-1)
    mean = (ones * targets.Y).sum(-1) / ones.sum(-1)
    centred = (targets.Y - mean[:, None]).unsqueeze(-1)
    weights = torch.cholesky_solve(centred, root)
    fit = (centred * weights).sum((1, 2))
    degrees = len(X) - restricted
    loss = (fit + degrees * math.log(2 * math.pi)) / 2 + root.diagonal(dim1=1, dim2=2).log().sum(-1)
    if restricted:
        precision = ones.sum(-1)
        loss += precision.log() / 2
        inverse.baddbmm_(ones[:, :, None], (ones / precision[:, None])[:, None], alpha=-1)

    # Each derivative is ½ tr((K⁻¹ − wwᵀ) ∂K).
    residual = inverse.baddbmm_(weights, weights.mT, alpha=-1)
    diagonal = residual.diagonal(dim1=1, dim2=2)
    by_variance = (degrees - fit - (diagonal * noise).sum(-1)) / 2
    by_rows, half_noise = diagonal * targets.inferred, theta[:, -1].exp() / 2
    by_noise = by_rows.sum(-1) * half_noise
    by_share = by_variance - trend.mul_(residual).sum((1, 2)) / 2
    by_ratio = squared.mul_(detail_slope.mul_(residual)).sum((1, 2)) / -2
    pull = trend.add_(detail_slope)
    by_lengthscale = (scaled * (scaled * pull.sum(-1, keepdim=True) - pull @ scaled)).sum(1)
    gradient = torch.column_stack([by_lengthscale, by_ratio, by_share, by_variance, by_noise])
    unfit = failed[:, None] > 0
    by_rows = (by_rows * half_noise[:, None]).masked_fill(unfit, 0)
    return Likelihood(loss.masked_fill(unfit[:, 0], UNFIT), gradient.masked_fill(unfit, 0), by_rows, mean)


def fit(starts: Array, X: Tensor, targets: Targets, prior: Prior, iterations: int) -> tuple[Array, Array]:
    """The most probable `theta` near each start, and its negative log posterior."""

    def loss(theta: Array, rows: list[int] | slice) -> tuple[Array, Array]:
        found = evaluate(torch.as_tensor(theta, device=X.device), X, targets[rows])
        penalty, pull = prior.penalty(theta)
        return found.loss.numpy(force=True) + penalty, found.gradient.numpy(force=True) + pull

    return minimise(loss, starts, prior.bounds, len(X), iterations)


def minimise(loss: Loss, starts: Array, bounds: Bounds, results: int, iterations: int) -> tuple[Array, Array]:
    """The minimum near each start, and its loss."""
    # Kept here because a line search that fails leaves its last trial, not its best, as the result.
    best, least = starts.copy(), np.full(len(starts), UNFIT)

    def objective(theta: Array, batch_indices: list[int]) -> tuple[Array, Array]:
        total, gradient = loss(theta, slice(None) if len(batch_indices) == len(starts) else batch_indices)
        total = np.nan_to_num(total, nan=UNFIT)
        better = total < least[batch_indices]
        rows = np.compress(better, batch_indices)
        best[rows], least[rows] = theta[better], total[better]
        # Per result, so that the first step and the tolerances mean the same at any size.
        return total / results, np.nan_to_num(gradient) / results

    with torch.inference_mode():
        lbfgsb(objective, starts, bounds, ftol=2e-4, pgtol=2e-3, maxiter=iterations)
    return best, least

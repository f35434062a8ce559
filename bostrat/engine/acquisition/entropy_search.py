"""Entropy search (Hennig and Schuler 2012): how much a result would settle which point is the best.

Departures: the chance of being best is counted in joint draws, not found by expectation propagation, and
the entropy is over the representers themselves, which are drawn in proportion to expected improvement.
"""

import numpy as np
import torch
from botorch.utils.sampling import draw_sobol_normal_samples
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from bostrat.engine.acquisition.base import plausible_optima
from bostrat.engine.models.posterior import GaussianModel
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.acquisition import Improvement

_DRAWS, _OUTCOMES = 256, 5


def entropy_search(surrogate: Surrogate, step: Step, count: int) -> Score:
    pool = plausible_optima(surrogate, step, 512)
    promise = Improvement().build(surrogate, step)(step, pool.numpy(force=True))
    drawn = np.argsort(-promise - step.rng.gumbel(size=len(pool)))[:count]
    return Score(Information(surrogate.objectives, pool[drawn], _DRAWS), log=False, chunk=64)


class Information:
    """The expected fall in the entropy of which representer is best, for `b × 1 × d` points."""

    def __init__(self, model: GaussianModel, representers: Tensor, draws: int) -> None:
        self._model, self._representers, count = model, representers, len(representers)
        normals = draw_sobol_normal_samples(count + 1, draws, device=representers.device, dtype=torch.float64)
        self._normals, self._luck = normals[:, :count], normals[:, count]
        posterior = model.latent(representers)
        covariance = posterior.covariance()[..., 0, :, :].detach()
        self._root = psd_safe_cholesky(covariance + 1e-9 * torch.eye(count).to(covariance))
        self._draws = posterior.mean.detach().mT + self._normals @ self._root.mT
        nodes, weights = np.polynomial.hermite_e.hermegauss(_OUTCOMES)
        self._outcomes, self._weights = normals.new_tensor(nodes), normals.new_tensor(weights / weights.sum())

    def __call__(self, X: Tensor) -> Tensor:
        b = len(X)
        covariance = self._model.latent(torch.cat([X[:, 0], self._representers])).covariance()[..., 0, :b, :]
        cross = covariance[..., b:]
        variance = covariance.diagonal(0, -2, -1).clamp_min(1e-12) + self._model.noise
        explained = torch.linalg.solve_triangular(self._root, cross.mT, upper=False).mT
        unexplained = (variance - explained.square().sum(-1)).clamp_min(0).sqrt()
        # Matheron's rule moves each draw from the result that it would have given to the supposed one.
        own = explained @ self._normals.T + unexplained[..., None] * self._luck
        residual = (variance.sqrt()[..., None] * self._outcomes)[..., None] - own[..., None, :]
        gain = (cross / variance[..., None])[..., None, None, :]
        after = _entropy(torch.addcmul(self._draws[..., None, None, :, :], residual[..., None], gain))
        return (_entropy(self._draws)[..., None] - after @ self._weights).view(-1, b).mean(0)


def _entropy(draws: Tensor) -> Tensor:
    """Of which column is largest in `… × draws × columns`."""
    winners = draws.argmax(-1)
    shares = draws.new_zeros(*winners.shape[:-1], draws.shape[-1])
    shares.scatter_add_(-1, winners, torch.full_like(draws[..., 0], 1 / draws.shape[-2]))
    return torch.special.entr(shares).sum(-1)  # type: ignore[no-any-return]

"""The default model: an exact GP per output, in plain tensors.

Shapes: `n` results, `d` columns, `m` outputs.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from botorch.models import SingleTaskGP
from gpytorch import settings
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from bostrat.engine.models.dense.kernel import Hyperparameters, squared_distance
from bostrat.engine.models.posterior import MIN_VARIANCE, GaussianModel, LazyPosterior


class DenseGP(GaussianModel):
    """Independent outputs that share their inputs, at fixed hyperparameters."""

    def __init__(
        self,
        X: Tensor,
        Y: Tensor,
        Y_noise: Tensor,
        hyper: Hyperparameters,
        noise: Tensor,
        root: Tensor | None = None,
    ) -> None:
        """`X` is `n × d`, `Y` and its noise variances are `n × m`, and `root` is the Cholesky factor."""
        super().__init__(noise)
        self.X, self.Y, self.Y_noise, self.hyper = X, Y, Y_noise, hyper
        self._scaled = hyper.scaled(X)
        self._root = psd_safe_cholesky(self._gram(self._scaled, Y_noise)) if root is None else root
        whitened = self._whiten((Y - hyper.mean).mT.unsqueeze(-1))
        self._weights: Tensor = torch.linalg.solve_triangular(self._root.mT, whitened, upper=True)

    @property
    def fitted(self) -> Tensor:
        """The posterior mean at `X`, without a kernel evaluation."""
        return self.Y - self.Y_noise * self._weights[..., 0].mT

    @property
    def precision(self) -> Tensor:
        """`m × n × n`: the inverse covariance of the results."""
        return torch.cholesky_inverse(self._root)

    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        """The `n × m` mean and standard deviation of each result, noise included, given all the others."""
        precision = self.precision.diagonal(dim1=1, dim2=2).T
        return self.Y - self._weights[..., 0].T / precision, precision.rsqrt()

    def constant_mean(self) -> tuple[Tensor, Tensor]:
        """Per output, the posterior mean and standard deviation of the constant mean, under a flat prior."""
        ones = self._whiten(torch.ones_like(self._weights))[..., 0]
        precision = ones.square().sum(-1)
        return self.hyper.mean + self._weights.sum((1, 2)) / precision, precision.rsqrt()

    def with_mean(self, mean: Tensor) -> DenseGP:
        return DenseGP(self.X, self.Y, self.Y_noise, replace(self.hyper, mean=mean), self.noise, self._root)

    def standardised_residuals(self) -> Tensor:
        """`n × m`: how many standard deviations each result lies from what the rows before it predicted."""
        return self._whiten((self.Y - self.hyper.mean).mT.unsqueeze(-1))[..., 0].T

    def latent(self, X: Tensor) -> LazyPosterior:
        m, (*batch, q, d) = self.num_outputs, X.shape
        scaled = self.hyper.scaled(X)
        cross = self._kernel(scaled, self._scaled)

        @cache
        def explained() -> Tensor:
            return self._whiten(cross.mT).mT

        def variance() -> Tensor:
            return (self.hyper.variance - explained().square().sum(-1).mT).reshape(*batch, q, m)

        def covariance() -> Tensor:
            own, rows = scaled.reshape(-1, q, d), explained().reshape(m, -1, q, len(self.X))
            prior = self.hyper.covariance(squared_distance(own, own).view(m, -1, q)).view(m, -1, q, q)
            remaining: Tensor = prior - rows @ rows.mT
            return remaining.transpose(0, 1).reshape(*batch, m, q, q)

        mean = (cross @ self._weights)[..., 0].mT + self.hyper.mean
        return LazyPosterior(mean.reshape(*batch, q, m), variance, covariance)

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return _marginals(X, self)

    def covariance_between(self, left: Tensor, right: Tensor) -> Tensor:
        """The posterior's, `m × len(left) × len(right)`."""
        scaled = [self.hyper.scaled(each) for each in (left, right)]
        first, second = (self._whiten(self._kernel(self._scaled, each)) for each in scaled)
        return self._kernel(*scaled) - first.mT @ second

    def extended(self, X: Tensor, Y: Tensor, noise: Tensor) -> DenseGP:
        """Adds rows to the Cholesky factor, at quadratic cost."""
        scaled, n = self.hyper.scaled(X), len(self.X)
        below = self._whiten(self._kernel(self._scaled, scaled)).mT
        root = self._root.new_zeros(self.num_outputs, n + len(X), n + len(X)).mT  # LAPACK's layout
        root[:, :n, :n], root[:, n:, :n] = self._root, below
        root[:, n:, n:] = psd_safe_cholesky(self._gram(scaled, noise) - below @ below.mT)
        X, Y, noise = torch.cat([self.X, X]), torch.cat([self.Y, Y]), torch.cat([self.Y_noise, noise])
        return DenseGP(X, Y, noise, self.hyper, self.noise, root)

    def subset_output(self, idcs: list[int]) -> DenseGP:
        if idcs == list(range(self.num_outputs)):
            return self
        hyper = Hyperparameters(*(each[idcs] for each in vars(self.hyper).values()))
        Y, Y_noise = self.Y[:, idcs], self.Y_noise[:, idcs]
        return DenseGP(self.X, Y, Y_noise, hyper, self.noise[idcs], self._root[idcs])

    def to_gpytorch(self, output: int = 0) -> SingleTaskGP:
        """An equal stock model of one output, for where BoTorch dispatches on GPyTorch's classes."""
        Y, Y_noise, kernel = self.Y[:, [output]], self.Y_noise[:, [output]], self.hyper.to_gpytorch(output)
        with settings.min_fixed_noise(double_value=0.0):
            model = SingleTaskGP(self.X, Y, Y_noise, covar_module=kernel, outcome_transform=None)
        model.mean_module.constant = self.hyper.mean[output]
        return model.requires_grad_(False).eval()

    def _kernel(self, left: Tensor, right: Tensor) -> Tensor:
        return self.hyper.covariance(squared_distance(left, right))

    def _gram(self, scaled: Tensor, noise: Tensor) -> Tensor:
        gram = self._kernel(scaled, scaled)
        gram.diagonal(dim1=-2, dim2=-1).add_(noise.mT)
        return gram

    def _whiten(self, columns: Tensor) -> Tensor:
        whitened: Tensor = torch.linalg.solve_triangular(self._root, columns, upper=False)
        return whitened


class _Marginals(torch.autograd.Function):
    """The mean and standard deviation as one step of autograd, whose overhead is most of a search's time."""

    @staticmethod
    def forward(ctx: Any, X: Tensor, gp: DenseGP) -> tuple[Tensor, Tensor]:
        scaled = gp.hyper.scaled(X)
        terms = gp.hyper.terms(squared_distance(scaled, gp._scaled))
        explained = gp._whiten(terms.covariance.mT)
        mean = (terms.covariance @ gp._weights)[..., 0].T + gp.hyper.mean
        variance = gp.hyper.variance - explained.square().sum(1).T
        ctx.kept = gp, scaled, terms, explained, variance
        shape = (*X.shape[:-1], gp.num_outputs)
        return mean.reshape(shape), variance.clamp_min(MIN_VARIANCE).sqrt_().reshape(shape)

    @staticmethod
    def backward(ctx: Any, by_mean: Tensor, by_std: Tensor) -> tuple[Tensor, None]:
        gp, scaled, terms, explained, variance = ctx.kept
        by_square = (by_std.reshape(variance.shape) * variance.rsqrt()).where(variance > MIN_VARIANCE, 0)
        solved = torch.linalg.solve_triangular(gp._root.mT, explained, upper=True)
        by_cross = gp._weights * by_mean.reshape(variance.shape).T[:, None] - solved * by_square.T[:, None]
        pull = by_cross.mT * (terms.trend + terms.detail_slope)
        gradient = (pull @ gp._scaled - scaled * pull.sum(-1, keepdim=True)) / gp.hyper.lengthscale[:, None]
        return gradient.sum(0).view(*by_mean.shape[:-1], scaled.shape[-1]), None


_marginals: Callable[[Tensor, DenseGP], tuple[Tensor, Tensor]] = _Marginals.apply

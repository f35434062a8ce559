"""Gaussian posteriors that compute only what is read, and views that work on any BoTorch model."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from botorch.models.gpytorch import GPyTorchModel
from botorch.models.model import FantasizeMixin, Model
from botorch.posteriors.gpytorch import GPyTorchPosterior
from botorch.utils.transforms import is_ensemble
from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal
from linear_operator.operators import BlockDiagLinearOperator, DenseLinearOperator
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from bostrat.engine.internals import is_interleaved, mark_ensemble, mark_multitask

MIN_VARIANCE = 1e-14


class LazyPosterior(GPyTorchPosterior):
    """Independent outputs. Analytic acquisitions read the mean and variance, and never pay for the rest."""

    def __init__(
        self, mean: Tensor, variance: Callable[[], Tensor], covariance: Callable[[], Tensor]
    ) -> None:
        self._mean, self._variance = mean, variance
        self.covariance = covariance
        """Gives `… × m × q × q`."""
        mark_multitask(self, mean.shape[-1] > 1)

    @property
    def mean(self) -> Tensor:
        return self._mean

    @cached_property
    def variance(self) -> Tensor:
        return self._variance().clamp_min(MIN_VARIANCE)

    @cached_property
    def distribution(self) -> MultivariateNormal:  # type: ignore[override]
        covariance = self.covariance()
        if self._mean.shape[-1] == 1:
            return MultivariateNormal(self._mean[..., 0], DenseLinearOperator(covariance[..., 0, :, :]))
        blocks = BlockDiagLinearOperator(DenseLinearOperator(covariance))
        return MultitaskMultivariateNormal(self._mean, blocks, interleaved=False)

    @property
    def device(self) -> torch.device:
        return self._mean.device

    @property
    def dtype(self) -> torch.dtype:
        return self._mean.dtype

    def with_noise(self, noise: Tensor) -> LazyPosterior:
        noise = noise.expand_as(self._mean)
        return LazyPosterior(
            self._mean, lambda: self.variance + noise, lambda: self.covariance() + torch.diag_embed(noise.mT)
        )

    def apart(self) -> LazyPosterior:
        """The `… × q × m` set as `q × … × 1 × m` sets of one point."""
        mean, variance = (each.movedim(-2, 0).unsqueeze(-2) for each in (self.mean, self.variance))
        return LazyPosterior(mean, lambda: variance, lambda: variance.mT.unsqueeze(-1))

    def members(self) -> list[LazyPosterior]:
        """Of an ensemble."""

        def member(at: int) -> LazyPosterior:
            return LazyPosterior(
                self._mean.select(-3, at),
                lambda: self.variance.select(-3, at),
                lambda: self.covariance().select(-4, at),
            )

        return [member(at) for at in range(self._mean.shape[-3])]

    def outputs(self, indices: list[int]) -> LazyPosterior:
        return LazyPosterior(
            self._mean[..., indices],
            lambda: self.variance[..., indices],
            lambda: self.covariance()[..., indices, :, :],
        )


class GaussianModel(GPyTorchModel, FantasizeMixin):
    """A BoTorch model, given its noise-free posterior and the noise of a new measurement."""

    likelihood: Any = None

    def __init__(self, noise: Tensor) -> None:
        super().__init__()
        self.noise = noise
        """A variance per output."""

    def latent(self, X: Tensor) -> LazyPosterior:
        """The noise-free posterior at `… × q × d` points."""
        raise NotImplementedError

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """The `… × m` mean and standard deviation at each of `… × d` points. An ensemble is a mixture."""
        posterior = self.latent(X)  # as one set, or GPyTorch would copy its caches for every point
        mean, variance = posterior.mean, posterior.variance
        if is_ensemble(self):
            mean, variance = mean.mean(-3), variance.mean(-3) + mean.var(-3, correction=0)
        return mean, variance.sqrt()

    @property
    def num_outputs(self) -> int:
        return len(self.noise)

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(  # type: ignore[override]
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: Any = None,
    ) -> Any:
        singles = is_ensemble(self) and X.shape[1:-1] == (1,) and len(self.batch_shape) == 1
        posterior = self.latent(X[:, 0]).apart() if singles else self.latent(X)  # see `marginals`
        if observation_noise is not False:
            posterior = posterior.with_noise(self.noise if observation_noise is True else observation_noise)
        if output_indices is not None:
            posterior = posterior.outputs(output_indices)
        return posterior if posterior_transform is None else posterior_transform(posterior=posterior, X=X)

    def forward(self, X: Tensor) -> MultivariateNormal:
        return self.latent(X).distribution

    def subset_output(self, idcs: list[int]) -> GaussianModel:
        return self if idcs == list(range(self.num_outputs)) else Stacked([self], self.noise[idcs], idcs)

    def condition_on_observations(self, X: Tensor, Y: Tensor, noise: Tensor | None = None, **_: Any) -> Any:
        noise = (self.noise if noise is None else noise).expand_as(Y)
        fantasy = Y.ndim > 2 or X.requires_grad
        return Conditioned(self, X, Y, noise) if fantasy else self.extended(X, Y, noise)

    def extended(self, X: Tensor, Y: Tensor, noise: Tensor) -> GaussianModel:
        """This model with further rows of data."""
        return Conditioned(self, X, Y, noise)


class Stacked(GaussianModel):
    """The outputs of several models side by side, or a choice of them."""

    def __init__(self, models: Sequence[Model], noise: Tensor, indices: list[int] | None = None) -> None:
        super().__init__(noise)
        self.models, self.indices = tuple(models), indices
        mark_ensemble(self, is_ensemble(models[0]))

    @property
    def batch_shape(self) -> torch.Size:
        return self.models[0].batch_shape if is_ensemble(self) else torch.Size()

    def latent(self, X: Tensor) -> LazyPosterior:
        parts: list[Any] = [model.posterior(X) for model in self.models]
        posterior = LazyPosterior(
            torch.cat([part.mean for part in parts], dim=-1),
            lambda: torch.cat([part.variance for part in parts], dim=-1),
            lambda: torch.cat([_covariance(part) for part in parts], dim=-3),
        )
        return posterior if self.indices is None else posterior.outputs(self.indices)


class Rescaled(GaussianModel):
    """`model` behind a map of the `inputs`, with each output times its `scale`, plus its `shift`."""

    def __init__(
        self,
        model: GaussianModel,
        inputs: Callable[[Tensor], Tensor],
        shift: Tensor | None = None,
        scale: Tensor | None = None,
    ) -> None:
        self.shift = torch.zeros_like(model.noise) if shift is None else shift
        self.scale = torch.ones_like(model.noise) if scale is None else scale
        super().__init__(model.noise * self.scale**2)
        self.model, self.inputs = model, inputs
        mark_ensemble(self, is_ensemble(model))

    @property
    def batch_shape(self) -> torch.Size:
        return self.model.batch_shape

    def latent(self, X: Tensor) -> LazyPosterior:
        inner, factor = self.model.latent(self.inputs(X)), self.scale**2
        return LazyPosterior(
            inner.mean * self.scale + self.shift,
            lambda: inner.variance * factor,
            lambda: inner.covariance() * factor[:, None, None],
        )

    def marginals(self, X: Tensor) -> tuple[Tensor, Tensor]:
        mean, std = self.model.marginals(self.inputs(X))
        return mean * self.scale + self.shift, std * self.scale.abs()

    def extended(self, X: Tensor, Y: Tensor, noise: Tensor) -> Rescaled:
        inner = self.model.extended(self.inputs(X), (Y - self.shift) / self.scale, noise / self.scale**2)
        return Rescaled(inner, self.inputs, self.shift, self.scale)

    def subset_output(self, idcs: list[int]) -> Rescaled:
        return Rescaled(self.model.subset_output(idcs), self.inputs, self.shift[idcs], self.scale[idcs])


class Conditioned(GaussianModel):
    """`parent` after further observations, which may have batch dimensions and carry gradients."""

    def __init__(self, parent: GaussianModel, X: Tensor, Y: Tensor, noise: Tensor) -> None:
        super().__init__(parent.noise)
        self.parent, self.X, self.Y, self.Y_noise = parent, X, Y, noise
        mark_ensemble(self, is_ensemble(parent))

    @property
    def batch_shape(self) -> torch.Size:
        return self.Y.shape[:-2] + self.parent.batch_shape

    def latent(self, X: Tensor) -> LazyPosterior:
        q, batch = X.shape[-2], torch.broadcast_shapes(X.shape[:-2], self.X.shape[:-2])
        points = torch.cat([X.expand(*batch, -1, -1), self.X.expand(*batch, -1, -1)], dim=-2)
        joint = self.parent.latent(points)
        covariance = joint.covariance()
        Y, noise = (each.unsqueeze(-3) if is_ensemble(self) else each for each in (self.Y, self.Y_noise))
        root = psd_safe_cholesky(covariance[..., q:, q:] + torch.diag_embed(noise.mT))
        gain = torch.linalg.solve_triangular(root, covariance[..., q:, :q], upper=False)
        residual = (Y - joint.mean[..., q:, :]).mT.unsqueeze(-1)
        whitened = torch.linalg.solve_triangular(root, residual, upper=False)
        mean = joint.mean[..., :q, :] + (gain * whitened).sum(-2).mT
        remaining = covariance[..., :q, :q] - gain.mT @ gain
        return LazyPosterior(mean, lambda: remaining.diagonal(dim1=-2, dim2=-1).mT, lambda: remaining)

    def extended(self, X: Tensor, Y: Tensor, noise: Tensor) -> GaussianModel:
        if self.Y.ndim > 2:
            return super().extended(X, Y, noise)
        merged = map(torch.cat, ((self.X, X), (self.Y, Y), (self.Y_noise, noise)))  # so that no chain grows
        return Conditioned(self.parent, *merged)


def _covariance(posterior: Any) -> Tensor:
    """Each output's own covariance, `… × m × q × q`."""
    if isinstance(posterior, LazyPosterior):
        return posterior.covariance()
    distribution, (q, m) = posterior.distribution, posterior.mean.shape[-2:]
    full: Tensor = distribution.covariance_matrix
    if is_interleaved(distribution):
        return torch.stack([full[..., output::m, output::m] for output in range(m)], dim=-3)
    return torch.stack([full[..., at : at + q, at : at + q] for at in range(0, m * q, q)], dim=-3)

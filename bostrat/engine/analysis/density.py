"""The posterior density of the default GP's hyperparameters, with noise that may vary over the space.

A row of `theta` is as in `dense.likelihood`, followed by the slope of the log noise variance in each column.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from bostrat.engine.models.dense import likelihood
from bostrat.engine.models.dense.fit import targets_of
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.prior import Prior
from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.engine.step import Step
from bostrat.engine.training import OutcomeData
from bostrat.problem.expression import Array

_DEGREES, _SLOPE_VARIANCE, _STEEPEST = 3.0, 4.0, 12.0
"""Slopes are Student-t, and share this variance: most noise is even, but one input may raise it a lot."""
_NOISE_MEDIAN, _HARDLY_ANY = 0.05, 1e-5


@dataclass(frozen=True)
class Observations:
    """The results of one outcome or outcome constraint."""

    ids: Array
    """Each row's trial; −1 for a row that is borrowed from another task."""
    X: Array
    outcome: OutcomeData
    repeated: Array
    """Whether a row stands for several results."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Array) -> Observations:
        return Observations(self.ids[rows], self.X[rows], self.outcome[rows], self.repeated[rows])

    def sample(self, limit: int) -> Array:
        """At most `limit` rows, whatever their values: evenly spaced, and the study's own first."""
        own, lent = np.flatnonzero(self.ids >= 0), np.flatnonzero(self.ids < 0)
        room = max(limit - len(own), limit // 2)
        return np.concatenate([_evenly(own, limit), _evenly(lent, room)])


def _evenly(rows: Array, limit: int) -> Array:
    return np.asarray(rows[np.linspace(0, len(rows) - 1, min(len(rows), limit)).astype(int)])


def noise_features(step: Step, X: Tensor) -> Tensor:
    """What the log noise variance is linear in."""
    return X[..., : step.space.width].clamp(0, 1) - 0.5


@dataclass(frozen=True)
class Density:
    """One per row of `theta`, each with its own transform. `inputs` are what the kernel sees of the data."""

    step: Step
    data: Observations
    inputs: Array
    transforms: Sequence[OutcomeTransform]
    resolution: float = 0.0
    """A further standard deviation of each result, in the user's units."""

    @cached_property
    def prior(self) -> Prior:
        prior = Prior.of(self.step.strategy.model, self.step.space, self.inputs)
        return replace(prior, centre=np.append(prior.centre[:-1], np.log(_NOISE_MEDIAN)))

    @cached_property
    def bounds(self) -> list[tuple[float, float]]:
        return [*self.prior.bounds, *[(-_STEEPEST, _STEEPEST)] * self.step.space.width]

    @property
    def starts(self) -> Array:
        """From the first, detail can take noise for signal. From the second, noise can hide detail."""
        return np.pad([self.prior.centre, self.prior.noisy], ((0, 0), (0, self.step.space.width)))

    @property
    def exact_start(self) -> Array:
        return np.pad(np.append(self.prior.centre[:-1], np.log(_HARDLY_ANY)), (0, self.step.space.width))

    def loss(self, theta: Array, rows: Sequence[int] | slice = slice(None)) -> tuple[Array, Array]:
        """Minus the log density of the transformed values, and its gradient.

        Past a bound, only the prior acts.
        """
        inside, size = theta.clip(*self._limits), len(self.prior.centre)
        found = likelihood.evaluate(*self._arguments(inside, rows), restricted=True)
        by_data = torch.cat([found.gradient, found.by_noise @ self._features], dim=1).numpy(force=True)
        penalty, pull = self.prior.penalty(theta[:, :size])
        # Results may well be exact, so below its median the log noise is Student-t.
        quiet, variance = (theta[:, size - 1] - self.prior.centre[-1]).clip(max=0), self.prior.variances[-1]
        penalty += (_DEGREES + 1) / 2 * np.log1p(quiet**2 / _DEGREES / variance) - quiet**2 / 2 / variance
        pull[:, -1] += (_DEGREES + 1) * quiet / (_DEGREES * variance + quiet**2) - quiet / variance
        slopes, spread = theta[:, size:], _DEGREES * _SLOPE_VARIANCE / max(len(self.step.space.free), 4)
        penalty += (_DEGREES + 1) / 2 * np.log1p(slopes**2 / spread).sum(1)
        by_prior = np.hstack([pull, (_DEGREES + 1) * slopes / (spread + slopes**2)])
        return found.loss.numpy(force=True) + penalty, by_data * (inside == theta) + by_prior

    def conditioned(self, theta: Array, rng: np.random.Generator | None = None) -> DenseGP:
        """A GP with an output per row. With `rng`, each constant mean is drawn from its posterior."""
        core, inputs, targets = self._arguments(theta.clip(*self._limits), slice(None))
        hyper, noise = likelihood.hyperparameters(core, torch.zeros_like(core[:, 0])), targets.noise(core)
        gp = DenseGP(inputs, targets.Y.T, noise.T, hyper, noise.median(dim=1).values)
        mean, std = gp.constant_mean()
        return gp.with_mean(mean + std * self.step.tensor(rng.standard_normal(len(theta))) if rng else mean)

    def noise(self, theta: Array, X: Tensor) -> Tensor:
        """`len(X) × len(theta)`: the inferred noise variance."""
        inside = self.step.tensor(theta.clip(*self._limits))[:, len(self.prior.centre) - 1 :]
        return (inside[:, 0] + noise_features(self.step, X) @ inside[:, 1:].T).exp()

    def _arguments(
        self, theta: Array, rows: Sequence[int] | slice
    ) -> tuple[Tensor, Tensor, likelihood.Targets]:
        core, slopes = self.step.tensor(theta).tensor_split([len(self.prior.centre)], dim=1)
        targets = self._targets[rows]
        uneven = targets.inferred * (slopes @ self._features.T).exp()
        return core, self._inputs, replace(targets, inferred=uneven)

    @cached_property
    def _limits(self) -> Array:
        return np.array(self.bounds).T

    @cached_property
    def _targets(self) -> likelihood.Targets:
        step, outcome = self.step, self.data.outcome
        targets = targets_of(step.strategy.model, step, [(outcome, each) for each in self.transforms])
        blur = step.tensor(
            self.resolution * np.array([each.slope(outcome.values) for each in self.transforms])
        )
        return replace(targets, known_noise=targets.known_noise + blur.square())

    @cached_property
    def _inputs(self) -> Tensor:
        return self.step.tensor(self.inputs)

    @cached_property
    def _features(self) -> Tensor:
        return noise_features(self.step, self.step.tensor(self.data.X))

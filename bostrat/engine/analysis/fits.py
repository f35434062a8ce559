"""The likeliest hyperparameters for some results, and what is read from them without sampling."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch

from bostrat.engine.analysis.density import Density, Observations
from bostrat.engine.analysis.modes import Mode, density_of, find_modes, refined, stretched, weights_of
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.step import Step
from bostrat.problem.expression import Array


@dataclass(frozen=True)
class Fit:
    """The default GP of one outcome, at the modes of its hyperparameters."""

    step: Step
    data: Observations
    modes: list[Mode]
    """The likeliest first."""
    outliers: dict[int, float] = field(default_factory=dict)
    """The trials that are left out of `data`, each with what the other results suggest."""
    peaks: list[Observations] = field(default_factory=list)
    """Replicates that are left out too: they bear each other out, but no fit of the rest comes near them."""

    @classmethod
    def to(cls, step: Step, data: Observations) -> Self:
        return cls(step, data, refined(step, data, find_modes(step, data)))

    @cached_property
    def gp(self) -> DenseGP:
        """At the likeliest mode, and on its scales."""
        return self._density.conditioned(self.modes[0].theta[None])

    @property
    def lengthscale(self) -> Array:
        return self.gp.hyper.lengthscale[0].numpy(force=True)

    @torch.no_grad()
    def marginals(self, X: Array) -> tuple[Array, Array]:
        """The transformed mean and standard deviation of the noise-free value."""
        mean, std = self.gp.marginals(stretched(self.step, self.step.tensor(X), self.modes[0].stretch))
        return mean[:, 0].numpy(force=True), std[:, 0].numpy(force=True)

    def measurements(self, unseen: Observations) -> tuple[Array, Array]:
        """The transformed mean and standard deviation of these results, noise included."""
        (mean, std), mode = self.marginals(unseen.X), self.modes[0]
        declared = (unseen.outcome.std * mode.transform.slope(mode.transform.inverse(mean))) ** 2
        noise = np.where(np.isnan(declared), self.noise(mode, unseen.X), declared)
        return mean, np.sqrt(std**2 + noise)

    def chance_of_noise(self, share: float) -> float:
        """That the typical inferred noise is over this share of the variance of the results."""
        noisy = [np.median(self.noise(mode, self.data.X)) > share for mode in self.modes]
        return float(weights_of(self.modes) @ noisy)

    def noise(self, mode: Mode, X: Array) -> Array:
        """The inferred variance, transformed."""
        return self._density.noise(mode.theta[None], self.step.tensor(X))[:, 0].numpy(force=True)

    @cached_property
    def _density(self) -> Density:
        return density_of(self.step, self.data, self.modes[:1])

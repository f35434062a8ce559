"""The prior on the dense GP's log hyperparameters, in the order that `likelihood` gives them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bostrat.problem import Categorical, Space
from bostrat.problem.expression import Array

_COMMON_VARIANCE = 2.0
_OWN_VARIANCE = 0.5
_OWN_DEGREES = 3.0
_SHORT_PRECISION = 4.0
_LENGTHSCALES = (5e-3, 1e3)
_TASK_LENGTHSCALE = 1.5
"""Before any evidence, the trends of related tasks correlate by 0.8."""

# The fineness, the detail's share, the trend's variance and the noise: log-normal, within bounds.
_MEDIANS = (2.2, 0.05, 1.0, 1e-2)
NOISE_VARIANCE = 9.0
_VARIANCES = (1.0, 4.0, 4.0, NOISE_VARIANCE)
_BOUNDS = ((0.3, 100.0), (1e-5, 1e3), (1e-3, 1e4))
_WIDTHS = (0.8, 2.0, 1.2, 1.5)
_MAX_NOISE = 2.0
_NOISY_START = (2.2, 0.005, 1.0, 0.3)


@dataclass(frozen=True)
class Prior:
    """Lengthscales share a common level, which grows as √dimensions (Hvarfner et al. 2024).

    Each strays from it by a Student-t: a few results cannot switch an input off, but many can. Lengthscales
    below the usual level pay extra, which leaves fine structure to the detail term.
    """

    centre: Array
    bounds: list[tuple[float, float]]

    @classmethod
    def of(cls, space: Space, noise_floor: float, tasks: int = 0) -> Prior:
        """`tasks` further columns each mark the rows of a related task."""
        mode = math.sqrt(2) - 3 + math.log(len(space.free)) / 2  # of BoTorch's log-normal
        lengthscales = np.full(space.width, mode)
        for name, parameter in space.free.items():
            if isinstance(parameter, Categorical):  # two values lie as far apart as two uniform numbers do
                squared = 2 * parameter.levels().var(axis=0, ddof=1).sum()
                lengthscales[space.blocks[name]] += math.log(6 * squared) / 2
        lengthscales = np.append(lengthscales, [math.log(_TASK_LENGTHSCALE)] * tasks)
        bounds = [*[_LENGTHSCALES] * len(lengthscales), *_BOUNDS, (noise_floor / 10, _MAX_NOISE)]
        return cls(
            np.append(lengthscales, np.log(_MEDIANS)),
            [(math.log(low), math.log(high)) for low, high in bounds],
        )

    @cached_property
    def noisy(self) -> Array:
        """A start with much noise and little detail."""
        return np.append(self.centre[: -len(_MEDIANS)], np.log(_NOISY_START))

    @property
    def widths(self) -> Array:
        """Roughly how far the results leave each hyperparameter free to move."""
        return np.append(np.full(len(self.centre) - len(_MEDIANS), 0.6), _WIDTHS)

    def penalty(self, theta: Array) -> tuple[Array, Array]:
        """Minus the log density of each row, at its likeliest common level, and the gradient."""
        lengths, scales = np.hsplit(theta - self.centre, [-len(_MEDIANS)])
        common, spread = np.median(lengths, axis=1, keepdims=True), _OWN_DEGREES * _OWN_VARIANCE
        for _ in range(6):  # iteratively reweighted least squares
            weights = (_OWN_DEGREES + 1) / (spread + (lengths - common) ** 2)
            precision = weights.sum(1, keepdims=True) + 1 / _COMMON_VARIANCE
            common = (weights * lengths).sum(1, keepdims=True) / precision
        own, short, pull = lengths - common, lengths.clip(max=0), scales / _VARIANCES
        twice = (_OWN_DEGREES + 1) * np.log1p(own**2 / spread) + _SHORT_PRECISION * short**2
        total = twice.sum(1) + common[:, 0] ** 2 / _COMMON_VARIANCE + (pull * scales).sum(1)
        by_length = (_OWN_DEGREES + 1) * own / (spread + own**2) + _SHORT_PRECISION * short
        return total / 2, np.hstack([by_length, pull])

"""The prior on the dense GP's log hyperparameters, in the order that `likelihood` gives them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bostrat.problem import Fixed, Space
from bostrat.problem.expression import Array
from bostrat.strategy.model import GPPrior, Model

_LENGTHSCALES = (5e-3, 1e3)

# Of the lengthscale ratio, the detail's share, the trend's variance and the noise.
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
    options: GPPrior
    variances: Array
    """Of the logarithms of all but the lengthscales."""

    @classmethod
    def of(cls, part: Model, space: Space, X: Array) -> Prior:
        """For inputs like `X`, whose further columns each mark the rows of a related task."""
        options, tasks = part.gp_prior, X.shape[1] - space.width
        scales = options.lengthscale_ratio, options.detail_share, options.outputscale, options.noise
        medians, variances = np.transpose(scales)
        mode = (
            math.sqrt(2) - 3 + math.log(len(space.free.keys() | space.contexts)) / 2
        )  # of BoTorch's log-normal
        lengthscales = np.full(space.width, mode)
        held = {
            name: each.was
            for name, each in space.parameters.items()
            if isinstance(each, Fixed) and each.context
        }
        for name, parameter in (space.free | held).items():
            if parameter and parameter.size != 1:  # two values lie as far apart as two uniform numbers do
                lengthscales[space.blocks[name]] += math.log(6 * parameter.spread) / 2
        lengthscales = np.append(lengthscales, [math.log(options.task_lengthscale)] * tasks)
        bounds = [*[_LENGTHSCALES] * len(lengthscales), *_BOUNDS, (part.noise_floor / 10, _MAX_NOISE)]
        log_bounds = [(math.log(low), math.log(high)) for low, high in bounds]
        return cls(np.append(lengthscales, np.log(medians)), log_bounds, options, variances)

    @cached_property
    def noisy(self) -> Array:
        """A start with much noise and little detail."""
        return np.append(self.centre[: -len(_WIDTHS)], np.log(_NOISY_START))

    @property
    def widths(self) -> Array:
        """Roughly how far the results leave each hyperparameter free to move."""
        return np.append(np.full(len(self.centre) - len(_WIDTHS), 0.6), _WIDTHS)

    def penalty(self, theta: Array) -> tuple[Array, Array]:
        """Minus the log density of each row, at its likeliest common level, and the gradient."""
        options, degrees = self.options, self.options.own_degrees
        lengths, scales = np.hsplit(theta - self.centre, [-len(_WIDTHS)])
        common, spread = np.median(lengths, axis=1, keepdims=True), degrees * options.own_variance
        for _ in range(6):  # iteratively reweighted least squares
            weights = (degrees + 1) / (spread + (lengths - common) ** 2)
            precision = weights.sum(1, keepdims=True) + 1 / options.common_variance
            common = (weights * lengths).sum(1, keepdims=True) / precision
        own, short, pull = lengths - common, lengths.clip(max=0), scales / self.variances
        twice = (degrees + 1) * np.log1p(own**2 / spread) + options.short_precision * short**2
        total = twice.sum(1) + common[:, 0] ** 2 / options.common_variance + (pull * scales).sum(1)
        by_length = (degrees + 1) * own / (spread + own**2) + options.short_precision * short
        return total / 2, np.hstack([by_length, pull])

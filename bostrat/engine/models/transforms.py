"""Increasing maps from an outcome to the standardised values that a model sees."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special, stats

from bostrat.problem.expression import Array

Role = Literal["objective", "constraint", "linear"]
"""An objective is better when larger; a constraint holds at 0 or below; "linear" is only rescaled."""

_PENALTY_GAP = 1e3
_NOISE_WIDTHS = 30
_LEAST_FOR_NONLINEAR, _SKEWED = 4, 0.4
_LARGEST_EXPONENT = 300.0
_TIE = 1e-12
"""Values this close, relative to their size, differ by rounding alone."""


@dataclass(frozen=True)
class OutcomeTransform:
    """A linear map, to which subclasses add a nonlinear step.

    Attributes:
        clip: Values outside this range count as at its ends.
        unit: They are divided by this before the nonlinear step.
        shift: After it, this is subtracted.
        scale: And the difference is divided by this.
    """

    clip: tuple[float, float]
    unit: float
    shift: float = 0.0
    scale: float = 1.0

    def __call__(self, values: Array | float) -> Array:
        return np.asarray((self._forward(np.clip(values, *self.clip) / self.unit) - self.shift) / self.scale)

    def inverse(self, warped: Array) -> Array:
        """From a model's values back to the outcome's."""
        return self._backward(warped * self.scale + self.shift) * self.unit

    def slope(self, values: Array) -> Array:
        """The map's derivative at these values of the outcome."""
        inner = np.clip(values, *self.clip) / self.unit
        return np.asarray(self._forward_slope(inner) / self.scale / self.unit)

    def standardised(self, values: Array) -> OutcomeTransform:
        """This map, with the shift and scale that standardise `values`."""
        transformed = self(values)
        scale = float(transformed.std()) if np.ptp(transformed) > 0 else 1.0
        return replace(self, shift=float(transformed.mean()), scale=scale)

    def _forward(self, values: Array) -> Array:
        return values

    def _backward(self, transformed: Array) -> Array:
        return transformed

    def _forward_slope(self, values: Array) -> Array:
        return np.ones_like(values)


@dataclass(frozen=True, kw_only=True)
class LogTransform(OutcomeTransform):
    """−log(ceiling − y): spreads the best values apart and squeezes the worst."""

    ceiling: float

    def _forward(self, values: Array) -> Array:
        return np.asarray(-np.log(np.maximum(self.ceiling - values, 1e-12)))

    def _backward(self, transformed: Array) -> Array:
        return np.asarray(self.ceiling - np.exp(-transformed))

    def _forward_slope(self, values: Array) -> Array:
        return 1 / (self.ceiling - values)


@dataclass(frozen=True)
class AsinhTransform(OutcomeTransform):
    """Linear near `centre` and logarithmic far from it, which tames heavy tails and has no ceiling."""

    centre: float = 0.0

    def _forward(self, values: Array) -> Array:
        return np.asarray(np.arcsinh(values - self.centre))

    def _backward(self, transformed: Array) -> Array:
        return np.asarray(self.centre + np.sinh(np.clip(transformed, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)))

    def _forward_slope(self, values: Array) -> Array:
        return np.asarray(1 / np.hypot(1, values - self.centre))


@dataclass(frozen=True, kw_only=True)
class YeoJohnson(OutcomeTransform):
    """Yeo and Johnson (2000), about `centre`. A power from 0 to 2 maps the line onto the whole line."""

    centre: float
    power: float

    @classmethod
    def fit(cls, linear: OutcomeTransform, values: Array) -> OutcomeTransform:
        if not np.ptp(standard := linear(values)):
            return linear
        power = float(np.clip(stats.yeojohnson_normmax(standard), 0, 2))
        unit, centre = linear.unit * linear.scale, linear.shift / linear.scale
        return cls(linear.clip, unit, centre=centre, power=power).standardised(values)

    def _powers(self, signed: Array) -> Array:
        return np.where(signed >= 0, self.power, 2 - self.power)

    def _forward(self, values: Array) -> Array:
        x = values - self.centre
        return np.asarray(np.sign(x) * special.boxcox1p(np.abs(x), self._powers(x)))

    def _backward(self, transformed: Array) -> Array:
        size = special.inv_boxcox1p(np.abs(transformed), self._powers(transformed))
        return np.asarray(self.centre + np.sign(transformed) * size)

    def _forward_slope(self, values: Array) -> Array:
        x = values - self.centre
        return np.asarray((1 + np.abs(x)) ** (self._powers(x) - 1))


def candidate_transforms(values: Array, X: Array, role: Role, noise: float = 0.0) -> list[OutcomeTransform]:
    """Those to choose among. The first is linear, and each is nearly so within the known `noise`."""
    if role == "constraint":
        clip = (-np.inf, -_penalty_floor(-values, X, at_most=0.0))
    else:
        clip = (_penalty_floor(values, X), np.inf)
    kept = values.clip(*clip)
    transforms = [OutcomeTransform(clip, unit=float(np.ptp(kept) or np.abs(kept).max() or 1.0))]
    top = kept.max()
    if role == "objective" and len(worse := kept[kept < top - _TIE * np.abs(kept).max()]):
        gap = top - np.median(worse)  # ties at the top would make a plain median's gap zero
        headrooms = dict.fromkeys(max(share * gap, _NOISE_WIDTHS * noise) for share in (1.0, 0.1))
        transforms += [LogTransform(clip, unit=gap, ceiling=top / gap + room / gap) for room in headrooms]
    if role == "constraint" and np.ptp(kept) > 0:
        nearby = np.quantile(np.abs(kept[kept != 0]), [0.25, 0]).clip(min=_NOISE_WIDTHS * noise)
        transforms += [AsinhTransform(clip, unit=unit) for unit in dict.fromkeys(nearby.tolist())]
    return [transform.standardised(values) for transform in transforms]


def unbounded_transforms(
    values: Array, X: Array, role: Role, noise: float, typical: Array
) -> list[OutcomeTransform]:
    """Transforms for what users see: none has a ceiling, and the goal plays no part. The first is linear.

    The rows in `typical` say how the values are spread.
    """
    transforms = candidate_transforms(values, X, "constraint" if role == "constraint" else "linear", noise)
    clip = transforms[0].clip
    kept, scales = values.clip(*clip), []
    for end in (kept.min(), kept.max()):
        distances = np.abs(kept[typical] - end)
        if len(apart := distances[distances > _TIE * np.abs(kept).max()]) < _LEAST_FOR_NONLINEAR:
            continue
        if (gap := np.median(apart)) < _SKEWED * apart.max():  # the tail lies at the other end
            scales += [(end, share * gap) for share in (1.0, 0.1)]
    sizes = np.abs(kept[typical])
    if (
        (kept.min() > 0 or kept.max() < 0)
        and sizes.max() > 3 * sizes.min()
        and len(sizes) > _LEAST_FOR_NONLINEAR
    ):
        # A logarithm, for all the values that can be expected.
        scales.append((0.0, max(sizes.min(), np.quantile(sizes, 0.25) / 10) / 10))
    for centre, width in dict.fromkeys((centre, max(width, 3 * noise)) for centre, width in scales):
        asinh = AsinhTransform(clip, float(width), centre=float(centre / width))
        transforms.append(asinh.standardised(values))
    return transforms


def _penalty_floor(values: Array, X: Array, at_most: float = np.inf) -> float:
    """Where to clip values that lie a vast gap below the rest, as 1e50 for "it crashed" does."""
    levels = np.unique(values)[::-1]
    levels = levels[np.append(True, -np.diff(levels) > _TIE * np.abs(levels[1:]))]
    depth, floor = levels[0] - levels, -np.inf
    for last in np.flatnonzero(depth[3:] > _PENALTY_GAP * depth[2:-1])[::-1] + 2:
        ordinary = values > levels[last + 1] / 2 + levels[last] / 2
        # Penalties are rare, or else one or two constants.
        few = (values[~ordinary] > floor).sum() <= ordinary.sum() or (
            len(levels) - last <= 3 and depth[last + 1] > _PENALTY_GAP**2 * depth[last]
        )
        # A converged cluster also lies far from the rest, but in one place.
        if not (few and levels[last + 1] < at_most and np.ptp(X[ordinary], axis=0).max() > 0.1):
            break
        floor = min(levels[last], at_most) - depth[last]
    return float(floor)

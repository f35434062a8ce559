"""What is declared of an outcome, for values that are the outcome times ±1, plus a constant."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special, stats

from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.problem import Outcome
from bostrat.problem.expression import Array

SUREST = 6.0
"""The largest probit, beyond which a chance would round to 0 or 1."""


@dataclass(frozen=True, kw_only=True)
class Logarithm(OutcomeTransform):
    """The logarithm of an outcome that is `direction` times the distance from `origin`."""

    direction: int
    origin: float

    def _outcome(self, values: Array) -> Array:
        return np.asarray(np.maximum(self.direction * (values - self.origin), 1e-300))

    def _forward(self, values: Array) -> Array:
        return np.asarray(self.direction * np.log(self._outcome(values)))

    def _backward(self, transformed: Array) -> Array:
        return np.asarray(self.origin + self.direction * np.exp((self.direction * transformed).clip(max=600)))

    def _forward_slope(self, values: Array) -> Array:
        return 1 / self._outcome(values)


@dataclass(frozen=True, kw_only=True)
class Probit(Logarithm):
    """The probit of a chance that is `direction` times the distance from `origin`."""

    def _forward(self, values: Array) -> Array:
        return np.asarray(
            self.direction * special.ndtri(self._outcome(values).clip(max=1)).clip(-SUREST, SUREST)
        )

    def _backward(self, transformed: Array) -> Array:
        return np.asarray(self.origin + self.direction * special.ndtr(self.direction * transformed))

    def _forward_slope(self, values: Array) -> Array:
        return np.asarray(1 / stats.norm.pdf(self._forward(values)))


@dataclass(frozen=True)
class Scale:
    """The range of some values, and the transform that a model must see them through, if any."""

    limits: tuple[float, float] = (-np.inf, np.inf)
    link: Logarithm | None = None

    @classmethod
    def of(cls, outcome: Outcome, direction: int, origin: float = 0.0) -> Self:
        """For `origin` plus `direction` times the outcome."""
        low, high = sorted(origin + direction * end for end in outcome.limits)
        kind = Probit if outcome.type == "binary" else Logarithm if outcome.log else None
        return cls((low, high), kind and kind((-np.inf, np.inf), 1.0, direction=direction, origin=origin))

    @property
    def is_binary(self) -> bool:
        return isinstance(self.link, Probit)

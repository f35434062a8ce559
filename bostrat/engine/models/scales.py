"""What is declared of an outcome, for values that are the outcome times ±1, plus a constant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special, stats

from bostrat.engine.models.transforms import OutcomeTransform
from bostrat.problem import Outcome, Problem, Trial
from bostrat.problem.constraints import Constraint
from bostrat.problem.expression import Array

_SIDES = {"<": -1, None: 0, ">": 1}
TYPICAL_PROBIT = 3.0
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

    def standardised(self, values: Array) -> Probit:
        """Not by the results, which may all be passes."""
        return replace(self, scale=TYPICAL_PROBIT)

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


def sides_of(problem: Problem, trials: Sequence[Trial], name: str, values: Array) -> Array:
    """A result on an end of its outcome's range is a bound too: it might have gone further if it could."""
    low, high = problem.all_outcomes[name].limits
    if problem.all_outcomes[name].type == "binary":
        return np.where(values > 0.5, 1, -1)
    told = np.array([_SIDES[trial.censored.get(name)] for trial in trials], dtype=int)
    return np.where(told, told, 1 * (values >= high) - (values <= low))


def residual_scale(
    problem: Problem, trials: Sequence[Trial], requirement: Constraint, columns: dict[str, Array]
) -> tuple[Scale, Array]:
    """A limit on one outcome has its scale. Any residual is a bound if all the bounds in it agree."""
    residual, (left, right) = requirement.residual, requirement.condition.operands
    assert residual is not None
    for own, other, direction in ((left, right, 1), (right, left, -1)):
        if own.operation == "name" and not other.names:
            scale = Scale.of(problem.all_outcomes[own.value], direction, -direction * float(other({})))
            return scale, direction * sides_of(problem, trials, own.value, columns[own.value])
    pushes = [np.zeros(len(trials))]
    for name in (name for name in requirement.names if name in problem.all_outcomes):
        if problem.all_outcomes[name].type != "binary":
            nudge = 1e-6 * sides_of(problem, trials, name, columns[name]) * (np.abs(columns[name]) + 1e-6)
            pushes.append(
                np.nan_to_num(residual(columns | {name: columns[name] + nudge}) - residual(columns))
            )
    return Scale(), np.sign(pushes).max(axis=0) + np.sign(pushes).min(axis=0)

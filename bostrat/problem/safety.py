"""Limits that no trial may break, and what is assumed in order to keep them. See docs/safety.md."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from bostrat.errors import SpecError, remedy
from bostrat.problem.constraints import Constraint
from bostrat.problem.expression import Array
from bostrat.problem.parameters import BaseParameter, Categorical, Integer, Ordinal, Params, Real
from bostrat.problem.space import Space
from bostrat.spec import Number, Spec, located

_UNRELATED = 30
"""Lengthscales between any two categories: that one is safe says nothing about another."""

Positive = Annotated[Number, Field(gt=0)]


class Prior(Spec):
    """The GP prior of one outcome. It is never fitted, as that would void the guarantee."""

    deviation: Positive
    lengthscale: Positive | dict[str, Positive]
    """In each parameter's units: factors of ten on a log scale, and places in an ordinal's list."""
    mean: Number | None = None
    """By default the outcome's limit, so that nothing counts as safe without evidence."""
    kernel: Literal["matern52", "rbf"] = "matern52"

    def unit_lengthscales(self, space: Space) -> Array:
        """One per column of the unit cube."""
        spans = dict(_spans(space))
        if not isinstance(given := self.lengthscale, dict):
            given = dict.fromkeys(spans, given)
        if unknown := [name for name in given if name not in space.parameters]:
            raise SpecError(f"unknown parameter; {remedy(unknown[0], spans)}", ("lengthscale", unknown[0]))
        lengthscales = np.ones(space.width)
        for name, parameter in space.parameters.items():
            if name in spans and name in given:
                lengthscales[space.blocks[name]] = given[name] / spans[name]
            elif name in spans and name in space.free:
                raise SpecError(f"{name!r} needs one too", ("lengthscale",))
            else:
                lengthscales[space.blocks[name]] = _closest_levels(parameter) / _UNRELATED
        return lengthscales


class Safety(Spec):
    start: tuple[Params, ...]
    """Settings that are known to be safe."""
    prior: dict[str, Prior]
    risk: Number = Field(1e-3, ge=1e-12, lt=0.5)
    """The largest chance, under the prior, that any one trial breaks a limit."""

    def starts(self, space: Space) -> list[Params]:
        with located("start"):
            rows = space.accept_rows(self.start)
            for position, violation in enumerate(space.violations(rows, on_grid=True)):
                if violation or not space.admits([rows[position]])[0]:
                    raise SpecError(violation or "it is not among the candidates", (position,))
        return rows


class Limit(NamedTuple):
    """`side` · (outcome − `threshold`) must not be negative."""

    outcome: str
    side: int
    threshold: float

    def excess(self, values: Mapping[str, float]) -> float:
        """How far a result is past this limit; not above 0 if it keeps to it, or does not say."""
        return self.side * (self.threshold - values.get(self.outcome, self.threshold))


def read_limits(requirements: Sequence[Constraint]) -> list[Limit]:
    limits = []
    for requirement in requirements:
        low, high = requirement.condition.operands
        outcome, bound, side = (high, low, 1) if high.names else (low, high, -1)
        if outcome.operation != "name" or bound.names:
            raise SpecError(f"a safety limit compares one outcome with a number, unlike {requirement.text!r}")
        limits.append(Limit(outcome.value, side, float(bound({}))))
    if not limits:
        raise SpecError("safety needs limits, such as 'temperature <= 80'")
    return limits


def _closest_levels(parameter: BaseParameter) -> float:
    """In the unit cube. A fixed number that other results differ from counts as a fine grid."""
    scale = parameter.unfixed
    if not isinstance(scale, Categorical):
        return 0.03
    rows = scale.encode(scale.values)
    squared = (norms := (rows**2).sum(axis=1)) + norms[:, None] - 2 * rows @ rows.T
    return float(np.sqrt(squared[squared > 1e-12].min(initial=1)))


def _spans(space: Space) -> Iterator[tuple[str, float]]:
    """The extent of each ordered column, in the units of its lengthscale."""
    for name, parameter in space.parameters.items():
        scale = parameter.unfixed
        if isinstance(scale, Real | Integer):
            low, high = scale.bounds
            yield name, math.log10(high / low) if scale.log else high - low
        elif isinstance(scale, Ordinal) and len(scale.values) > 1:
            yield name, len(scale.values) - 1

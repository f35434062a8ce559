"""Optuna's distributions as bostrat's parameters. A category is known by its position among the choices."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bostrat.errors import SpecError
from bostrat.problem import Categorical, Integer, Ordinal, Real
from bostrat.spec import located

Range = FloatDistribution | IntDistribution
Point = dict[str, float]
"""Settings by name, as Optuna stores them: numbers, and positions for categories."""


@dataclass(frozen=True)
class Axis:
    name: str
    distribution: BaseDistribution

    @cached_property
    def parameter(self) -> Real | Integer | Categorical:
        given = self.distribution
        with located(self.name):
            if isinstance(given, CategoricalDistribution):
                # Optuna stores equal choices, such as 1 and True, as the first of them.
                return Categorical(values=tuple(dict.fromkeys(map(given.to_internal_repr, given.choices))))
            if not isinstance(given, Range):
                raise SpecError(f"expected a float, int or categorical distribution, got {given!r}")
            fields: dict[str, Any] = {"bounds": (given.low, given.high), "log": given.log}
            with suppress(SpecError):  # a grid too fine to tell from a line is modelled as one
                return (Integer if isinstance(given, IntDistribution) else Real)(**fields, step=given.step)
            return Real(**fields)

    @property
    def middle(self) -> float:
        value: float = self.parameter.decode(np.array([[0.5]]))[0]
        return value

    def held_at(self, value: float) -> Real | Integer | Ordinal:
        """A fidelity is what the engine holds at one value while it learns from results at the others."""
        parameter = self.parameter
        if isinstance(parameter, Categorical):
            return Ordinal(values=parameter.values, fidelity=value)
        return type(parameter).from_dict({**parameter.to_dict(), "fidelity": parameter.nearest(value)})

    def read(self, settings: Mapping[str, Any]) -> float | None:
        """`None` for a value that is absent, or has no place on this axis. It may lie outside the range."""
        try:
            number = self.distribution.to_internal_repr(settings[self.name])
        except KeyError, ValueError:
            return None
        return number if math.isfinite(number) else None

    def external(self, value: float) -> Any:
        if isinstance(given := self.distribution, IntDistribution):
            return min(given.low + round((value - given.low) / given.step) * given.step, given.high)
        return given.to_external_repr(value)


def hull(distributions: Sequence[BaseDistribution]) -> BaseDistribution:
    """The first distribution, widened to cover the others that lie on its grid."""
    if not isinstance(first := distributions[0], Range):
        return first
    alike = [
        each
        for each in distributions
        if isinstance(each, Range)
        and (type(each), each.log, each.step) == (type(first), first.log, first.step)
        and (first.step is None or (each.low - first.low) % first.step == 0)
    ]
    fields: dict[str, Any] = {"log": first.log, "step": first.step}
    return type(first)(min(each.low for each in alike), max(each.high for each in alike), **fields)  # type: ignore[arg-type]

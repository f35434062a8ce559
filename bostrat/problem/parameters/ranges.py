"""Numbers between two bounds."""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bostrat.errors import SpecError
from bostrat.problem.expression import Array
from bostrat.problem.parameters.base import NEARLY, BaseParameter
from bostrat.problem.values import finite
from bostrat.spec import Number, Whole, located

_MAX_LEVELS = 2**48
"""Past this, floats cannot tell a grid's neighbours apart."""


class _Range(BaseParameter):
    bounds: tuple[Number, Number]
    log: bool = False
    step: float | None
    fidelity: Number | None = None

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        with located("bounds"):
            low, high = map(finite, self.bounds)
            if low >= high:
                hint = "use {type: fixed} for one value" if low == high else "swap them"
                raise SpecError(f"the lower bound {low:g} must be below the upper bound {high:g}; {hint}")
            if self.log and low <= 0:
                raise SpecError(f"a log scale needs positive bounds, got {low:g}; raise it or drop log")
            if self._ends[0] == self._ends[1]:
                raise SpecError("the bounds are too close for a log scale; drop log")
        if self.size == 1:
            raise SpecError(f"a step of {self.step:g} leaves one value in the bounds; lower it", ("step",))
        if self.step and max(-low, high) / self.step > _MAX_LEVELS:
            raise SpecError(f"steps of {self.step:g} are too fine for bounds this large", ("step",))
        return self

    @cached_property
    def size(self) -> int | None:
        if self.step is None:
            return None
        low, high, step = (Decimal(repr(number)) for number in (*self.bounds, self.step))
        return math.floor((high - low) / step + Decimal(NEARLY)) + 1

    def accept(self, value: Any) -> Any:
        if type(value) is float and self.step is None and self.bounds[0] <= value <= self.bounds[1]:
            return value  # nearly every cell of a large record
        if (number := finite(value)) <= 0 and self.log:
            raise SpecError(f"a log scale needs a positive value, got {number:g}")
        if self.contains(number) and (self.step is None or round(number, self._decimals) == number):
            return number
        scale = self.step or (number if self.log else self.bounds[1] - self.bounds[0])
        nearest = float(self.nearest(number))
        return nearest if abs(nearest - number) <= NEARLY * scale else number

    def contains(self, value: Any) -> bool:
        return bool(self.bounds[0] <= value <= self.bounds[1])

    def offers(self, value: Any) -> bool:
        if self.step is None or not self.contains(value):
            return self.contains(value)
        return bool(self._on_grid(np.rint((value - self.bounds[0]) / self.step)) == value)

    def encode(self, values: Sequence[Any] | Array) -> Array:
        low, high = self._ends
        return np.asarray((self._transform(np.asarray(values, dtype=float)) - low) / (high - low))[:, None]

    def relaxed(self, block: Array) -> Array:
        low, high = self._ends
        return self._untransform(low + block[:, 0] * (high - low))

    def column(self, block: Array) -> Array:
        (low, high), values = self.bounds, self.relaxed(block)
        if self.step is not None:
            return self._on_grid(np.rint((values - low) / self.step))
        if not self.log:
            values = np.where(np.abs(values) < 1e-15 * (high - low), 0.0, values)
        return np.where(block[:, 0] <= 0, low, np.where(block[:, 0] >= 1, high, values.clip(low, high)))

    def decode(self, block: Array) -> list[Any]:
        return list(self.column(block).tolist())

    def at(self, quantiles: Array) -> Array:
        if self.step is None:
            return quantiles[:, None]
        # The end values get a whole step's share, as the inner ones do.
        low, top = self.bounds[0], self._on_grid(np.array(np.inf))
        bottom = max(low - self.step / 2, low / 2 if self.log else -np.inf)
        start, end = self._transform(np.array([bottom, top + self.step / 2]))
        values = self._untransform(start + quantiles * (end - start))
        return self.encode(self._on_grid(np.rint((values - low) / self.step)))

    def levels(self, positions: Array | None = None) -> Array:
        return self.encode(self._on_grid(np.arange(self.size or 0) if positions is None else positions))

    def position(self, block: Array) -> Array:
        assert self.step is not None
        return np.asarray(np.rint((self.column(block) - self.bounds[0]) / self.step).astype(int))

    def _on_grid(self, indices: Array) -> Array:
        assert self.step is not None and self.size is not None
        values = self.bounds[0] + np.minimum(np.maximum(indices, 0), self.size - 1) * self.step
        if self._decimals <= 22:  # larger powers of ten are not exact
            values = np.round(values, self._decimals)
        return np.asarray(values.clip(*self.bounds) + 0.0)  # + 0.0 turns -0.0 into 0.0

    @cached_property
    def _decimals(self) -> int:
        """Grid values are rounded as they were typed: 0.15, not 0.15000000000000002."""
        typed = (Decimal(repr(number)) for number in (self.bounds[0], self.step))
        return max(0, *(-int(number.as_tuple().exponent) for number in typed))

    @cached_property
    def _ends(self) -> tuple[float, float]:
        low, high = self._transform(np.array(self.bounds, dtype=float))
        return float(low), float(high)

    def _transform(self, values: Array) -> Array:
        return np.log(values) if self.log else values

    def _untransform(self, values: Array) -> Array:
        return np.exp(values) if self.log else values


class Real(_Range):
    """A number between two bounds.

    Attributes:
        bounds: The lowest and the highest value.
        log: Whether to search on a logarithmic scale, which needs positive bounds.
        step: The spacing of a grid that starts at the lower bound. Without it, any number may be suggested.
        fidelity: Marks the parameter as a fidelity, and gives the value that counts.
        tolerance: The standard deviation with which it can be held, in its own units.
        when: It exists only where this holds, as in `{optimizer: sgd}` or `layers >= 2`.
        shared: Whether every point of one batch has the same value.
        default: Its usual value, which the first trial has.
        confidence: How far the search leans towards the default. It is `medium` unless it is given.
        context: Whether it is given or observed, and never chosen.
    """

    type: Literal["real"] = "real"
    step: Number | None = Field(None, gt=0)
    tolerance: Number | None = Field(None, gt=0)


class Integer(_Range):
    """A whole number between two bounds.

    Attributes:
        bounds: The lowest and the highest value, both included.
        log: Whether to search on a logarithmic scale, which needs positive bounds.
        step: The spacing of the values, counted from the lower bound.
        fidelity: Marks the parameter as a fidelity, and gives the value that counts.
        when: It exists only where this holds, as in `{optimizer: sgd}` or `layers >= 2`.
        shared: Whether every point of one batch has the same value.
        default: Its usual value, which the first trial has.
        confidence: How far the search leans towards the default. It is `medium` unless it is given.
        context: Whether it is given or observed, and never chosen.
    """

    type: Literal["integer"] = "integer"
    bounds: tuple[Whole, Whole]
    step: Whole = Field(1, gt=0)
    fidelity: Whole | None = None

    def accept(self, value: Any) -> Any:
        if not (number := super().accept(value)).is_integer():
            raise SpecError(f"expected a whole number, got {number!r}")
        return int(number)

    def decode(self, block: Array) -> list[Any]:
        return [int(value) for value in self.column(block)]

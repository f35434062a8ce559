"""Values from a list, with or without an order."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bostrat.errors import SpecError, remedy
from bostrat.problem.expression import Array
from bostrat.problem.parameters.base import NEARLY, BaseParameter
from bostrat.problem.values import Value, finite, hashable, in_expression, plain, scalar


class Listed(BaseParameter):
    """The base of the types that list their values."""

    values: tuple[Value, ...] = Field(min_length=1)
    retired: tuple[Value, ...] = ()

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        for position, value in enumerate(self.values):
            if self._positions[hashable(value)] != position:
                raise SpecError(f"{value!r} is listed twice", ("values",))
        if unknown := [value for value in self.retired if not self.knows(value)]:
            raise SpecError(f"{unknown[0]!r} must be among `values` too", ("retired",))
        if not self.offered:
            raise SpecError("every value is retired; keep at least one", ("retired",))
        return self

    @cached_property
    def offered(self) -> tuple[Any, ...]:
        """The values that may be suggested."""
        retired = set(map(hashable, self.retired))
        return tuple(value for value in self.values if hashable(value) not in retired)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {hashable(value): position for position, value in enumerate(self.values)}

    @cached_property
    def _spellings(self) -> dict[str, Any]:
        """A table of mixed types turns 8 into "8", and one of digits turns "8" into 8. A list is text."""
        lists = [value for value in self.values if isinstance(value, list)]
        texts = {_squeezed(write(value)): value for value in lists for write in (str, in_expression)}
        return texts | {str(value): value for value in self.values}

    @property
    def size(self) -> int:
        return len(self.offered)

    @cached_property
    def text_levels(self) -> tuple[Any, ...] | None:
        numeric = all(isinstance(value, int | float) for value in self.values)
        return None if numeric else tuple(map(in_expression, self.values))

    def accept(self, value: Any) -> Any:
        if (position := self._positions.get(hashable(value := plain(value)))) is not None:
            return self.values[position]
        for spelling in (str(value), _squeezed(str(value))):
            if spelling in self._spellings:
                return self._spellings[spelling]
        raise SpecError(f"{value!r} is not one of the values; {remedy(value, self.values)}")

    def contains(self, value: Any) -> bool:
        return self.knows(value) and value not in self.retired

    def knows(self, value: Any) -> bool:
        return hashable(value) in self._positions

    def encode(self, values: Sequence[Any] | Array) -> Array:
        return self._features[[self._positions[hashable(value)] for value in values]]

    def decode(self, block: Array) -> list[Any]:
        return [self.offered[position] for position in self.position(block)]

    def column(self, block: Array) -> Array:
        return np.asarray(self._column[self.position(block)])

    @cached_property
    def _column(self) -> Array:
        return np.array(list(map(in_expression, self.offered)), dtype=object if self.text_levels else float)

    def levels(self, positions: Array | None = None) -> Array:
        return self._levels if positions is None else self._levels[positions]

    @cached_property
    def _levels(self) -> Array:
        return self.encode(self.offered) if self.retired else self._features

    def snap(self, block: Array) -> Array:
        return self.levels(self.position(block))

    def at(self, quantiles: Array) -> Array:
        return self.levels((quantiles * self.size).astype(int).clip(0, self.size - 1))

    def position(self, block: Array) -> Array:
        levels = self.levels()
        return np.asarray((2 * block @ levels.T - (levels**2).sum(axis=1)).argmax(axis=1))

    @cached_property
    @abstractmethod
    def _features(self) -> Array:
        """The block of all values, retired ones included."""


def _squeezed(text: str) -> str:
    """The text of a list, without the spaces after its commas."""
    return text.replace(", ", ",") if text.startswith("[") else text


class Ordinal(Listed):
    """One of a list of values with an order, which are modelled as evenly spaced.

    Attributes:
        values: The values in their order: text, numbers, booleans, null or lists.
        retired: Those of `values` that earlier results may have, but that are no longer suggested.
        fidelity: Marks the parameter as a fidelity, and gives the value that counts.
        when: It exists only where this holds, as in `{optimizer: sgd}` or `layers >= 2`.
        shared: Whether every point of one batch has the same value.
        default: Its usual value, which the first trial has.
        confidence: How far the search leans towards the default. It is `medium` unless it is given.
        context: Whether it is given or observed, and never chosen.
    """

    type: Literal["ordinal"] = "ordinal"
    fidelity: Value = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not self.text_levels and sorted(self.values) not in (list(self.values), list(self.values[::-1])):
            raise SpecError(f"the numbers are out of order; write {sorted(self.values)}", ("values",))
        return self

    def accept(self, value: Any) -> Any:
        if self.text_levels or len(self.values) == 1 or self.knows(scalar(value)):
            return super().accept(value)
        nearest = self.nearest(number := finite(value))
        return nearest if math.isclose(nearest, number, rel_tol=NEARLY) else number

    def encode(self, values: Sequence[Any] | Array) -> Array:
        if self.text_levels or len(self.values) == 1:
            return super().encode(values)
        # Earlier results may lie between or beyond the listed numbers.
        known, given = np.array(self.values, dtype=float), np.asarray(values, dtype=float)
        direction = np.sign(known[-1] - known[0])
        right = np.searchsorted(known * direction, given * direction, side="right")
        left = (right - 1).clip(0, len(known) - 2)
        position = left + (given - known[left]) / (known[left + 1] - known[left])
        return np.asarray(position[:, None] / (len(known) - 1))

    def relaxed(self, block: Array) -> Array:
        if self.text_levels:
            return self.column(block)
        return np.asarray(np.interp(block[:, 0], self._features[:, 0], self.values))

    @cached_property
    def _features(self) -> Array:
        return np.arange(len(self.values))[:, None] / max(len(self.values) - 1, 1)

    def position(self, block: Array) -> Array:
        if self.retired:
            return super().position(block)
        return np.asarray(np.rint(block[:, 0].clip(0, 1) * (self.size - 1)).astype(int))

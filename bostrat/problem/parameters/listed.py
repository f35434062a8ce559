"""Values from a list, with or without an order."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bostrat.errors import SpecError, remedy
from bostrat.limits import MAX_CATEGORIES
from bostrat.problem.expression import Array
from bostrat.problem.parameters.base import NEARLY, BaseParameter, Value, finite, scalar


class _Listed(BaseParameter):
    values: tuple[Value, ...] = Field(min_length=1)
    retired: tuple[Value, ...] = ()

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        for position, value in enumerate(self.values):
            if self._positions[value] != position:
                raise SpecError(f"{value!r} is listed twice", ("values",))
        if unknown := [value for value in self.retired if not self.knows(value)]:
            raise SpecError(f"{unknown[0]!r} must be among `values` too", ("retired",))
        if not self.offered:
            raise SpecError("every value is retired; keep at least one", ("retired",))
        return self

    @cached_property
    def offered(self) -> tuple[Any, ...]:
        """The values that may be suggested."""
        retired = set(self.retired)
        return tuple(value for value in self.values if value not in retired)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def _spellings(self) -> dict[str, Any]:
        """A table of mixed types turns 8 into "8", and one of digits turns "8" into 8."""
        return {str(value): value for value in self.values}

    @property
    def size(self) -> int:
        return len(self.offered)

    @cached_property
    def text_levels(self) -> tuple[Any, ...] | None:
        return None if all(isinstance(value, int | float) for value in self.values) else self.values

    def accept(self, value: Any) -> Any:
        if self.knows(value := scalar(value)):
            return self.values[self._positions[value]]
        if str(value) not in self._spellings:
            raise SpecError(f"{value!r} is not one of the values; {remedy(value, self.values)}")
        return self._spellings[str(value)]

    def contains(self, value: Any) -> bool:
        return self.knows(value) and value not in self.retired

    def knows(self, value: Any) -> bool:
        return value in self._positions

    def encode(self, values: Sequence[Any] | Array) -> Array:
        return self._features[[self._positions[value] for value in values]]

    def decode(self, block: Array) -> list[Any]:
        return [self.offered[position] for position in self.position(block)]

    def column(self, block: Array) -> Array:
        return np.asarray(self._column[self.position(block)])

    @cached_property
    def _column(self) -> Array:
        return np.array(self.offered, dtype=object if self.text_levels else float)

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


class Ordinal(_Listed):
    """One of a list of values with an order, which are modelled as evenly spaced.

    Attributes:
        values: The values in their order: text, numbers, booleans or null.
        retired: Those of `values` that earlier results may have, but that are no longer suggested.
        fidelity: Marks the parameter as a fidelity, and gives the value that counts.
        when: The parameter exists only where each named parameter has one of the given values.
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


class Categorical(_Listed):
    """One of a list of values without an order, which are modelled one-hot or by their descriptors.

    Attributes:
        values: The choices: text, numbers, booleans or null.
        retired: Those of `values` that earlier results may have, but that are no longer suggested.
        descriptors: For each descriptor, a number per value, in the order of `values` or keyed by value.
        when: The parameter exists only where each named parameter has one of the given values.
        shared: Whether every point of one batch has the same value.
        default: Its usual value, which the first trial has.
        confidence: How far the search leans towards the default. It is `medium` unless it is given.
        context: Whether it is given or observed, and never chosen.
    """

    type: Literal["categorical"] = "categorical"
    values: tuple[Value, ...] = Field(min_length=1, max_length=MAX_CATEGORIES)
    descriptors: dict[str, tuple[float, ...]] = {}

    @model_validator(mode="before")
    @classmethod
    def _order_descriptors(cls, data: Any) -> Any:
        if not (isinstance(data, Mapping) and isinstance(data.get("descriptors"), Mapping)):
            return data
        values, descriptors = data.get("values"), dict(data["descriptors"])
        for name, keyed in descriptors.items():
            if isinstance(keyed, Mapping) and isinstance(values, list | tuple):
                if missing := [value for value in values if scalar(value) not in keyed]:
                    raise SpecError(f"there is no number for {missing[0]!r}", ("descriptors", name))
                descriptors[name] = [keyed[value] for value in values]
        return {**data, "descriptors": descriptors}

    @model_validator(mode="after")
    def _check_descriptors(self) -> Self:
        for name, column in self.descriptors.items():
            if len(column) != len(self.values):
                message = f"needs {len(self.values)} numbers, one per value, got {len(column)}"
                raise SpecError(message, ("descriptors", name))
        if self.descriptors and (twins := self._twins()):
            first, *others = (" and ".join(map(repr, group)) for group in twins)
            also = "".join(f", as do {group}" for group in others)
            message = f"{first} have the same descriptors{also}; add one that tells them apart"
            raise SpecError(message, ("descriptors",))
        return self

    def _twins(self) -> list[list[Any]]:
        """Each group of values that the descriptors do not tell apart."""
        groups: dict[tuple[float, ...], list[Any]] = {}
        for value, features in zip(self.values, self._features.tolist(), strict=True):
            groups.setdefault(tuple(features), []).append(value)
        return [group for group in groups.values() if len(group) > 1]

    @property
    def width(self) -> int:
        return len(self.descriptors) or len(self.values)

    @cached_property
    def _features(self) -> Array:
        if not self.descriptors:
            return np.eye(len(self.values))
        table = np.array(list(self.descriptors.values())).T
        spread = np.ptp(table, axis=0)
        return np.asarray((table - table.min(axis=0)) / np.where(spread > 0, spread, 1))

    def position(self, block: Array) -> Array:
        if self.descriptors or self.retired:
            return super().position(block)
        return np.asarray(block.argmax(axis=1))

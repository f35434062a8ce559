"""The inputs of a task, and their coordinates in the unit cube."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Value = Any  # a number, or a category's name


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False
    integer: bool = False

    width = 1  # coordinates

    @property
    def spec(self) -> dict[str, Any]:
        """The parameter as bostrat takes it."""
        kind = "integer" if self.integer else "real"
        return {"type": kind, "bounds": [self.low, self.high], "log": self.log}

    def encode(self, value: Value) -> list[float]:
        low, high = self._ends
        return [((math.log(value) if self.log else value) - low) / (high - low)]

    def decode(self, unit: Sequence[float]) -> Value:
        low, high = self._ends
        value = low + unit[0] * (high - low)
        value = min(max(math.exp(value) if self.log else value, self.low), self.high)
        return round(value) if self.integer else value

    @property
    def _ends(self) -> tuple[float, float]:
        margin = 0.5 if self.integer else 0.0  # so that rounding gives the end values a full share
        low, high = self.low - margin, self.high + margin
        return (math.log(low), math.log(high)) if self.log else (low, high)


@dataclass(frozen=True)
class Levels:
    """Numbers in increasing order."""

    values: tuple[float, ...]

    width = 1

    @property
    def spec(self) -> dict[str, Any]:
        return {"type": "ordinal", "values": list(self.values)}

    @property
    def positions(self) -> Range:
        return Range(0, len(self.values) - 1, integer=True)

    def encode(self, value: Value) -> list[float]:
        return self.positions.encode(self.values.index(value))

    def decode(self, unit: Sequence[float]) -> Value:
        return self.values[self.positions.decode(unit)]


@dataclass(frozen=True)
class Categories:
    values: tuple[str, ...]
    smiles: bool = False  # the names are molecules, which BayBE turns into descriptors

    @property
    def width(self) -> int:
        return len(self.values)

    @property
    def spec(self) -> dict[str, Any]:
        return {"type": "categorical", "values": list(self.values)}

    def encode(self, value: Value) -> list[float]:
        return [float(value == each) for each in self.values]

    def decode(self, unit: Sequence[float]) -> Value:
        return self.values[np.argmax(unit)]


Parameter = Range | Levels | Categories

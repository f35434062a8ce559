"""What every parameter type does, and the values that users may give."""

import math
import numbers
import reprlib
from abc import abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from bostrat.errors import SpecError
from bostrat.problem.expression import Array
from bostrat.spec import Spec

NEARLY = 1e-9
"""A value this close to a bound or level, as a share of the range or step, differs only by rounding."""


def scalar(value: Any) -> Any:
    """`value` as a type that JSON keeps exactly."""
    value = _plain(value)
    if not (
        value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    ):
        raise SpecError(f"{reprlib.repr(value)} is not text, a finite number, true, false or null")
    return value.value if isinstance(value, Enum) else value


def is_number(value: Any) -> bool:
    return isinstance(value, float | numbers.Real | Decimal) and not isinstance(value, bool)


def _plain(value: Any) -> Any:
    if isinstance(value, np.floating):
        return float(str(value))  # a float32 0.1 means 0.1, not 0.10000000149
    return value.item() if isinstance(value, np.generic) else value


def finite(value: Any) -> float:
    if type(value) not in (float, int):
        value = _plain(value)
        value = float(value) if is_number(value) else value
    if type(value) not in (float, int) or not abs(value) < 1e300:
        raise SpecError(f"expected a finite number, got {reprlib.repr(value)}")
    return float(value)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | range | np.ndarray) else [value]


Value = Annotated[Any, BeforeValidator(scalar)]
Params = dict[str, Any]


class BaseParameter(Spec):
    when: dict[str, Annotated[tuple[Value, ...], BeforeValidator(_listed), Field(min_length=1)]] = {}
    """The parameter exists only where each named parameter has one of the given values."""
    shared: bool = False
    """Every point of one batch has the same value."""

    @property
    def width(self) -> int:
        return 1

    @property
    def text_levels(self) -> tuple[Any, ...] | None:
        """The values, if any of them is not a number."""
        return None

    @property
    @abstractmethod
    def size(self) -> int | None:
        """The number of values; `None` if continuous."""

    @abstractmethod
    def accept(self, value: Any) -> Any:
        """A value from the user in its canonical form. It may lie outside the bounds."""

    @abstractmethod
    def contains(self, value: Any) -> bool:
        """Whether an accepted value lies within the bounds, or is listed."""

    @abstractmethod
    def encode(self, values: Sequence[Any] | Array) -> Array:
        """`n` values to an `n × width` block."""

    @abstractmethod
    def decode(self, block: Array) -> list[Any]:
        """The allowed value nearest to each row of `block`."""

    @abstractmethod
    def at(self, quantiles: Array) -> Array:
        """The block of the values at these quantiles of a uniform draw."""

    @abstractmethod
    def levels(self, positions: Array | None = None) -> Array:
        """The block of all values, or of those at `positions`."""

    @abstractmethod
    def position(self, block: Array) -> Array:
        """For each row, the position of the closest level."""

    def column(self, block: Array) -> Array:
        """The decoded values as an array for expressions."""
        return np.array(self.decode(block), dtype=object if self.text_levels else float)

    def relaxed(self, block: Array) -> Array:
        """As `column`, but continuous between levels that have an order."""
        return self.column(block)

    def snap(self, block: Array) -> Array:
        return self.encode(self.column(block))

    def nearest(self, value: Any) -> Any:
        """The value closest to an accepted one that could be suggested."""
        with np.errstate(all="ignore"):
            return self.decode(self.encode([value]).clip(0, 1))[0]

    def offers(self, value: Any) -> bool:
        """Whether an accepted value could be suggested."""
        return self.contains(value)

    def knows(self, value: Any) -> bool:
        """Whether an accepted value could be suggested, now or before an amendment."""
        return self.offers(value)

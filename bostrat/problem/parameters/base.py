"""What every parameter type does."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import MISSING, field_validator

from bostrat.problem.expression import Array
from bostrat.problem.parameters.when import When
from bostrat.problem.values import in_expression, plain
from bostrat.spec import Spec

NEARLY = 1e-9
"""A value this close to a bound or level, as a share of the range or step, differs only by rounding."""


class BaseParameter(Spec):
    """The base of the parameter types. A block is an `n × width` array of values in the unit cube."""

    ordered: ClassVar[bool] = True
    """Whether its values lie along one column, so that a search can slide between them."""

    when: When = {}
    shared: bool = False
    default: Any = MISSING
    confidence: Literal["none", "low", "medium", "high"] | None = None
    context: bool = False

    @field_validator("default")
    @classmethod
    def _check_default(cls, default: Any) -> Any:
        return default if default is MISSING else plain(default)

    @property
    def has_default(self) -> bool:
        """Whether a `default` is given. It may be null, where that is one of the values."""
        return self.default is not MISSING

    @property
    def unfixed(self) -> BaseParameter:
        """This parameter or, if it has been fixed, what it was before."""
        return self

    @property
    def middle(self) -> Any:
        """A middling value."""
        return self.decode(self.at(np.array([0.5])))[0]

    def declarations(self) -> list[str]:
        """Return what its type lets the model know of it, in words that follow its name."""
        return []

    @property
    def width(self) -> int:
        """How many columns of the unit cube the parameter takes."""
        return 1

    @property
    def text_levels(self) -> tuple[Any, ...] | None:
        """The values as expressions see them, if any of them is not a number, and otherwise `None`."""
        return None

    @property
    def spread(self) -> float:
        """The mean squared distance between the blocks of two random values. By default it is a range's."""
        return 1 / 6

    @property
    @abstractmethod
    def size(self) -> int | None:
        """The number of values, or `None` if the parameter is continuous."""

    @abstractmethod
    def accept(self, value: Any) -> Any:
        """Return a value in its canonical form, or raise a `SpecError` if it has none.

        Args:
            value: A value from the user. It may lie outside the bounds.
        """

    @abstractmethod
    def contains(self, value: Any) -> bool:
        """Return whether a value lies within the bounds, or is listed.

        Args:
            value: A value in the form that `accept` returns.
        """

    @abstractmethod
    def encode(self, values: Sequence[Any] | Array) -> Array:
        """Return the `n × width` block that encodes some values.

        Args:
            values: `n` values in the form that `accept` returns.
        """

    @abstractmethod
    def decode(self, block: Array) -> list[Any]:
        """Return the allowed value that is nearest to each row.

        Args:
            block: An `n × width` array of encoded values.
        """

    @abstractmethod
    def at(self, quantiles: Array) -> Array:
        """Return the block of the values at some quantiles of a uniform draw.

        Args:
            quantiles: `n` numbers from 0 to 1.
        """

    @abstractmethod
    def levels(self, positions: Array | None = None) -> Array:
        """Return the block of a discrete parameter's values.

        Args:
            positions: The indices of the values that are wanted. By default all are.
        """

    @abstractmethod
    def position(self, block: Array) -> Array:
        """Return the index of a discrete parameter's nearest value for each row.

        Args:
            block: An `n × width` array of encoded values.
        """

    def column(self, block: Array) -> Array:
        """Return the decoded values as an array for expressions.

        Args:
            block: An `n × width` array of encoded values.
        """
        if self.text_levels:
            return np.array(list(map(in_expression, self.decode(block))), dtype=object)
        return np.array(self.decode(block), dtype=float)

    def relaxed(self, block: Array) -> Array:
        """Return the values as `column` does, but continuous between levels that have an order.

        Args:
            block: An `n × width` array of encoded values.
        """
        return self.column(block)

    def snap(self, block: Array) -> Array:
        """Return the block with each row moved to the nearest allowed value.

        Args:
            block: An `n × width` array of encoded values.
        """
        return self.encode(self.column(block))

    def nearest(self, value: Any) -> Any:
        """Return the closest value that could be suggested.

        Args:
            value: A value in the form that `accept` returns.
        """
        with np.errstate(all="ignore"):
            return self.decode(self.encode([value]).clip(0, 1))[0]

    def offers(self, value: Any) -> bool:
        """Return whether a value could be suggested.

        Args:
            value: A value in the form that `accept` returns.
        """
        return self.contains(value)

    def knows(self, value: Any) -> bool:
        """Return whether a value could be suggested, now or before an amendment.

        Args:
            value: A value in the form that `accept` returns.
        """
        return self.offers(value)

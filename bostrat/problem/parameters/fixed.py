"""A parameter that does not vary."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bostrat.errors import SpecError
from bostrat.problem.expression import Array
from bostrat.problem.parameters.base import BaseParameter
from bostrat.problem.parameters.categorical import Categorical
from bostrat.problem.parameters.listed import Ordinal
from bostrat.problem.parameters.permutation import Permutation
from bostrat.problem.parameters.ranges import Integer, Real
from bostrat.problem.values import Value, in_expression, plain
from bostrat.spec import located


class Fixed(BaseParameter):
    """A parameter that has one value, which is passed to every evaluation.

    Attributes:
        value: The value: text, a number, a boolean, null or a list.
        was: A parameter of another type, on whose scale results at other values are modelled.
        when: It exists only where this holds, as in `{optimizer: sgd}` or `layers >= 2`.
        shared: Whether every point of one batch has the same value.
    """

    type: Literal["fixed"] = "fixed"
    value: Value
    was: (
        Annotated[Real | Integer | Ordinal | Categorical | Permutation, Field(discriminator="type")] | None
    ) = None

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.has_default or self.confidence or self.context:
            raise SpecError("a fixed parameter has only its `value`; remove default, confidence and context")
        if self.was:
            with located("was"):
                if not self.was.knows(self.was.accept(self.value)):
                    raise SpecError(f"it must include the value {self.value!r}")
        return self

    @property
    def unfixed(self) -> BaseParameter:
        return self.was or self

    @property
    def width(self) -> int:
        return self.was.width if self.was else 0

    @property
    def size(self) -> int:
        return 1

    @property
    def text_levels(self) -> tuple[Any, ...] | None:
        if self.was:
            return self.was.text_levels
        return None if isinstance(self.value, int | float) else (in_expression(self.value),)

    def accept(self, value: Any) -> Any:
        value = self.was.accept(value) if self.was else plain(value)
        return self.value if self.contains(value) or value == in_expression(self.value) else value

    def knows(self, value: Any) -> bool:
        return self.was is not None or self.contains(value)

    def contains(self, value: Any) -> bool:
        return bool(value == self.value)

    def encode(self, values: Sequence[Any] | Array) -> Array:
        return self.was.encode(values) if self.was else np.empty((len(values), 0))

    def decode(self, block: Array) -> list[Any]:
        return [self.value] * len(block)

    def at(self, quantiles: Array) -> Array:
        return self.levels().repeat(len(quantiles), axis=0)

    def snap(self, block: Array) -> Array:
        return self.levels().repeat(len(block), axis=0)

    def position(self, block: Array) -> Array:
        return np.zeros(len(block), dtype=int)

    def levels(self, positions: Array | None = None) -> Array:
        return self.encode([self.value] * (1 if positions is None else len(positions)))

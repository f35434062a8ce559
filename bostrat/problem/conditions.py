"""The values of a parent with which a conditional parameter is switched on."""

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from bostrat.errors import SpecError
from bostrat.problem.parameters import BaseParameter, Categorical, Fixed, Integer, Ordinal, Real
from bostrat.problem.values import finite

_SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "<=": operator.le,
    "≤": operator.le,
    ">=": operator.ge,
    "≥": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_SIGN = "|".join(_SIGNS)
_COMPARISON = re.compile(rf"\s*({_SIGN})\s*(.*?)\s*(?:\band\b(?=\s*(?:{_SIGN}))|\Z)", re.DOTALL)


class Condition:
    """What one parent's `entries` in a `when` allow. `value in condition` tells whether a value does."""

    def __init__(self, name: str, parent: BaseParameter, entries: Sequence[Any]) -> None:
        self._values: list[Any] = []
        self._ranges: list[list[tuple[str, float]]] = []
        """A number must pass every comparison of one of these."""
        scale = parent.unfixed
        if not _is_value(scale, entries[0]) and _is_value(scale, list(entries)):
            entries = [list(entries)]  # as in `hidden: [64, 64]`, where that list is a category
        for entry in entries:
            if isinstance(entry, str) and _COMPARISON.match(entry) and not _is_value(scale, entry):
                self._add_threshold(name, scale, _COMPARISON.findall(entry))
            elif parent.size is None:
                raise SpecError(f"a real is seldom exactly {entry!r}; write '>= {entry}', or give it a step")
            elif parent.knows(value := parent.accept(entry)):
                self._values.append(value)
            else:
                raise SpecError(f"{name} is never {value!r}")
        is_rescaled = isinstance(parent, Fixed) and parent.was  # by an amendment, or for one ask
        if not (is_rescaled or any(map(parent.knows, self._examples(parent)))):
            raise SpecError(f"{name} is never {' or '.join(map(str, entries))}; change this, or its range")

    def __contains__(self, value: Any) -> bool:
        if value in self._values:
            return True
        return any(
            isinstance(value, int | float) and all(_SIGNS[sign](value, limit) for sign, limit in comparisons)
            for comparisons in self._ranges
        )

    def can_hold(self, parent: BaseParameter) -> bool:
        """Whether it has a value that `parent`, as it may have been amended, allows."""
        return any(map(parent.contains, self._examples(parent)))

    def _add_threshold(self, name: str, scale: BaseParameter, comparisons: list[tuple[str, str]]) -> None:
        if not scale.text_levels:
            self._ranges.append([(sign, _number(text)) for sign, text in comparisons])
            return
        ranks = any(sign not in ("==", "!=") for sign, _ in comparisons)
        if not isinstance(scale, Ordinal if ranks else Ordinal | Categorical | Fixed):
            raise SpecError(f"the values of {name} have no order; list those that switch this on")
        values = (scale.value,) if isinstance(scale, Fixed) else scale.values
        limits = [(sign, _place(scale, values, text)) for sign, text in comparisons]
        self._values += [
            value for place, value in enumerate(values) if all(_SIGNS[sign](place, at) for sign, at in limits)
        ]

    def _examples(self, parent: BaseParameter) -> Iterator[Any]:
        """Values that meet it. If `parent` has any such value, one is among them."""
        yield from self._values
        if isinstance(parent, Real | Integer):
            low, high = parent.bounds
            limits = [min(max(limit, low), high) for each in self._ranges for _, limit in each]
            nearby = [
                parent.nearest(max(limit + side * parent.step, low))
                if parent.step
                else math.nextafter(limit, limit + side * (high - low))
                for limit in limits
                for side in (-1, 0, 1)
            ]
        else:
            nearby = [parent.value] if isinstance(parent, Fixed) else list(getattr(parent, "values", ()))
        yield from filter(self.__contains__, nearby)


def _is_value(parameter: BaseParameter, entry: Any) -> bool:
    """A listed value such as "<5" stays a value."""
    with suppress(SpecError):
        return bool(parameter.text_levels) and parameter.knows(parameter.accept(entry))
    return False


def _number(text: str) -> float:
    try:
        return finite(float(text))
    except ValueError:
        raise SpecError(f"a threshold needs a number, as in '>= 2' or '> 2 and <= 4'; got {text!r}") from None


def _place(scale: BaseParameter, values: Sequence[Any], text: str) -> int:
    """Where the value that `text` names, with or without quotes, stands among the `values`."""
    value = scale.accept(text if _is_value(scale, text) else text.strip("'\""))
    return values.index(value) if value in values else -1

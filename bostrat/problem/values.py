"""The values that a parameter may have: text, numbers, booleans, null, and lists of them."""

import json
import math
import numbers
import reprlib
from collections.abc import Hashable, Mapping
from copy import deepcopy
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from bostrat.errors import SpecError
from bostrat.limits import MAX_CONFIG_DEPTH

Params = dict[str, Any]
"""Settings by name. As a value may be a list, they are hashed by `settings` and copied by `copied`."""


def scalar(value: Any) -> Any:
    """`value` as a type that JSON keeps exactly."""
    value = _unboxed(value)
    if not (isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))):
        raise SpecError(f"{reprlib.repr(value)} is not text, a finite number, true, false or null")
    return value.value if isinstance(value, Enum) else value


def plain(value: Any) -> Any:
    """As `scalar`, where any sequence becomes a new list."""

    def visit(item: Any, depth: int) -> Any:
        if depth > MAX_CONFIG_DEPTH:
            raise SpecError(f"a list may be nested at most {MAX_CONFIG_DEPTH} deep")
        return [visit(each, depth + 1) for each in item] if is_sequence(item) else scalar(item)

    return visit(value, 0) if is_sequence(value) else scalar(value)


Value = Annotated[Any, BeforeValidator(plain)]


def is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple, range)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def is_number(value: Any) -> bool:
    return isinstance(value, float | numbers.Real | Decimal) and not isinstance(value, bool)


def finite(value: Any) -> float:
    if type(value) not in (float, int):
        value = _unboxed(value)
        value = float(value) if is_number(value) else value
    if type(value) not in (float, int) or not abs(value) < 1e300:
        raise SpecError(f"expected a finite number, got {reprlib.repr(value)}")
    return float(value)


def hashable(value: Any) -> Any:
    """Equal for equal values, and fit for a set or a dict's key."""
    return tuple(map(hashable, value)) if isinstance(value, list) else value


def settings(params: Mapping[str, Any]) -> frozenset[Hashable]:
    """Equal for equal settings, and hashable."""
    try:
        return frozenset(params.items())
    except TypeError:  # few have lists, and the others should not pay for them
        return frozenset((name, hashable(value)) for name, value in params.items())


def has_list(params: Params) -> bool:
    return list in map(type, params.values())


def copied(params: Params) -> Params:
    """Settings that their receiver may change, lists included."""
    return deepcopy(params) if has_list(params) else dict(params)


def in_expression(value: Any) -> Any:
    """An expression sees a list as its JSON text, such as '[64, 64]'."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def _unboxed(value: Any) -> Any:
    if isinstance(value, np.floating):
        return float(str(value))  # a float32 0.1 means 0.1, not 0.10000000149
    return value.item() if isinstance(value, np.generic) else value

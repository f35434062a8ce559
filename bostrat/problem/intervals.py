"""Interval arithmetic: bounds on an expression while some of its parameters are still open."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from bostrat.problem.expression import COMPARISONS, Columns, Expression

Interval = tuple[Any, Any]

_SLACK = 1e-9
"""Wider than the tolerance of any constraint, so that rounding never rules a point out."""
_RISING = ("sqrt", "exp", "log", "log2", "log10", "floor", "ceil")


def can_be(node: Expression, wanted: bool, columns: Columns, ranges: Mapping[str, Interval]) -> Any:
    """The rows in which `node` may be true, or may be false. It errs only by saying yes.

    Args:
        node: A comparison, or a number that counts as true unless it is 0.
        wanted: The truth value in question.
        columns: The values of the names that are decided.
        ranges: The least and greatest value of each of the others. Text has no entry.
    """
    if all(name in columns for name in node.names):
        return (node(columns) != 0) == wanted
    numeric = (name in ranges or (name in columns and columns[name].dtype != object) for name in node.names)
    if node.operation not in COMPARISONS or not all(numeric):
        return True
    left, right = node.operands
    with np.errstate(all="ignore"):
        low, high = _bounds(left - right, columns, ranges)
    if node.operation in ("<", "<="):
        # Failing is not the same as being greater, as an undefined side fails too.
        return low <= 0 if wanted else True
    return (low <= 0) & (high >= 0) if (node.operation == "==") == wanted else True


def _bounds(node: Expression, columns: Columns, ranges: Mapping[str, Interval]) -> Interval:
    if all(name in columns for name in node.names):
        low = high = node(columns)
    elif node.operation == "name":
        low, high = ranges[node.value]
    else:
        low, high = _combined(node.operation, [_bounds(each, columns, ranges) for each in node.operands])
    return np.fmax(low, -np.inf), np.fmin(high, np.inf)  # where it is undefined, nothing is known


def _combined(operation: str, operands: list[Interval]) -> Interval:
    lows, highs = zip(*operands, strict=True)
    low, high = operands[0]
    match operation:
        case "+":
            slack = _SLACK * sum(np.maximum(np.abs(low), np.abs(high)) for low, high in operands)
            return sum(lows) - slack, sum(highs) + slack
        case "-":
            return -high, -low
        case "*":
            return _hull(np.multiply, *operands)
        case "/":
            return _where_known((lows[1] > 0) | (highs[1] < 0), _hull(np.divide, *operands))
        case "**":
            return _where_known(low >= 0, _hull(np.power, *operands))
        case "%":
            return np.minimum(lows[1], 0), np.maximum(highs[1], 0)
        case "abs":
            return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
        case "min" | "max":
            pick = np.minimum if operation == "min" else np.maximum
            return functools.reduce(pick, lows), functools.reduce(pick, highs)
        case "nonzero":
            return sum((low > 0) | (high < 0) for low, high in operands), len(operands)
        case _ if operation in _RISING:
            return getattr(np, operation)(low), getattr(np, operation)(high)
    return -np.inf, np.inf


def _hull(operation: Any, left: Interval, right: Interval) -> Interval:
    """For an operation that is monotone in each operand."""
    corners = [operation(first, second) for first in left for second in right]
    return functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners)


def _where_known(known: Any, interval: Interval) -> Interval:
    return np.where(known, interval[0], -np.inf), np.where(known, interval[1], np.inf)

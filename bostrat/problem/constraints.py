"""A constraint as a residual that is at most zero, or zero, where the constraint holds."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from bostrat.errors import SpecError
from bostrat.problem.expression import COMPARISONS, ROUNDING, Array, Columns, Expression

EQUALITY_TOLERANCE = 1e-10
"""How far a suggestion may be from an equality, relative to the size of its terms."""


@dataclass(frozen=True)
class Constraint:
    """One comparison, or one piece of logic, from the user's `text`."""

    text: str
    condition: Expression
    alternatives: tuple[tuple[Constraint, ...], ...] = ()
    """For `p or q`, the constraints of each branch; one branch must hold."""
    may_lapse: bool = True
    """Whether it ceases to apply where its parameters are switched off. If not, they count as 0."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.condition.names

    @property
    def is_equality(self) -> bool:
        return self.condition.operation == "=="

    @property
    def is_strict(self) -> bool:
        return self.condition.operation == "<"

    @cached_property
    def is_periodic(self) -> bool:
        """Whether it takes a remainder, as a rule of divisibility does."""
        return any(node.operation == "%" for node in self.condition.walk())

    @cached_property
    def residual(self) -> Expression | None:
        """Left side minus right side; `None` for logic and text, which are only true or false."""
        if self.condition.operation not in ("<=", "<", "=="):
            return None
        left, right = self.condition.operands
        return left - right

    @cached_property
    def sparsity(self) -> tuple[tuple[str, ...], int] | None:
        """The names, and how many of them may be nonzero, if this reads `nonzero(a, b, …) <= k`."""
        if self.residual is None:
            return None
        count, limit = self.condition.operands
        if count.operation != "nonzero" or any(name.operation != "name" for name in count.operands):
            return None
        if limit.names or not math.isfinite(most := limit({})):
            return None
        return count.names, math.ceil(most) - 1 if self.is_strict else math.floor(most)

    def magnitude(self, columns: Columns) -> Array:
        """The size of each side, against which rounding is judged in any units."""
        assert self.residual is not None
        return np.asarray(self.residual.size(columns) / 2)

    def lapses(self, off: Columns) -> Any:
        """The rows to which this does not apply. `off` gives the rows in which each name is switched off."""
        return self.may_lapse & (_all_off(self.condition, off) | _lapses(self.condition, off))

    def allows(self, columns: Columns, off: Columns, equality_tolerance: float = EQUALITY_TOLERANCE) -> Array:
        """As `holds`, where a comparison that lapses is never the reason to refuse a row."""
        if off.keys().isdisjoint(self.names):
            return self.holds(columns, equality_tolerance)
        if self.residual is None:
            return self.may_hold(lambda leaf, wanted: (leaf(columns) != 0) == wanted, off)
        return np.asarray(self.holds(columns, equality_tolerance) | self.lapses(off))

    def may_hold(self, can_be: Callable[[Expression, bool], Any], off: Columns) -> Array:
        """Where this can be met, given where each operand of its logic `can_be` true, or false."""

        def visit(node: Expression, wanted: bool) -> Any:
            if node.operation == "not":
                return visit(node.operands[0], not wanted)
            if node.operation in ("and", "or"):
                join = np.logical_and if (node.operation == "and") == wanted else np.logical_or
                return reduce(join, (visit(operand, wanted) for operand in node.operands))
            return can_be(node, wanted) | _lapses(node, off)

        return np.asarray(visit(self.condition, True) | self.lapses(off))

    def holds(self, columns: Columns, equality_tolerance: float = EQUALITY_TOLERANCE) -> Array:
        if self.residual is None:
            return np.asarray(self.condition(columns) == 1)
        residual, magnitude = self.residual(columns), self.magnitude(columns)
        if self.is_equality:
            residual, slack = np.abs(residual), equality_tolerance * magnitude
        else:
            slack = ROUNDING * magnitude
        within = residual < -slack if self.is_strict else residual <= slack
        return np.asarray(within & np.isfinite(residual))


def _all_off(expression: Expression, off: Columns) -> Any:
    """Whether it has parameters, and every one of them is switched off."""
    return reduce(np.logical_and, (off.get(name, False) for name in expression.names), bool(expression.names))


def _lapses(node: Expression, off: Columns) -> Any:
    """Whether `node` is a comparison with one whole side switched off. Of `40 + coolant`, 40 remains."""
    if node.operation not in COMPARISONS:
        return False
    sides = [side for side in node.operands if not side.has_constant_term]
    return reduce(np.logical_or, (_all_off(side, off) for side in sides), False)


def constraints_in(
    text: str, expression: Expression, known: Mapping[str, tuple[Any, ...] | None]
) -> Iterator[Constraint]:
    """Those in the `expression` that a user wrote as `text`: two for `0 <= a + b <= 1`."""
    expression.check(known)
    for condition in _conjuncts(expression):
        if not condition.is_condition:
            raise SpecError(f"{text!r} is not a comparison; add <=, >= or ==")
        if not condition.names:
            raise SpecError(f"{text!r} compares constants only")
        yield _constraint(text, condition, known)


def _constraint(text: str, condition: Expression, known: Mapping[str, tuple[Any, ...] | None]) -> Constraint:
    if condition.operation == "or":
        branches = map(_conjuncts, condition.operands)
        alternatives = (tuple(_constraint(text, each, known) for each in branch) for branch in branches)
        return Constraint(text, condition, tuple(alternatives))
    if any(known[side.value] for side in condition.operands if side.operation == "name"):
        condition = Expression("and", (condition,))  # text has no residual, so it counts as logic
    return Constraint(text, condition)


def _conjuncts(expression: Expression) -> Iterator[Expression]:
    if expression.operation == "and":
        for operand in expression.operands:
            yield from _conjuncts(operand)
    else:
        yield expression

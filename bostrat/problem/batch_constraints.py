"""Limits on the totals of a batch, such as `sum(volume) <= 600`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bostrat.errors import SpecError
from bostrat.problem.constraints import EQUALITY_TOLERANCE, constraints_in
from bostrat.problem.expression import FUNCTIONS, ROUNDING, Array, Expression, parse
from bostrat.problem.parameters import Params
from bostrat.problem.space import Space

_TOTALS = ("sum", "mean")
_FORM = "write sums or means of the batch and a number, as in 'sum(volume) <= 600'"


@dataclass(frozen=True)
class BatchConstraint:
    """It holds where the `share`s of a batch's points add up to `comparison` 0."""

    text: str
    residual: Expression
    comparison: str

    def share(self, size: int) -> Expression:
        """What one point adds, in a batch of this `size`."""
        return _per_point(self.residual, size)

    def shares(self, space: Space, rows: Sequence[Params], size: int) -> Array:
        """That of each of `rows`."""
        share = self.share(size)
        return np.broadcast_to(share(space.gather(rows, share.names)), len(rows))

    def holds(self, space: Space, batch: Sequence[Params]) -> bool:
        """Whether a whole batch meets it, but for rounding."""
        share, total = self.share(len(batch)), self.shares(space, batch, len(batch)).sum()
        size = np.sum(share.size(space.gather(batch, share.names)))
        if self.comparison == "==":
            return bool(abs(total) <= EQUALITY_TOLERANCE * size)
        return bool(total < -ROUNDING * size if self.comparison == "<" else total <= ROUNDING * size)


def parse_batch_constraints(
    text: str, space: Space, formulas: Mapping[str, Expression]
) -> Iterator[BatchConstraint]:
    """Those in `text`, which may name the `formulas` of parameters."""
    expression = parse(text, (*FUNCTIONS, *_TOTALS)).substituted(formulas)
    for each in constraints_in(text, expression, space.text_levels):
        if each.residual is None:
            raise SpecError(f"{text!r} must use <=, >= or ==; {_FORM}")
        _per_point(each.residual, 1)
        yield BatchConstraint(text, each.residual, each.condition.operation)


def _per_point(node: Expression, size: int) -> Expression:
    """An expression that is linear in the totals is the mean of this one over the batch."""
    varying = [each for each in node.operands if each.names or _has_total(each)]
    if node.operation in _TOTALS:
        if len(node.operands) > 1 or _has_total(node.operands[0]):
            raise SpecError(f"{node.operation} takes one formula of one point; {_FORM}")
        factor = Expression("constant", value=float(size if node.operation == "sum" else 1))
        return Expression("*", (factor, *node.operands))
    if node.operation == "name":
        raise SpecError(f"{node.value!r} differs from point to point; {_FORM}, or move it to `constraints`")
    is_scaled = (node.operation, len(varying)) == ("*", 1) or (
        node.operation == "/" and varying == [node.operands[0]]
    )
    if varying and not (node.operation in ("+", "-") or is_scaled):
        raise SpecError(f"totals may only be added, or scaled by a number; {_FORM}")
    return replace(node, operands=tuple(_per_point(each, size) for each in node.operands))


def _has_total(node: Expression) -> bool:
    return any(each.operation in _TOTALS for each in node.walk())

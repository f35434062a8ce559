"""A complete search for allowed points: depth first, with interval bounds that cut off hopeless branches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bostrat.engine.domain import Box, Domain
from bostrat.limits import MAX_CATEGORIES
from bostrat.problem import Integer, Permutation, Real
from bostrat.problem.expression import Array
from bostrat.problem.intervals import Interval, can_be
from bostrat.problem.parameters import BaseParameter

MAX_EFFORT = 100_000
"""Effort counts each evaluation of a name in a constraint, on the rows of one node."""

_MAX_ROWS, _STACK_CELLS = 4096, 2_000_000
_PARTS = 32
"""A longer range is split into this many parts at a time."""


@dataclass(frozen=True)
class _Node:
    """Rows whose first `depth` parameters are decided, each with the levels that are left for the next."""

    depth: int
    X: Array
    first: Array
    last: Array

    def __getitem__(self, rows: Array | slice) -> _Node:
        return _Node(self.depth, self.X[rows], self.first[rows], self.last[rows])


def _is_long_order(parameter: BaseParameter) -> bool:
    return isinstance(parameter, Permutation) and parameter.size > MAX_CATEGORIES


class BacktrackingSearch:
    """The allowed combinations of levels in a box. Each iteration gives those found so far, and then more.

    Args:
        domain: The space, and the generator that orders the search. Reals and long orders are drawn.
        box: One box, whose columns are whole or held.
        effort: When to give up.
        switched_on: A conditional parameter that every row must have.
    """

    def __init__(
        self, domain: Domain, box: Box, effort: int = MAX_EFFORT, switched_on: str | None = None
    ) -> None:
        self.effort = effort
        """How much is left."""
        self._domain, self._space, self._box, self._switched_on = domain, domain.space, box, switched_on
        space = self._space
        self._open = [name for name in space.free if not box.fixed[space.blocks[name]].all()]
        bearing = space.with_switches([*space.constrained, *filter(None, [switched_on])])
        self._long_orders = [name for name in self._open if _is_long_order(space.parameters[name])]
        self._drawn = space.continuous | space.mask(self._long_orders)
        levelled = space.discrete.keys() - self._long_orders
        discrete = [name for name in space.parents_first if name in levelled and name in self._open]
        self._order = sorted(discrete, key=lambda name: name not in bearing)
        self._rows = min(_MAX_ROWS, _STACK_CELLS // (space.width * max(len(discrete), 1)))
        self._stack = [self._node(0, domain.draw(1, box))]
        self._found: list[Array] = []

    @property
    def is_complete(self) -> bool:
        """Whether every combination has been given or ruled out."""
        return not (self._stack or (self._long_orders and self._found))

    def __iter__(self) -> Iterator[Array]:
        yield from list(self._found)
        while self._stack and self.effort > 0:
            node = self._stack.pop()
            if node.depth < len(self._order):
                self._branch(node)
                continue
            reals = self._space.continuous
            X = np.where(self._drawn, self._domain.draw(len(node.X), self._box), node.X)
            if reals.any():
                X, allowed = self._domain.project_to_feasible(X, self._box.with_fixed_features(~reals, X))
                self.effort -= len(X) + 100 * len(self._space.constraints)
            else:
                allowed = self._space.feasible(X := self._space.snap(X))
            self._found.append(X[allowed])
            self.effort -= len(self._space.parameters) + len(X) // 10
            yield self._found[-1]

    def _node(self, depth: int, X: Array) -> _Node:
        first = last = np.zeros(len(X), dtype=int)
        if depth < len(self._order):
            name = self._order[depth]
            last = (self._space.parameters[name].size or 0) - 1 + first
            last = np.where(self._space.off(X).get(name, False), 0, last)
        return _Node(depth, X, first, last)

    def _branch(self, node: _Node) -> None:
        """Split the next parameter's levels, and keep the parts that may hold an allowed point."""
        name = self._order[node.depth]
        parameter, longest = self._space.parameters[name], int((node.last - node.first).max()) + 1
        parts = min(longest, _PARTS) if isinstance(parameter, Real | Integer) else longest
        if len(node.X) > (most := max(self._rows // parts, 1)):
            self._stack.append(node[most:])
            node = node[:most]
        edges = node.first[:, None] + (node.last - node.first + 1)[:, None] * np.arange(parts + 1) // parts
        first, last = edges[:, :-1].ravel(), edges[:, 1:].ravel() - 1
        node = _Node(node.depth, node.X.repeat(parts, axis=0), first, last)
        node = node[self._domain.rng.permutation(np.flatnonzero(node.first <= node.last))]
        node.X[:, self._space.blocks[name]] = parameter.levels(node.first)
        decided = parts == longest
        if len((node := node[self._is_possible(node, decided)]).X):
            self._stack.append(self._node(node.depth + 1, node.X) if decided else node)

    def _is_possible(self, node: _Node, decided: bool) -> Array:
        """Judged by the constraints that the latest parameter bears on."""
        space, name, X = self._space, self._order[node.depth], node.X
        undecided = set(self._open).difference(self._order[: node.depth + decided])
        constraints = [each for each in space.constraints if name in space.with_switches(each.names)]
        names = {each for constraint in constraints for each in constraint.names}
        off, possible = space.off(X), np.ones(len(X), dtype=bool)
        unsure = {each for each in off if not space.switches([each]).isdisjoint(undecided)}
        if self._switched_on is not None and self._switched_on not in unsure:
            possible &= ~off[self._switched_on]
        off |= dict.fromkeys(unsure, possible | True)
        ranges = {each: self._ranges[each] for each in names & (undecided | unsure) if each in self._ranges}
        if name in ranges and not decided:
            parameter = space.parameters[name]
            low, high = (parameter.column(parameter.levels(end)) for end in (node.first, node.last))
            ranges[name] = low, high
        for each in ranges.keys() & off.keys():
            least, most = ranges[each]  # a parameter that is switched off counts as 0
            least = np.where(off[each], np.minimum(least, 0), least)
            ranges[each] = least, np.where(off[each], np.maximum(most, 0), most)
        columns = space.columns(X, names - undecided - unsure)
        for constraint in constraints:
            if columns.keys() >= set(constraint.names):
                possible &= constraint.allows(columns, off)
            else:
                possible &= constraint.may_hold(partial(can_be, columns=columns, ranges=ranges), off)
        self.effort -= 1 + X.size // 10_000 + sum(len(each.names) for each in constraints)
        return possible

    @cached_property
    def _ranges(self) -> dict[str, Interval]:
        """The least and greatest value of each constrained number."""
        ranges: dict[str, Interval] = {}
        for name in self._space.constrained:
            parameter = self._space.parameters[name]
            if isinstance(parameter, Real | Integer):
                ranges[name] = parameter.bounds
            elif not parameter.text_levels:
                values = parameter.column(parameter.levels())
                ranges[name] = values.min(), values.max()
        return ranges

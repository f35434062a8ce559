"""The search space: users' settings to rows `X` of the unit cube and back, and which are allowed."""

import graphlib
import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from bostrat.errors import SpecError, remedy
from bostrat.problem.conditions import Condition
from bostrat.problem.constraints import EQUALITY_TOLERANCE, Constraint, constraints_in
from bostrat.problem.expression import Array, Columns, Expression, parse
from bostrat.problem.parameters import BaseParameter, Fixed, Integer, Params, Real, hashable, settings
from bostrat.problem.rows import Row, is_blank
from bostrat.problem.values import has_list, in_expression
from bostrat.spec import located

TABLE_ROUNDING = 0.02
"""How far an earlier result may be from an equality of reals: fractions that sum to 0.99 are a mixture."""

_INACTIVE = 0.5
"""What the model sees in the columns of a parameter that is switched off."""


class Space:
    """The `parameters` in the unit cube, within the `constraints` and among the `candidates`.

    The constraints may name any of the `formulas`. The `limits` on those never lapse.
    """

    def __init__(
        self,
        parameters: Mapping[str, BaseParameter],
        constraints: Sequence[str] = (),
        candidates: Sequence[Params] | None = None,
        formulas: Mapping[str, Expression] = frozendict(),
        limits: Sequence[Constraint] = (),
    ) -> None:
        self.parameters = parameters
        edges = [0, *accumulate(parameter.width for parameter in parameters.values())]
        self.blocks = dict(zip(parameters, starmap(slice, pairwise(edges)), strict=True))
        self.width = edges[-1]
        self.free = {name: parameter for name, parameter in parameters.items() if parameter.size != 1}
        self.discrete = {name: parameter for name, parameter in self.free.items() if parameter.size}
        self._snapped = {name: each for name, each in parameters.items() if each.size and each.width}
        self.continuous = self.mask(self.free.keys() - self.discrete.keys())
        self.ordered = self.mask(name for name in self.free if parameters[name].ordered)
        self.bounded = self.mask(name for name in self.free if isinstance(parameters[name], Real | Integer))
        self.contexts = {name: each.middle for name, each in parameters.items() if each.context}
        """A value for each context, which stands in where a table of candidates has none."""
        self.text_levels = {name: parameter.text_levels for name, parameter in parameters.items()}
        self.conditions = self._read_conditions()
        """For each conditional parameter, the values that each of its parents must have."""
        unconditional = [name for name in parameters if name not in self.conditions]
        self.parents_first = [*unconditional, *self.conditions]
        self.constraints: list[Constraint] = []
        for position, text in enumerate(constraints):
            with located("constraints", position):
                self.constraints += constraints_in(text, parse(text).substituted(formulas), self.text_levels)
        self.constraints += (
            replace(each, condition=each.condition.substituted(formulas), may_lapse=False) for each in limits
        )
        self.constrained = tuple(dict.fromkeys(name for each in self.constraints for name in each.names))
        """The parameters that a constraint names."""
        self._by_context = [
            each for each in self.constraints if self.contexts.keys() & self.free.keys() & {*each.names}
        ]
        """Those that a row of candidates may meet in one context, and not in another."""
        self._candidates = None if candidates is None else self._index_candidates(candidates)

    def mask(self, names: Iterable[str]) -> Array:
        """Which columns belong to these parameters."""
        mask = np.zeros(self.width, dtype=bool)
        for name in names:
            mask[self.blocks[name]] = True
        return mask

    @cached_property
    def size(self) -> int | None:
        """An upper bound on the number of points; `None` if there is no end to them."""
        if self._candidates is not None:
            return len(self._candidates)
        if self.continuous.any():
            return None
        return math.prod(parameter.size or 0 for parameter in self.free.values())

    @cached_property
    def spacing(self) -> Array:
        """For each column, the usual distance between levels; 0 for a real."""
        spacing = np.zeros(self.width)
        for name, parameter in self.discrete.items():
            spacing[self.blocks[name]] = 1 / ((parameter.size or 0) - 1)
        return spacing

    @cached_property
    def table(self) -> Array | None:
        """The encoded table of candidates, if there is one."""
        return None if self._candidates is None else self.encode(list(self._candidates.values()))

    def encode(self, rows: Sequence[Params]) -> Array:
        X = np.full((len(rows), self.width), _INACTIVE)
        for name, parameter in self.parameters.items():
            if parameter.when:
                present = [position for position, row in enumerate(rows) if name in row]
                X[present, self.blocks[name]] = parameter.encode([row[name] for row in rows if name in row])
            else:
                X[:, self.blocks[name]] = parameter.encode([row[name] for row in rows])
        return X

    def decode(self, X: Array) -> list[Params]:
        """The nearest allowed settings, without the parameters that are switched off."""
        if self.table is not None and self._candidates is not None:
            listed = list(self._candidates.values())  # as typed, without a round trip's rounding
            return [dict(listed[np.abs(self.table - x).sum(axis=1).argmin()]) for x in X]
        columns = [parameter.decode(X[:, self.blocks[name]]) for name, parameter in self.parameters.items()]
        rows = [dict(zip(self.parameters, values, strict=True)) for values in zip(*columns, strict=True)]
        for name, active in self.activity(X).items():
            for position in np.flatnonzero(~active):
                del rows[position][name]
        return rows

    def snap(self, X: Array) -> Array:
        """The nearest rows that encode allowed values."""
        X = X.clip(0, 1)
        for name, parameter in self._snapped.items():
            X[:, self.blocks[name]] = parameter.snap(X[:, self.blocks[name]])
        for name, active in self.activity(X).items():
            X[~active, self.blocks[name]] = _INACTIVE
        return X

    def at(self, quantiles: Array) -> Array:
        """Rows from an `n × len(free)` array of quantiles, such as a Sobol sequence."""
        if self.continuous.all():
            return quantiles
        X = np.empty((len(quantiles), self.width))
        columns = dict(zip(self.free, quantiles.T, strict=True))
        for name, parameter in self.parameters.items():
            X[:, self.blocks[name]] = parameter.at(columns.get(name, np.zeros(len(X))))
        return X

    def activity(self, X: Array) -> dict[str, Array]:
        """For each conditional parameter, the rows in which it is switched on."""
        activity: dict[str, Array] = {}
        for name, condition in self.conditions.items():
            activity[name] = np.ones(len(X), dtype=bool)
            for parent, values in condition.items():
                decoded = self.parameters[parent].decode(X[:, self.blocks[parent]])
                activity[name] &= np.array([value in values for value in decoded], dtype=bool)
                activity[name] &= activity.get(parent, True)
        return activity

    def off(self, X: Array) -> dict[str, Array]:
        """For each conditional parameter, the rows in which it is switched off."""
        return {name: ~active for name, active in self.activity(X).items()}

    def is_on(self, name: str, params: Params) -> bool | None:
        """Whether a parameter is in use, given some of the settings; `None` if they do not settle it."""
        verdicts = []
        for parent, values in self.conditions.get(name, {}).items():
            switch = self.parameters[parent]
            known = {parent: switch.value} | params if isinstance(switch, Fixed) else params
            verdicts.append(
                self.is_on(parent, params) and (known[parent] in values if parent in known else None)
            )
        return False if False in verdicts else None if None in verdicts else True

    def broken_by(self, params: Params) -> str | None:
        """A rule that some settings break, whatever the others are, in words that follow "they"."""
        off = {name: np.array([self.is_on(name, params) is False]) for name in self.conditions}
        settled = {*params, *(name for name in off if off[name])}
        for constraint in (each for each in self.constraints if settled.issuperset(each.names)):
            if not constraint.allows(self.gather([params], constraint.names), off).all():
                return f"break {constraint.text!r}"
        if self._candidates and not any(params.items() <= row.items() for row in self._candidates.values()):
            return "are in no row of the candidates"
        return None

    def switches(self, names: Iterable[str]) -> set[str]:
        """The parameters that switch any of these on or off, directly or through others."""
        parents = {parent for name in names for parent in self.conditions.get(name, ())}
        return parents | self.switches(parents) if parents else parents

    def with_switches(self, names: Collection[str]) -> set[str]:
        """These parameters, and all that switch them."""
        return {*names, *self.switches(names)}

    def columns(self, X: Array, names: Iterable[str], *, relaxed: bool = False) -> dict[str, Array]:
        """Values in the user's units, for expressions. A parameter that is switched off counts as 0."""
        activity, columns = self.activity(X), {}
        for name in names:
            parameter, block = self.parameters[name], X[:, self.blocks[name]]
            column = parameter.relaxed(block) if relaxed else parameter.column(block)
            columns[name] = np.where(activity[name], column, 0) if name in activity else column
        return columns

    def linearise(self, expression: Expression, X: Array) -> tuple[Array, Array]:
        """The value at each relaxed row, and its `n × width` gradient by finite differences."""
        return next(self.linearise_each([expression], X, self.columns(X, expression.names, relaxed=True)))

    def linearise_each(
        self, expressions: Iterable[Expression], X: Array, columns: Columns
    ) -> Iterator[tuple[Array, Array]]:
        """As `linearise`, given the relaxed `columns` of all the names that the expressions have."""
        step = np.where(X < 0.5, 1e-6, -1e-6)
        nudged, activity, moved = {}, self.activity(X), X + step
        for name in columns:
            if self.ordered[self.blocks[name]].any() and not self.text_levels[name]:
                column = self.parameters[name].relaxed(moved[:, self.blocks[name]])
                nudged[name] = column * activity.get(name, 1)
        for expression in expressions:
            value, gradient = np.zeros(len(X)), np.zeros_like(X)
            for term in expression.terms:  # term by term, so that a long sum costs one pass
                own = {name: columns[name] for name in term.names}
                value += (base := term(own))
                for name in own.keys() & nudged.keys():
                    at = self.blocks[name].start
                    gradient[:, at] += (term(own | {name: nudged[name]}) - base) / step[:, at]
            yield value, np.nan_to_num(gradient, posinf=0, neginf=0)

    def feasible(self, X: Array) -> Array:
        """Which rows meet the constraints, judged on the values that the user would see."""
        feasible = np.ones(len(X), dtype=bool)
        if self.constraints:
            columns, off = self.columns(X, self.constrained), self.off(X)
            for constraint in self.constraints:
                feasible &= constraint.allows(columns, off)
        return feasible

    def accept(self, row: Row) -> Params:
        """The settings in a user's row, in canonical form. They may be out of bounds or infeasible."""
        params: Params = {}
        for name in self.parents_first:
            if name not in self.conditions or all(
                parent in params and params[parent] in values
                for parent, values in self.conditions[name].items()
            ):
                try:  # not `located`, which is too slow for every cell of a large record
                    params[name] = self._cell(row, name)
                except SpecError as error:
                    raise error.under(name) from None
        if not self.conditions:
            return params
        return {name: params[name] for name in self.parameters if name in params}

    def moved(self, params: Params, changes: Params) -> Params:
        """`params` with some changed. A parameter that this switches on takes a middling value."""
        filled = {name: self.parameters[name].middle for name in self.conditions}
        return self.accept(filled | params | changes)

    def accept_rows(self, rows: Iterable[Row]) -> list[Params]:
        accepted: list[Params] = []
        try:
            accepted.extend(map(self.accept, rows))
        except SpecError as error:
            raise error.under(len(accepted)) from None
        return accepted

    def gather(self, rows: Sequence[Params], names: Iterable[str]) -> dict[str, Array]:
        """As `columns`, from rows of the user's values."""
        return {
            name: np.array([in_expression(row.get(name, 0)) for row in rows], object)
            if self.text_levels.get(name)
            else np.array([row.get(name, 0) for row in rows], float)
            for name in names
        }

    def admits(self, rows: Sequence[Params]) -> list[bool]:
        """Whether each of the settings that were really used lies within the bounds and constraints."""
        if self._candidates is not None:
            listed = [self._key(params) in self._candidates for params in rows]
            if not self._by_context:
                return listed
            broken = self.violations(rows, on_grid=False, among=self._by_context)
            return [is_listed and not rule for is_listed, rule in zip(listed, broken, strict=True)]
        return [violation is None for violation in self.violations(rows, on_grid=False)]

    def violations(
        self, rows: Sequence[Params], *, on_grid: bool, among: Sequence[Constraint] | None = None
    ) -> list[str | None]:
        """For each row, a bound that it breaks, or a constraint: any, or one `among` these."""
        violations: list[str | None] = [None] * len(rows)
        columns = self.gather(rows, self.constrained)
        conditional = self.conditions.keys() & columns.keys()
        off = {name: np.array([name not in row for row in rows], dtype=bool) for name in conditional}
        for constraint in self.constraints if among is None else among:
            rounded = any(isinstance(self.parameters[name], Real) for name in constraint.names)
            allowed = constraint.allows(columns, off, TABLE_ROUNDING if rounded else EQUALITY_TOLERANCE)
            for position in np.flatnonzero(~allowed).tolist():
                violations[position] = f"it breaks {constraint.text!r}"
        for name, parameter in self.parameters.items():
            if parameter.context:  # every result counts, whatever the weather was
                continue
            allows = parameter.offers if on_grid else parameter.contains
            cells = [row[name] for row in rows if name in row]
            distinct = dict(zip(map(hashable, cells) if parameter.text_levels else cells, cells, strict=True))
            if not (refused := {key for key, value in distinct.items() if not allows(value)}):
                continue
            for position, row in enumerate(rows):
                if name in row and hashable(row[name]) in refused:
                    violations[position] = f"{name} = {row[name]!r} is outside its bounds, steps or values"
        return violations

    def _cell(self, row: Row, name: str) -> Any:
        parameter = self.parameters[name]
        if not is_blank(cell := row.get(name)):
            return parameter.accept(cell)
        if isinstance(parameter, Fixed):
            return parameter.value
        if name not in row:
            raise SpecError(f"no value was given; the row has {', '.join(map(repr, row)) or 'none'}")
        if None not in (parameter.text_levels or ()):
            raise SpecError("the cell is blank")
        return None

    def _index_candidates(self, rows: Sequence[Params]) -> dict[Hashable, Params]:
        """The distinct rows that the bounds, steps and constraints allow."""
        rows = [row | self.contexts for row in rows] if self.contexts else rows
        lasting = [each for each in self.constraints if each not in self._by_context]
        violations = self.violations(rows, on_grid=True, among=lasting)
        allowed = {self._key(row): row for row, broken in zip(rows, violations, strict=True) if not broken}
        if not allowed:
            raise SpecError(f"no row is allowed; in the first, {violations[0]}", ("candidates",))
        return allowed

    def _read_conditions(self) -> dict[str, dict[str, Condition]]:
        """Each conditional parameter's `when` in canonical form, parents first."""
        graph: dict[str, dict[str, Condition]] = {}
        for name, parameter in self.parameters.items():
            for parent, values in parameter.when.items():
                with located("parameters", name, "when", parent):
                    if (switch := self.parameters.get(parent)) is None:
                        raise SpecError(f"unknown parameter; {remedy(parent, self.parameters)}")
                    graph.setdefault(name, {})[parent] = Condition(parent, switch, values)
        try:
            order = list(graphlib.TopologicalSorter(graph).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1]
            message = f"the conditions form a cycle: {' → '.join(cycle)}"
            raise SpecError(message, ("parameters", cycle[0], "when")) from None
        return {name: graph[name] for name in order if name in graph}

    def _key(self, params: Params) -> Hashable:
        params = params | self.contexts if self.contexts else params
        return settings(params) if has_list(params) else tuple(params.items())  # a third of the memory

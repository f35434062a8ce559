"""The listed values and the branches that the constraints leave no point for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bostrat.engine.domain import Box, Domain
from bostrat.engine.optim.backtrack import MAX_EFFORT, BacktrackingSearch
from bostrat.limits import MAX_CATEGORIES
from bostrat.problem import Categorical, Ordinal, Space
from bostrat.problem.expression import Array

_SAMPLES, _TRIES = 64, 16
_SHOWN = 30


def may_rule_out(space: Space) -> bool:
    """Whether there is a constraint, or a parameter with several conditions, which may contradict."""
    return bool(space.constraints) or any(len(each.when) > 1 for each in space.parameters.values())


def unreachable(domain: Domain, known: Array) -> list[str]:
    """Each in words, such as "solvent = 'ether'".

    Args:
        domain: The space, with a generator that nothing else depends on.
        known: Allowed rows, which spare the search for what they have.
    """
    space, whole = domain.space, Box.whole(domain.space.width)
    doubly_switched = [name for name, parameter in space.parameters.items() if len(parameter.when) > 1]
    bearing = space.with_switches([*space.constrained, *doubly_switched])
    if space.table is not None:  # a row that is dropped takes all its values with it
        bearing = set(space.parameters)
    switches = space.switches(space.parameters)
    listed = [
        name
        for name, parameter in space.discrete.items()
        if name in bearing
        and (isinstance(parameter, Ordinal | Categorical) or name in switches or parameter.size == 2)
        and (parameter.size or 0) <= MAX_CATEGORIES
    ]
    conditional = [name for name in space.parameters if not space.switches([name]).isdisjoint(bearing)]
    if not (listed or conditional):
        return []
    search = _WitnessSearch(domain, np.vstack([known, domain.sample(_SAMPLES, whole)]))
    never_on = [name for name in conditional if not search.finds(name, whole)]
    found = [f"{name} switched on" for name in never_on]
    for name in listed:
        if name not in never_on and (values := list(_missing_values(space, search, name))):
            shown = " or ".join(map(repr, values[:_SHOWN]))
            found.append(f"{name} = {shown}{f' or {len(values) - _SHOWN} more' * (len(values) > _SHOWN)}")
    return found


def _missing_values(space: Space, search: _WitnessSearch, name: str) -> Iterator[Any]:
    parameter, row = space.parameters[name], np.zeros(space.width)
    for level in parameter.levels():
        row[space.blocks[name]] = level
        if not search.finds(name, Box.whole(space.width).with_fixed_features(space.mask([name]), row)):
            yield parameter.decode(level[None])[0]


class _WitnessSearch:
    """Looks for allowed rows, and keeps them, as one row vouches for a value of every parameter."""

    def __init__(self, domain: Domain, rows: Array) -> None:
        self._domain, self._effort = domain, MAX_EFFORT
        self._rows = rows if domain.listed is None else domain.listed
        self._off = domain.space.off(self._rows)

    def finds(self, name: str, box: Box) -> bool:
        """Whether an allowed row in `box` has `name` switched on."""
        if self._has(name, box) or self._domain.listed is not None:
            return self._has(name, box)
        return any(self._add(X) and self._has(name, box) for X in self._searches(name, box))

    def _searches(self, name: str, box: Box) -> Iterator[Array]:
        domain = self._domain
        near = box.clip(domain.rng.permutation(self._rows)[:_TRIES])
        yield domain.allowed_near(np.vstack([near, domain.draw(_TRIES, box)]), box)
        search = BacktrackingSearch(domain, box, self._effort // 4, name if name in self._off else None)
        for X in search:
            yield X[:_TRIES]
        self._effort -= self._effort // 4 - search.effort
        if search.effort <= 0 or domain.space.continuous.any():
            yield domain.sample(_SAMPLES * _TRIES, box)

    def _add(self, X: Array) -> bool:
        self._rows = np.vstack([self._rows, X])
        self._off = self._domain.space.off(self._rows)
        return bool(len(X))

    def _has(self, name: str, box: Box) -> bool:
        fixed = box.fixed
        inside = Box(box.lower[fixed], box.upper[fixed]).contains(self._rows[:, fixed])
        return bool((inside & ~self._off.get(name, np.False_)).any())

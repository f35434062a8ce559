"""Min-conflicts repair (Minton et al. 1992), for rules on levels that have no gradient, such as `a != b`."""

import numpy as np

from bostrat.problem import Categorical, Space
from bostrat.problem.expression import Array
from bostrat.problem.parameters import BaseParameter

_SWEEPS = 3
_MAX_LEVELS = 64
"""How many levels a parameter may choose from: the nearest, or random ones if they have no order."""


def min_conflicts(space: Space, X: Array, lower: Array, upper: Array, rng: np.random.Generator) -> Array:
    """Snapped rows in which each parameter of a broken constraint has taken the level that breaks fewest.

    `lower` and `upper` have the shape of `X`. The caller checks which rows have become feasible.
    """
    names = [name for name in space.constrained if name in space.discrete]
    if not names:
        return X
    X, off = X.copy(), space.off(X)
    columns = space.columns(X, space.constrained)
    broken = np.array([~np.broadcast_to(each.allows(columns, off), len(X)) for each in space.constraints])
    naming = {name: [at for at, each in enumerate(space.constraints) if name in each.names] for name in names}
    for _ in range(_SWEEPS):
        before = broken.sum()
        for name in (names[at] for at in rng.permutation(len(names))):
            block, parameter = space.blocks[name], space.parameters[name]
            movable = (lower[:, block] < upper[:, block]).any(axis=1) & ~off.get(name, np.False_)
            if not len(rows := np.flatnonzero(broken[naming[name]].any(axis=0) & movable)):
                continue
            here = rows, block
            options, distance = _options(parameter, X[here], lower[here], upper[here], rng)
            distinct, inverse = np.unique(options, return_inverse=True)
            values = parameter.column(parameter.levels(distinct))[inverse].reshape(options.shape)
            constraints = [space.constraints[at] for at in naming[name]]
            needed = {each for constraint in constraints for each in constraint.names}
            tried = {each: columns[each][rows, None] for each in needed} | {name: values}
            absent = {each: off[each][rows, None] for each in needed & off.keys()}
            conflicts = np.array([~each.allows(tried, absent) for each in constraints])
            best = np.arange(len(rows)), (conflicts.sum(axis=0) + distance).argmin(axis=1)
            X[here], columns[name][rows] = parameter.levels(options[best]), values[best]
            broken[np.ix_(naming[name], rows)] = conflicts[:, *best]
        if broken.sum() >= before:
            break
    return space.snap(X)


def _options(
    parameter: BaseParameter, block: Array, lower: Array, upper: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The positions of the levels that each row may take, and how far each is, from 0 to below 1."""
    here, size = parameter.position(block)[:, None], parameter.size or 0
    count = min(size, _MAX_LEVELS)
    if isinstance(parameter, Categorical):
        options = (here + np.append(0, 1 + rng.permutation(size - 1)[: count - 1])) % size
        return options, (options != here) * rng.random(options.shape)
    options = (here - count // 2).clip(0, size - count) + np.arange(count)
    levels = parameter.levels(options.ravel()).reshape(options.shape)
    options = np.where((lower - 1e-9 <= levels) & (levels <= upper + 1e-9), options, here)
    return options, (np.abs(options - here) + rng.random(options.shape)) / count

"""Move points onto the input constraints, keeping discrete parameters on their levels."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bostrat.engine.optim.conflicts import min_conflicts
from bostrat.problem import Space
from bostrat.problem.constraints import Constraint
from bostrat.problem.expression import Array

MARGIN = 1e-11
"""Aim this far inside an inequality, so that it holds however the user orders the arithmetic."""

DUST = 1e-8
"""So near a bound, a value is on it: no one can weigh out 1e-11 of an ingredient."""

_NEWTON_STEPS = 25
_BRANCH_DRAWS = 6
"""The rows are split into this many groups, each of which aims at its own branch of every `or`."""


def smooth(constraints: Iterable[Constraint], *, periodic: bool = False) -> list[Constraint]:
    """Those with a gradient to follow; only with `periodic`, also those that take a remainder."""
    numeric = (each for each in constraints if each.residual is not None and not each.sparsity)
    return [each for each in numeric if periodic or not each.is_periodic]


def linearise(space: Space, constraints: list[Constraint], X: Array) -> tuple[Array, Array]:
    """The `n × c` residuals of smooth constraints, with the margin, and their `n × c × d` gradients."""
    names = dict.fromkeys(name for constraint in constraints for name in constraint.names)
    columns, off = space.columns(X, names, relaxed=True), space.off(X)
    linear = space.linearise_each(filter(None, (each.residual for each in constraints)), X, columns)
    residuals, gradients = (np.stack(each, axis=1) for each in zip(*linear, strict=True))
    weights = np.linalg.norm(gradients, axis=2)  # in units of distance, which makes the user's irrelevant
    weights = 1 / np.where(weights > 0, weights, 1.0)
    for at, constraint in enumerate(constraints):
        if not constraint.is_equality:
            residuals[:, at] += MARGIN * constraint.magnitude(columns)
        if constraint.is_strict:  # on levels, the nearest point that meets it is about a step inside
            steps = np.abs(gradients[:, at]) * space.spacing
            finest = steps.min(axis=1, where=gradients[:, at] != 0, initial=np.inf)
            residuals[:, at] += np.where(np.isfinite(finest), 0.999 * finest, 0)
        if off:
            weights[:, at] *= np.logical_not(constraint.lapses(off))
    return np.nan_to_num(residuals * weights, posinf=0, neginf=0), gradients * weights[:, :, None]


def sparsify(space: Space, X: Array, movable: Array) -> tuple[Array, Array]:
    """Zero all but the largest values under each `nonzero(…) <= k`, and say which columns may still move."""
    X, movable = X.copy(), np.broadcast_to(movable, X.shape).copy()
    for names, limit in filter(None, (constraint.sparsity for constraint in space.constraints)):
        ordered = [name for name in names if space.ordered[space.blocks[name]].any()]
        zeroable = [name for name in ordered if space.parameters[name].contains(0)]
        columns = [space.blocks[name].start for name in zeroable]
        zero = np.array([space.parameters[name].encode([0])[0, 0] for name in zeroable])
        others = space.columns(X, [name for name in names if name not in zeroable])
        room = limit - sum((column != 0 for column in others.values()), np.zeros(len(X)))
        size = np.abs(X[:, columns] - zero)
        size += 2 * (~movable[:, columns] & (size > 0))  # a held value cannot give way
        dropped = (np.argsort(np.argsort(-size, kind="stable")) >= room[:, None]) & movable[:, columns]
        X[:, columns] = np.where(dropped, zero, X[:, columns])
        movable[:, columns] &= ~dropped
    return X, movable


def repair(space: Space, X: Array, lower: Array, upper: Array, rng: np.random.Generator) -> Array:
    """Rows near `X` that are likely to be feasible; the caller checks."""
    lower, upper = (np.broadcast_to(bound, X.shape) for bound in (lower, upper))
    gradual = [each for each in space.constraints if not _is_jagged(space, each)]
    repaired = _repair(space, gradual, X, lower, upper, rng)
    if len(gradual) < len(space.constraints) and (rows := ~space.feasible(repaired)).any():
        repaired[rows] = _repair(space, space.constraints, X[rows], lower[rows], upper[rows], rng)
    return repaired


def _is_jagged(space: Space, constraint: Constraint) -> bool:
    """Newton's method seldom settles on such a rule, so it gets only the rows that no nearby level mends."""
    forks = any(node.operation in ("or", "abs") for node in constraint.condition.walk())
    on_levels = all(space.parameters[name].size is not None for name in constraint.names)
    return constraint.is_periodic or (forks and on_levels)


def _repair(
    space: Space, aims: Sequence[Constraint], X: Array, lower: Array, upper: Array, rng: np.random.Generator
) -> Array:
    """Newton's method on `aims`, and then changes of level for any constraint that is still broken."""
    X, movable = sparsify(space, X.clip(0, 1), space.ordered & (lower < upper))
    groups = _BRANCH_DRAWS if any(constraint.alternatives for constraint in aims) else 1
    for rows in np.array_split(rng.permutation(len(X)), groups):
        if len(rows) and (constraints := smooth(one_branch_each(aims, rng), periodic=True)):
            X[rows] = _round_onto(space, constraints, X[rows], movable[rows], lower[rows], upper[rows], rng)
    return min_conflicts(space, space.snap(X), lower, upper, rng)


def one_branch_each(constraints: Iterable[Constraint], rng: np.random.Generator) -> Iterator[Constraint]:
    """The constraints, with each `or` replaced by a random branch."""
    for constraint in constraints:
        if branches := constraint.alternatives:
            yield from one_branch_each(branches[rng.integers(len(branches))], rng)
        else:
            yield constraint


def _round_onto(
    space: Space,
    constraints: list[Constraint],
    X: Array,
    movable: Array,
    lower: Array,
    upper: Array,
    rng: np.random.Generator,
) -> Array:
    """Round half of the discrete columns at a time, and let the others make up for it."""
    involved = space.mask(name for constraint in constraints for name in constraint.names)
    unrounded = rng.permutation(np.flatnonzero(involved & space.ordered & ~space.continuous))
    while True:
        X = _project(space, constraints, X, movable & involved, lower, upper)
        if not len(unrounded):
            return X
        now, unrounded = np.array_split(unrounded, 2)
        X[:, now], movable[:, now] = space.snap(X)[:, now], False


def _project(
    space: Space, constraints: list[Constraint], X: Array, movable: Array, lower: Array, upper: Array
) -> Array:
    """Gauss-Newton steps of least length, with columns that press on a bound left there."""
    equality = np.array([constraint.is_equality for constraint in constraints])
    rows = np.flatnonzero(movable.any(axis=1))
    for _ in range(_NEWTON_STEPS):
        if not len(rows):
            break
        x, low, high = X[rows], lower[rows], upper[rows]
        residual, gradient = linearise(space, constraints, x)
        active = equality | (residual > -MARGIN)
        residual = np.where(equality, residual, residual.clip(min=0))
        gradient *= active[:, :, None] * movable[rows, None, :]
        step = _shortest_step(residual, gradient)
        inner = ((low < x) & (x < high) & (step != 0)).any(axis=1, keepdims=True)
        dust = DUST * inner  # left to the inner columns, where there are any
        blocked = ((x <= low) & (step < dust)) | ((x >= high) & (step > -dust))
        step = _shortest_step(residual, gradient * ~blocked[:, None, :])
        X[rows] = np.where(movable[rows], (x + step.clip(-0.5, 0.5)).clip(low, high), x)
        rows = rows[np.abs(step).max(axis=1) > 1e-14]
    return X


def _shortest_step(residual: Array, gradient: Array) -> Array:
    gram = gradient @ gradient.mT + 1e-12 * np.eye(residual.shape[1])
    return np.asarray(-(gradient.mT @ np.linalg.solve(gram, residual[:, :, None]))[:, :, 0])

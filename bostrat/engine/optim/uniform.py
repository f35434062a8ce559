"""Points spread uniformly over the feasible region, however thin it is.

Linear constraints make a polytope, which is sampled directly. The others are met by subset simulation (Au and
Beck 2001): keep the points that break them least, copy those, move the copies apart, and go on until none is
broken. Only a region too thin for that is reached by projection, and then from close by.

`U` holds quantiles of the constrained parameters, so "uniform" means what it does without constraints.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bostrat.engine.domain import Box, Domain
from bostrat.engine.optim.polytope import Polytope
from bostrat.engine.optim.repair import one_branch_each, sparsify
from bostrat.problem import Space
from bostrat.problem.constraints import Constraint
from bostrat.problem.expression import Array, Columns, Expression

_MAX_CONSTRAINED = 300
"""With more constrained parameters the cubic cost is too high, and points are projected."""
_MAX_CASES, _PER_CASE = 128, 4
_MIN_POPULATION, _KEPT = 512, 0.2
_MAX_LEVELS, _MAX_EFFORT = 40, 12_000
"""Effort counts each evaluation of a name in a constraint, on the whole population."""
_MIN_MOVES = 10
_STALLED = 0.05
"""Moves that carry points less than this share of their variance no longer part the copies."""


def sample_uniformly(domain: Domain, count: int, box: Box) -> Array:
    """Up to `count` distinct allowed rows, in random order, from a box whose columns are whole or held."""
    space = domain.space
    if domain.listed is not None or len(space.constrained) > _MAX_CONSTRAINED:
        return domain.sample(count, box)
    # A support of a sparse mixture has no volume, nor has a branch with an equality of reals. So that
    # these cases are not lost, each is drawn as it would be without the constraint, and sampled apart.
    flat = [each for each in space.constraints if _has_real_equality(space, each)]
    others = [each for each in space.constraints if not _has_real_equality(space, each)]
    switches = space.mask(space.switches(name for each in flat for name in each.names))
    branches = any(each.alternatives for each in flat)
    varied = switches.any() or branches or any(each.sparsity for each in others)
    cases, found = min(-(-count // _PER_CASE), _MAX_CASES) if varied else 1, []
    for x in domain.draw(cases, box):
        (sparse,), (movable,) = sparsify(space, x[None], ~box.fixed)
        inside = box.with_fixed_features(switches | ~movable, sparse)
        constraints = [*others, *one_branch_each(flat, domain.rng)]
        found.append(_sample_case(domain, inside, constraints, -(-count // cases), 1 / cases))
    return domain.rng.permutation(np.unique(np.vstack(found), axis=0))[:count]


def stratified(pool: Array, taken: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` rows of `pool` that, with those already `taken`, follow its distribution as evenly as they can.

    The pool is halved along its widest column, and the places go first to the half that has fewer points.
    The rows farthest from each other would all lie on the region's boundary.
    """
    if count in (0, len(pool)) or (count == 1 and not len(taken)):
        return pool[rng.permutation(len(pool))[:count]]
    column = pool.var(axis=0).argmax()
    values = pool[:, column]
    if (cut := np.median(values)) >= values.max():
        cut = values[values < values.max()].max(initial=0)
    if (low := values <= cut).all() or not low.any():
        return pool[:count]
    low_taken = taken[:, column] <= cut
    owed = int(low.mean() * (count + len(taken)) + rng.random()) - int(low_taken.sum())
    first = min(max(owed, count - int((~low).sum()), 0), count, int(low.sum()))
    below = stratified(pool[low], taken[low_taken], first, rng)
    return np.vstack([below, stratified(pool[~low], taken[~low_taken], count - first, rng)])


def _has_real_equality(space: Space, constraint: Constraint) -> bool:
    if constraint.alternatives:
        return any(_has_real_equality(space, each) for branch in constraint.alternatives for each in branch)
    return constraint.is_equality and any(space.parameters[name].size is None for name in constraint.names)


def _sample_case(domain: Domain, box: Box, constraints: list[Constraint], count: int, share: float) -> Array:
    """Up to `count` allowed rows, for a `share` of the usual effort."""
    space, X, tied = domain.space, domain.draw(count, box), np.zeros(domain.space.width, dtype=bool)
    for group in _independent(space, constraints):
        region = _Region(domain, box, group, share * len(group) / len(constraints))
        if region.names:
            if not len(U := region.sample(count, max(2 * count, int(_MIN_POPULATION * share)))):
                return domain.sample(count, box)
            X = region.placed(U, X)
            tied |= space.mask(itertools.compress(region.names, region.tied))
    if space.feasible(X).all():
        return space.snap(X)
    return _off_the_faces(domain, domain.allowed_near(X, box), box, tied, int(4 * _MIN_MOVES * share))


def _independent(space: Space, constraints: list[Constraint]) -> list[list[Constraint]]:
    """Groups that have no parameter in common, and so can be sampled one by one."""
    named, linked = [each for each in constraints if each.names], DisjointSet(space.parameters)
    for constraint in named:
        for name in space.with_switches(constraint.names):
            linked.merge(constraint.names[0], name)
    groups: dict[str, list[Constraint]] = {}
    for constraint in named:
        groups.setdefault(linked[constraint.names[0]], []).append(constraint)
    return list(groups.values())


def _off_the_faces(domain: Domain, X: Array, box: Box, tied: Array, moves: int) -> Array:
    """Projected rows, with their reals spread across the thickness of the region."""
    space = domain.space
    columns = space.continuous & space.mask(space.constrained) & ~box.fixed

    def moved(reals: Array) -> Array:
        rows = X.copy()
        rows[:, columns] = reals
        return rows

    def is_allowed(reals: Array) -> Array:
        return np.asarray(space.feasible(moved(reals)) & ((reals >= 0) & (reals <= 1)).all(axis=1))

    if not (columns.any() and len(X)):
        return X
    return space.snap(moved(_metropolis(X[:, columns], is_allowed, tied[columns], moves, domain.rng)))


class _Region:
    """Where some constraints hold, in the parameters that bear on them. It gets a `share` of the effort."""

    def __init__(self, domain: Domain, box: Box, constraints: list[Constraint], share: float) -> None:
        self.space = space = domain.space
        self.rng, self.box, self.constraints, self.share = domain.rng, box, constraints, share
        self._named = {name for each in constraints for name in each.names}
        bearing, fixed = space.with_switches(self._named), box.fixed
        self.names = [name for name in space.free if name in bearing and not fixed[space.blocks[name]].all()]
        """The parameters in the columns of `U`."""
        self.sizes = np.array([space.parameters[name].size or np.inf for name in self.names], dtype=float)

    def sample(self, count: int, population: int) -> Array:
        """`count` rows of `U`, feasible or nearly so; none if the linear constraints leave no room."""
        if not len(U := self.polytope.sample(population, self.rng)):
            return U
        U = self.rng.permutation(self._tightened(U, count))
        copied = np.ones(len(U), dtype=bool)
        copied[np.unique(U, axis=0, return_index=True)[1]] = False
        return self.rng.permutation(U[np.lexsort((copied, self._excess(U).any(axis=0)))[:count]])

    def _tightened(self, U: Array, count: int) -> Array:
        """Subset simulation, until `count` rows are feasible or it gets no closer."""
        typical = [np.median(each[(each > 0) & (each < np.inf)]) for each in self._excess(U)]
        scale = np.nan_to_num(typical, nan=1)

        def violation(U: Array) -> Array:
            return np.asarray((self._excess(U) / scale[:, None]).sum(axis=0))

        def is_within(U: Array) -> Array:
            return self.polytope.contains(U) & (violation(U) <= threshold)

        moves = _MIN_MOVES + len(self.names)
        effort = moves * sum(len(each.names) for each in self.constraints)
        threshold = np.inf
        for _ in range(min(_MAX_LEVELS, int(_MAX_EFFORT * self.share / effort))):
            values = violation(U)
            if (values == 0).sum() >= count or not (values < threshold).any():
                break
            threshold = np.sort(values[values < threshold])[: int(_KEPT * len(U)) + 1][-1]
            copies = U[np.resize(np.flatnonzero(values <= threshold), len(U))]
            moved = _metropolis(copies, is_within, self.tied, moves, self.rng)
            if np.square(moved - copies).mean() < _STALLED * moved.var(axis=0).mean():
                break
            U = moved
        return U

    def placed(self, U: Array, others: Array) -> Array:
        """Rows with these quantiles, and the rest of their columns from `others`."""
        X = np.broadcast_to(others, (len(U), self.space.width)).copy()
        for name, quantiles in zip(self.names, U.clip(0, 1).T, strict=True):
            X[:, self.space.blocks[name]] = self.space.parameters[name].at(quantiles)
        return X

    def _excess(self, U: Array) -> Array:
        """`constraints × len(U)`: how far each is from being met, or 0."""
        X = self.placed(U, self.box.lower)
        columns, off = self.space.columns(X, self._named), self.space.off(X)
        return np.array([np.broadcast_to(_excess(each, columns, off), len(U)) for each in self.constraints])

    @cached_property
    def tied(self) -> Array:
        """The columns of `U` that a linear equality binds."""
        return np.asarray(self.polytope.A[self.polytope.equal].any(axis=0))

    @cached_property
    def polytope(self) -> Polytope:
        """The constraints that are linear in `U`, widened by as much as rounding to levels can change."""
        U = self.rng.random((2 * len(self.names) + 16, len(self.names)))
        U = np.where(np.isinf(self.sizes), U, (np.floor(U * self.sizes) + 0.5) / self.sizes)  # mid-level
        X, terms = self.placed(U, self.box.lower), np.column_stack([U, np.ones(len(U))])
        columns, solver = self.space.columns(X, self._named), np.linalg.pinv(terms)
        A, b, equal, off = [], [], [], self.space.off(X)
        for constraint in self.constraints:
            switched = not self.space.switches(constraint.names).isdisjoint(self.names)
            if switched or np.any(constraint.lapses(off)):
                continue
            for residual in _residuals(constraint):
                values = np.broadcast_to(residual(columns), len(U))
                fit = solver @ values
                if np.abs(terms @ fit - values).max() < 1e-9 * np.ptp(values):
                    fit = np.where(np.abs(fit) > 1e-12 * np.abs(fit).max(), fit, 0) / np.linalg.norm(fit[:-1])
                    rounding = (np.abs(fit[:-1]) / self.sizes).sum() / 2
                    signs = (1, -1) if constraint.is_equality and rounding else (1,)
                    for sign in signs:
                        A.append(sign * fit[:-1])
                        b.append(rounding - sign * fit[-1])
                        equal.append(constraint.is_equality and not rounding)
                    break
        return Polytope(np.reshape(A, (-1, len(self.names))), np.array(b), np.array(equal, dtype=bool))


def _residuals(constraint: Constraint) -> Iterator[Expression]:
    """Forms that may be linear: on log scales, `a <= 2 * b` is so only as a difference of logarithms."""
    if constraint.residual is not None:
        yield constraint.residual
        left, right = (Expression("log", (side,)) for side in constraint.condition.operands)
        yield Expression("+", (left, -right))


def _excess(constraint: Constraint, columns: Columns, off: Columns) -> Array:
    if constraint.alternatives:
        branches = [sum(_excess(each, columns, off) for each in branch) for branch in constraint.alternatives]
        distance = np.min(np.broadcast_arrays(*branches), axis=0)
    elif constraint.residual is None:
        distance = 1.0
    else:  # a strict inequality can fail by nothing at all
        distance = np.fmin(np.abs(constraint.residual(columns)) + 1e-100, np.inf)
    return np.where(constraint.allows(columns, off), 0, distance)


def _metropolis(
    points: Array, accepts: Callable[[Array], Array], tied: Array, moves: int, rng: np.random.Generator
) -> Array:
    """Each point steps along the difference of two others, in one, a few or all columns (ter Braak 2006).

    The `tied` columns only move together, which keeps the linear equalities that all the points meet.
    """
    scale, (count, width) = 1.0, points.shape
    for _ in range(moves):
        luck, rates = rng.random(points.shape), rng.choice([0, 1 / width, 1], (count, 1))
        chosen = (luck < rates) | (luck == luck.min(axis=1, keepdims=True))
        chosen |= tied & (chosen & tied).any(axis=1, keepdims=True)
        length = scale * rng.lognormal(size=(count, 1)) / chosen.sum(axis=1, keepdims=True)
        ahead, behind = points[rng.integers(count, size=(2, count))]
        proposed = points + chosen * length * (ahead - behind)
        accepted = accepts(proposed)
        points = np.where(accepted[:, None], proposed, points)
        scale = min(scale * np.exp(3 * (accepted.mean() - 0.3)), 1.0)
    return points

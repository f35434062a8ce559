"""Allowed points that no trial has yet, looked for harder and harder until none can be left."""

from collections.abc import Iterator

import numpy as np

from bostrat.engine.plan import Plan
from bostrat.engine.search.backtrack import BacktrackingSearch
from bostrat.engine.search.domain import Box
from bostrat.engine.search.uniform import sample_uniformly
from bostrat.problem.expression import Array

RIVALS = 8
"""How many points of a pool compete for each place."""

_MIN_UNIFORM, _UNIFORM_PER_PLACE = 64, 4
_MAX_WALK = 2_000_000


def spare_points(plan: Plan, box: Box, count: int, at_least: int = 1) -> Array:
    """New allowed points in `box` to choose `count` from; fewer than `at_least` only if no more are found."""
    spare = np.empty((0, plan.space.width))
    for X in _pools(plan, box, count):
        spare = np.vstack([spare, X[plan.is_new(X)]])
        if at_least > 1:
            spare = spare[plan.distinct(spare)]
        if len(spare) >= at_least:
            break
    return spare


def is_exhausted(plan: Plan, box: Box) -> bool:
    """Given that `spare_points` came short, whether that is because `box` has no more."""
    return plan.space.size is not None and (
        _is_walkable(plan) or plan.domain.listed is not None or _backtracking(plan, box).is_complete
    )


def is_sampled_uniformly(plan: Plan) -> bool:
    """Whether constraints cut out a region, over which the design has to spread."""
    return bool(plan.space.constraints) and plan.space.table is None and not plan.strategy.embedding


def uniform_pool(plan: Plan, box: Box) -> Array:
    """One pool per box serves a whole ask, as a few points cost nearly as much as many."""
    size = max(_UNIFORM_PER_PLACE * plan.batch_size, _MIN_UNIFORM)
    return plan.once(("uniform", box.key), lambda: sample_uniformly(plan.domain, size, box))


def _pools(plan: Plan, box: Box, count: int) -> Iterator[Array]:
    domain, space = plan.domain, plan.space
    yield (
        uniform_pool(plan, box) if is_sampled_uniformly(plan) else domain.sample(max(RIVALS * count, 32), box)
    )
    if domain.listed is not None:
        yield domain.sample(len(domain.listed), box)
        return
    if space.constraints and space.size is not None:  # if few points are left, this is the quickest way
        yield from _backtracking(plan, box)
        if _backtracking(plan, box).is_complete:
            return
    yield domain.sample(max(200_000 // space.width // 8, 64), box)
    if len(known := np.vstack([plan.rows(trial for trial in plan.trials if trial.admissible), *plan.picks])):
        X, allowed = domain.settle(
            domain.perturb(plan.rng.choice(known, 512).clip(box.lower, box.upper), box), box
        )
        yield X[allowed]
        yield domain.blend(X[allowed], box)
    if _is_walkable(plan):
        yield from (plan.rng.permutation(X[box.contains(X)]) for X in domain.walk())
    else:
        yield from _backtracking(plan, box)


def _is_walkable(plan: Plan) -> bool:
    return plan.space.size is not None and plan.space.size <= _MAX_WALK


def _backtracking(plan: Plan, box: Box) -> BacktrackingSearch:
    """One search per box, which goes on from where it was left."""
    return plan.once(("backtracking", box.key), lambda: BacktrackingSearch(plan.domain, box))

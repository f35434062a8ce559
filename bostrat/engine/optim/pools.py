"""Allowed points that no trial has yet, looked for harder and harder until none can be left."""

from collections.abc import Iterator

import numpy as np

from bostrat.engine.domain import Box
from bostrat.engine.optim.backtrack import BacktrackingSearch
from bostrat.engine.optim.uniform import sample_uniformly
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

OPTIONS = 8
"""How many points of a pool compete for each place."""

_MIN_UNIFORM, _UNIFORM_PER_PLACE = 64, 4
_MAX_WALK = 2_000_000


def spare_points(step: Step, box: Box, count: int, at_least: int = 1) -> Array:
    """New allowed points in `box` to choose `count` from; fewer than `at_least` only if no more are found."""
    spare = np.empty((0, step.space.width))
    for X in _pools(step, box, count):
        spare = np.vstack([spare, X[step.candidates.is_new(X)]])
        if at_least > 1:
            spare = spare[step.candidates.distinct(spare)]
        if len(spare) >= at_least:
            break
    return spare


def is_exhausted(step: Step, box: Box) -> bool:
    """Given that `spare_points` came short, whether that is because `box` has no more."""
    return step.space.size is not None and (
        _is_walkable(step) or step.domain.listed is not None or _backtracking(step, box).is_complete
    )


def is_sampled_uniformly(step: Step) -> bool:
    """Whether constraints cut out a region, over which the design has to spread."""
    return bool(step.space.constraints) and step.space.table is None and not step.strategy.embedding


def uniform_pool(step: Step, box: Box) -> Array:
    """One pool per box serves a whole ask, as a few points cost nearly as much as many."""
    size = max(_UNIFORM_PER_PLACE * step.batch_size, _MIN_UNIFORM)
    return step.cached(("uniform", box.key), lambda: sample_uniformly(step.domain, size, box))


def _pools(step: Step, box: Box, count: int) -> Iterator[Array]:
    domain, space = step.domain, step.space
    if is_sampled_uniformly(step):
        yield uniform_pool(step, box)
    else:
        yield domain.sample(max(OPTIONS * count, 32), box)
    if domain.listed is not None:
        yield domain.listed_in(box)
        return
    if space.constraints and space.size is not None:  # if few points are left, this is the quickest way
        yield from _backtracking(step, box)
        if _backtracking(step, box).is_complete:
            return
    yield domain.sample(max(200_000 // space.width // 8, 64), box)
    if len(known := step.candidates.after(trial for trial in step.data.trials if trial.admissible)):
        yield (near := domain.neighbours(box.clip(known), 512, box))
        yield domain.blend(near, box)
    if _is_walkable(step):
        yield from (step.rng.permutation(X[box.contains(X)]) for X in domain.walk())
    else:
        yield from _backtracking(step, box)


def _is_walkable(step: Step) -> bool:
    return step.space.size is not None and step.space.size <= _MAX_WALK


def _backtracking(step: Step, box: Box) -> BacktrackingSearch:
    """One search per box, which goes on from where it was left."""
    return step.cached(("backtracking", box.key), lambda: BacktrackingSearch(step.domain, box))

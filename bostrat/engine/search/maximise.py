"""The one maximiser: it alone chooses between scoring a list, gradient ascent and moves between levels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from bostrat.engine.plan import Plan
from bostrat.engine.search.ascent import Function, ascend
from bostrat.engine.search.domain import Box
from bostrat.problem.expression import Array

_MAX_LISTED = 100_000
_LEVEL_ROUNDS = 4
_ROUGH_ROUNDS = 8


@dataclass(frozen=True)
class Score:
    """An acquisition, ready to be maximised."""

    function: Function
    log: bool = True
    """If not a logarithm, it is positive where a point is worthwhile."""
    constrained: bool = False
    """Whether it already allows for the outcome constraints."""
    any_fidelity: bool = False
    chunk: int = 512
    """How many points may be scored at once."""
    screen: Function | None = None
    """A cheap stand-in, which picks the one chunk that is worth scoring."""
    refine: Callable[[Array, Box], Array] | None = None
    """A last, dearer improvement of the winner."""
    instead: Callable[[Array], Array] | None = None
    """Where to measure in order to learn about the winner, if not at the winner itself."""

    def __call__(self, plan: Plan, X: Array) -> Array:
        """The value of each row, or of each set in a stack."""
        if self.screen and len(X) > self.chunk:
            order = np.argsort(-Score(self.screen)(plan, X), kind="stable")
            values = -1e100 * (1 + np.argsort(order))  # the rest keep their order, behind the shortlist
            values[order[: self.chunk]] = self(plan, X[order[: self.chunk]])
            return values
        if not len(X):
            return np.empty(0)
        with torch.no_grad():
            chunks = plan.tensor(X if X.ndim == 3 else X[:, None]).split(self.chunk)
            scores = torch.cat([self.function(chunk) for chunk in chunks])
        return scores.nan_to_num(nan=-1e300, neginf=-1e300).numpy(force=True)


@dataclass(frozen=True)
class Pool:
    """Allowed points, each with its value and the box that it belongs to."""

    X: Array
    values: Array
    boxes: Array

    def __add__(self, other: Pool) -> Pool:
        return Pool(
            *(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def best(self, count: int) -> Pool:
        """The `count` best of each box, best first."""
        order = np.lexsort((-self.values, self.boxes))
        rank = np.arange(len(order)) - np.searchsorted(self.boxes[order], self.boxes[order])
        return Pool(*(each[order[rank < count]] for each in vars(self).values()))


def maximise(plan: Plan, score: Score, box: Box, centres: Array, scale: Array) -> list[Array | None]:
    """For each box of a stack, the best new allowed point, or `None` where it has no room.

    The search starts both all over a box and near `centres`. All boxes are searched as one batch.
    """
    box = plan.confine(box, any_fidelity=score.any_fidelity)
    count = 1 if box.lower.ndim == 1 else len(box.lower)
    if plan.domain.listed is not None:
        return _best_listed(plan, score, box, count)

    def assess(X: Array, boxes: Array) -> Pool:
        X, allowed = plan.domain.settle(X, box[boxes])
        allowed &= plan.is_new(X)
        return Pool(X[allowed], score(plan, X[allowed]), boxes[allowed])

    def climb(pool: Pool, columns: Array) -> Pool:
        inside = box[pool.boxes[:, None]]
        return assess(ascend(plan, score.function, pool.X[:, None], inside, columns, scale)[:, 0], pool.boxes)

    search, space, smooth = plan.strategy.search, plan.space, plan.strategy.smooth
    boxes = np.repeat(np.arange(count), max(search.raw_samples // (2 * count), 8))
    far = assess(plan.domain.draw(len(boxes), box[boxes]), boxes)
    chosen = centres[plan.rng.integers(len(centres), size=len(boxes))].clip(
        box[boxes].lower, box[boxes].upper
    )
    near = assess(plan.domain.perturb(chosen, box[boxes]), boxes)
    restarts = max(search.restarts // count, 1)
    starts = (
        far.best(restarts // 2) + near.best(restarts - restarts // 2)
        if restarts > 1
        else (far + near).best(1)
    )
    pool = far + near + climb(starts, space.ordered)
    if space.discrete or not smooth:
        for _ in range(_LEVEL_ROUNDS if smooth else _ROUGH_ROUNDS):
            leaders = pool.best(restarts)
            copies = np.repeat(np.arange(len(leaders.X)), max(len(boxes) // (2 * count * restarts), 8))
            inside = leaders.boxes[copies]
            pool += assess(plan.domain.perturb(leaders.X[copies], box[inside], discrete=smooth), inside)
            if smooth and np.array_equal(pool.best(restarts).values, leaders.values):
                break
        if space.continuous.any():
            pool += climb(pool.best(1), space.continuous)
    pool = pool.best(1)
    if score.refine and count == 1 and len(pool.X):
        refined = assess(score.refine(pool.X[0], box[0])[None], pool.boxes)
        pool = refined if len(refined.X) else pool
    found = dict(zip(pool.boxes.tolist(), pool.X, strict=True))
    return [found.get(index) for index in range(count)]


def _best_listed(plan: Plan, score: Score, box: Box, count: int) -> list[Array | None]:
    assert plan.domain.listed is not None
    hull = Box(np.atleast_2d(box.lower).min(axis=0), np.atleast_2d(box.upper).max(axis=0))
    X = plan.domain.listed[hull.contains(plan.domain.listed)]
    X = plan.rng.permutation(X[plan.is_new(X)])[:_MAX_LISTED]  # shuffled, so that ties favour no level
    X = X[np.argsort(-score(plan, X), kind="stable")]
    return [next(iter(X[box[index].contains(X)]), None) for index in range(count)]

"""The default search: gradient ascent from several starts, and moves between levels."""

from dataclasses import dataclass

import numpy as np

from bostrat.engine.domain import Box
from bostrat.engine.optim.gradient import gen_candidates
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.problem.expression import Array
from bostrat.strategy.search import Search

_LEVEL_ROUNDS = 4
_ROUGH_ROUNDS = 8


@dataclass(frozen=True)
class Pool:
    """Allowed points, each with its value and the box that it belongs to."""

    X: Array
    values: Array
    boxes: Array

    def __add__(self, other: Pool) -> Pool:
        return Pool(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def best(self, count: int) -> Pool:
        """The `count` best of each box, best first."""
        order = np.lexsort((-self.values, self.boxes))
        rank = np.arange(len(order)) - np.searchsorted(self.boxes[order], self.boxes[order])
        return Pool(*(each[order[rank < count]] for each in vars(self).values()))


def optimize(
    search: Search, score: Score, box: Box, start_points: Array, scale: Array, step: Step
) -> list[Array | None]:
    """It starts both all over a box and near `start_points`. All boxes are searched as one batch."""
    count = len(np.atleast_2d(box.lower))

    def assess(X: Array, boxes: Array) -> Pool:
        X, allowed = step.domain.project_to_feasible(X, box[boxes])
        allowed &= step.candidates.is_new(X)
        return Pool(X[allowed], score(step, X[allowed]), boxes[allowed])

    def climb(pool: Pool, columns: Array) -> Pool:
        ends = gen_candidates(step, score.function, pool.X[:, None], box[pool.boxes[:, None]], columns, scale)
        return assess(ends[:, 0], pool.boxes)

    space, smooth = step.space, step.strategy.smooth
    boxes = np.repeat(np.arange(count), max(search.raw_samples // (2 * count), 8))
    far = assess(step.domain.draw(len(boxes), box[boxes]), boxes)
    chosen = box[boxes].clip(start_points[step.rng.integers(len(start_points), size=len(boxes))])
    near = assess(step.domain.perturb(chosen, box[boxes]), boxes)
    restarts = max(search.restarts // count, 1)
    half = restarts // 2
    starts = far.best(half) + near.best(restarts - half) if half else (far + near).best(1)
    pool = far + near + climb(starts, space.ordered)
    if space.discrete or not smooth:
        for _ in range(_LEVEL_ROUNDS if smooth else _ROUGH_ROUNDS):
            best = pool.best(restarts)
            copies = np.repeat(np.arange(len(best.X)), max(len(boxes) // (2 * count * restarts), 8))
            inside = best.boxes[copies]
            pool += assess(step.domain.perturb(best.X[copies], box[inside], discrete=smooth), inside)
            if smooth and np.array_equal(pool.best(restarts).values, best.values):
                break
        if space.continuous.any():
            pool += climb(pool.best(1), space.continuous)
    pool = pool.best(1)
    if score.refine and count == 1 and len(pool.X):
        refined = assess(score.refine(pool.X[0], box[0])[None], pool.boxes)
        pool = refined if len(refined.X) else pool
    found = dict(zip(pool.boxes.tolist(), pool.X, strict=True))
    return [found.get(index) for index in range(count)]

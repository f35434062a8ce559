"""The evaluations ratio and the ratio of final regrets. Above 1, both favour us."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

FLOOR = 1e-6  # of regret
INFEASIBLE = 1.1  # "nothing feasible yet", as a multiple of the worst regret on either side
RESAMPLES = 2000

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Pair:
    """Both sides' regret on one task, seeds × evaluations, with the same seeds in the same order."""

    ours: ArrayLike
    theirs: ArrayLike
    geometric: bool = True  # the mean over seeds; else arithmetic, for hypervolume and feasible value


class Ratio(NamedTuple):
    """A figure, and its 95% bootstrap interval over seeds."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f}–{self.high:.2f})"


class Score(NamedTuple):
    evaluations: Ratio
    regret: Ratio


def score(pairs: Sequence[Pair]) -> Score:
    """The geometric mean of each ratio over the tasks. Seeds are resampled, but tasks are not."""
    rng = np.random.default_rng(0)
    ratios = np.exp(np.mean([np.log(_ratios(pair, rng)) for pair in pairs], axis=0))
    return Score(*(Ratio(float(r[0]), *np.quantile(r[1:], [0.025, 0.975]).tolist()) for r in ratios))


def finite(*sides: ArrayLike) -> list[Array]:
    """Each side's curves, floored, and a little worse than any feasible point where they have none."""
    floored = [np.maximum(np.asarray(side, dtype=float), FLOOR) for side in sides]
    worst = max(side[np.isfinite(side)].max(initial=FLOOR) for side in floored)
    return [np.minimum(side, INFEASIBLE * worst) for side in floored]


def average(curves: Array, geometric: bool) -> Array:
    """The mean over seeds, which are the last axis but one."""
    return np.asarray(np.exp(np.log(curves).mean(axis=-2)) if geometric else curves.mean(axis=-2))


def _ratios(pair: Pair, rng: np.random.Generator) -> Array:
    """Both ratios: first on the seeds as they are, then on each resample."""
    sides = finite(pair.ours, pair.theirs)
    seeds, budget = sides[0].shape
    draws = np.vstack([np.arange(seeds), rng.integers(seeds, size=(RESAMPLES, seeds))])
    ours, theirs = (average(side[draws], pair.geometric) for side in sides)
    our_final, their_final = ours[:, -1], theirs[:, -1]
    evaluations = np.where(
        our_final <= their_final,
        _taken(theirs, their_final) / _taken(ours, their_final),
        _taken(theirs, our_final) / budget,  # so that stalling scores below 1
    )
    return np.array([evaluations, their_final / our_final])


def _taken(curves: Array, levels: Array) -> Array:
    """The evaluations to reach a level for good: the regret of a recommendation can rise again."""
    worst_to_come = np.maximum.accumulate(curves[:, ::-1], axis=1)
    return np.asarray((worst_to_come > levels[:, None]).sum(axis=1) + 1.0)

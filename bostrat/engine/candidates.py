"""The points that an ask has collected so far."""

from collections.abc import Iterable
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from bostrat.engine.data import Data
from bostrat.problem import Problem, Trial
from bostrat.problem.expression import Array

_CROWDED = 1e-3


class Candidate(NamedTuple):
    """A point that a part proposes.

    Attributes:
        x: A row of the unit cube.
        tag: The part's own note, which comes back as `Trial.tag`.
    """

    x: Array
    tag: tuple[int, ...] = ()


class Candidates:
    """The points of the batch so far. Parts read it, and the engine fills it with what they yield.

    Attributes:
        points: The rows so far.
        tags: Their tags.
        size: How many there is room for.
        shared_setting: A row whose shared parameters all must have, once that is settled.
    """

    def __init__(self, problem: Problem, data: Data, shared_setting: Array | None = None) -> None:
        self.points: list[Array] = []
        self.tags: list[tuple[int, ...]] = []
        self.size, self.shared_setting = 0, shared_setting
        self._problem, self._data, self._taken = problem, data, set[bytes]()

    @property
    def remaining(self) -> int:
        """How many places are left."""
        return self.size - len(self.points)

    @property
    def pending(self) -> Array:
        """The points under evaluation, and then those collected here."""
        return np.vstack([self._data.running, *self.points])

    def after(self, trials: Iterable[Trial]) -> Array:
        """The rows of `trials`, and then those collected here."""
        return np.vstack([self._data.inputs(trials), *self.points])

    def is_new(self, X: Array) -> Array:
        """Which rows of `X` may still be proposed."""
        return np.array([key not in self._taken for key in self._keys(X)], dtype=bool)

    def distinct(self, X: Array) -> list[int]:
        """The position of one row of `X` for each different point."""
        return list({key: row for row, key in enumerate(self._keys(X))}.values())

    def is_crowded(self, x: Array) -> bool:
        """Whether a pending point is so near that a result at `x` would only repeat it."""
        reach = np.where(self._problem.space.continuous, _CROWDED, 1e-14)
        return bool((np.abs(self.pending - x) < reach).all(axis=1).any())

    def collect(self, proposed: Iterable[Candidate]) -> None:
        """Take each new point as it comes, until there is no room."""
        stream = iter(proposed)
        while self.remaining and (candidate := next(stream, None)):
            if (key := self._keys(candidate.x[None])[0]) not in self._taken:
                self._taken.add(key)
                self.points.append(candidate.x)
                self.tags.append(candidate.tag)
                self.shared_setting = self.points[0]

    def resize(self, size: int) -> None:
        """Make room for `size` points in all."""
        self.size, repeats = size, self._problem.allows_repeats
        self.avoid(trial for trial in self._data.trials if not (repeats and trial.status == "completed"))

    def avoid(self, trials: Iterable[Trial]) -> None:
        """From now on, only these and the collected points count as taken."""
        self._taken = set(self._keys(self.after(trials)))

    def copy(self) -> Self:
        """One that can be filled without changing this one."""
        other = copy(self)
        other.points, other.tags, other._taken = [*self.points], [*self.tags], {*self._taken}
        return other

    def _keys(self, X: Array) -> list[bytes]:
        """Reals within about a millionth of their range count as equal; levels never do."""
        resolution = np.where(self._problem.space.continuous, 2.0**20, 2.0**44)
        return [row.tobytes() for row in np.rint(X * resolution).astype(np.int64)]
